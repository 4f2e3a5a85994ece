import { buffer } from 'node:stream/consumers';
import { messageOf, usageError } from '../../common/errors.ts';
import { decodeFile, readTextFile } from '../../common/files.ts';
import { dig, isDeeperThan, isObject, type JsonObject, objectOr, parseExact } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { didYouMean, nearest } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import { alternativesOf, propertiesFromText, propertiesOf } from '../../schema/from-text.ts';
import { isSecretName, isWriteOnly } from '../../secrets/names.ts';
import { type Redactor, WRITE_ONLY_PREFIX } from '../../secrets/redactor.ts';

/** Arguments as entered: JSON from `--args`, and text from `--arg`, which overrides it. */
export interface GivenArguments {
  json: JsonObject;
  texts: Record<string, string>;
}

/** Reads `NAME=VALUE` words. */
export function parsePairs(flag: string, words: readonly string[]): Record<string, string> {
  const pairs = new Map<string, string>();
  for (const word of words) {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
    if (name === undefined || value === undefined)
      throw usageError('usage', `${flag} ${quote(word)} has no name or no "=".`, `Write it like ${flag} city=Paris`);
    if (pairs.has(name))
      throw usageError(
        'usage',
        `${flag} ${name} is given twice.`,
        `For a list, write JSON: ${flag} '${name}=["a","b"]'`,
      );
    pairs.set(name, value);
  }
  return Object.fromEntries(pairs);
}

async function readSource(source: string): Promise<[name: string, text: string]> {
  if (source === '-') return ['Standard input', decodeFile('Standard input', await buffer(process.stdin))];
  return source.startsWith('@') ? [source.slice(1), readTextFile(source.slice(1))] : ['--args', source];
}

async function readJsonArguments(source: string): Promise<JsonObject> {
  const [name, text] = await readSource(source);
  const fix = 'Give one JSON object, such as {"city":"Paris"}, with double quotes and no comments or trailing commas.';
  let value: unknown;
  try {
    value = parseExact(text);
  } catch (error) {
    const position = Number(/position (\d+)/.exec(messageOf(error))?.[1] ?? Number.NaN);
    const where = Number.isNaN(position) ? '' : ` (line ${text.slice(0, position).split('\n').length})`;
    throw usageError('usage', `${name} is not valid JSON${where}.`, fix);
  }
  if (!isObject(value)) throw usageError('usage', `${name} is not a JSON object.`, fix);
  return value;
}

export async function readArguments(pairs: readonly string[] = [], source?: string): Promise<GivenArguments> {
  return { texts: parsePairs('--arg', pairs), json: source === undefined ? {} : await readJsonArguments(source) };
}

/**
 * Converts each `--arg` to its type in the schema. Throws for a name that the schema forbids, or that looks like a
 * typo.
 */
export function typeArguments(schema: JsonObject, { json, texts }: GivenArguments): JsonObject {
  const known = Object.keys(propertiesOf(schema));
  const unused = known.filter((name) => !Object.hasOwn(texts, name) && !Object.hasOwn(json, name));
  for (const name of Object.keys(texts).filter((given) => !known.includes(given))) {
    const isClosed = schema.additionalProperties === false && !schema.patternProperties;
    if (!isClosed && (schema.additionalProperties || !nearest(name, unused))) continue;
    const fix =
      didYouMean(name, known) ?? (known.length > 0 ? `It takes: ${known.join(', ')}.` : 'It takes no arguments.');
    throw usageError('probe.unknown-argument', `There is no argument ${quote(name)}.`, fix);
  }
  const args = { ...json, ...propertiesFromText(schema, texts, true) };
  if (!isDeeperThan(args, limits.jsonDepth)) return args;
  throw usageError('usage', `The arguments nest deeper than the limit of ${limits.jsonDepth} levels.`, 'Flatten them.');
}

/** Adds to `secrets` the values that are secret by their name or their schema, at any depth. */
export function learnSecrets(value: unknown, schema: unknown, secrets: Redactor, name = ''): void {
  const root = objectOr(schema);
  const visit = (item: unknown, schemas: unknown[], key: string): void => {
    const parts = schemas.flatMap((each) => alternativesOf(root, each));
    if (typeof item === 'string') {
      // Even if neither the name nor the value looks secret, as in a write-only `token` that is a plain word.
      if (parts.some(isWriteOnly)) secrets.add(WRITE_ONLY_PREFIX + key, item);
      if (isSecretName(key)) secrets.add(key, item);
    } else if (Array.isArray(item)) {
      const items = parts.flatMap(({ items, prefixItems }) => [items, prefixItems].flat());
      for (const each of item) visit(each, items, key);
    } else if (isObject(item)) {
      for (const [field, each] of Object.entries(item))
        visit(
          each,
          parts.map((part) => dig(part, 'properties', field) ?? part.additionalProperties),
          field,
        );
    }
  };
  visit(value, [schema], name);
}
