// Turns the text of `--arg` and the bytes of `--arg-file` into values, by the schema of the argument.
import { isUtf8 } from 'node:buffer';
import { messageOf, usageError } from '../../common/errors.ts';
import { decodeFile } from '../../common/files.ts';
import { type JsonObject, own, parseExact, tryParseExact } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { jsonTypeOf } from '../../schema/alternatives.ts';
import { alternativesOf, base64FormOf, choicesOf, fromText, propertiesOf } from '../../schema/from-text.ts';

export interface ArgumentFile {
  /** Its path, or "Standard input". */
  label: string;
  bytes: Buffer;
}

const schemaOfArgument = (root: JsonObject, name: string): unknown =>
  own(propertiesOf(root), name) ?? root.additionalProperties;

/** The JSON types that a schema names, or that its listed values have. */
function typesOf(root: JsonObject, schema: unknown): Set<unknown> {
  // `nullable` is OpenAPI's, and stays in schemas that were converted from it.
  const named = alternativesOf(root, schema).flatMap(({ type, nullable }) => [type ?? [], nullable ? 'null' : []]);
  return new Set([...named.flat(), ...choicesOf(root, schema).map(jsonTypeOf)]);
}

/**
 * Where text is allowed too, `null`, a list or an object is taken as such, and JSON quotes make it text again. Numbers
 * and booleans stay text there, since `007` or `1.10` would change.
 */
export function argumentFromText(root: JsonObject, name: string, text: string): unknown {
  const schema = schemaOfArgument(root, name);
  const types = typesOf(root, schema);
  const isNotText = (given: string): boolean => {
    const value = tryParseExact(given);
    if (typeof value === 'string') return isNotText(value);
    return typeof value === 'object' && /^(null|array|object)$/.test(jsonTypeOf(value)) && types.has(jsonTypeOf(value));
  };
  return isNotText(text) ? parseExact(text) : fromText(root, schema, text, true);
}

/** As `argumentFromText`, and one value for a parameter that takes only a list becomes a list of one. */
export function argumentFromFlag(root: JsonObject, name: string, text: string): unknown {
  const value = argumentFromText(root, name, text);
  const schema = schemaOfArgument(root, name);
  const types = typesOf(root, schema);
  if (typeof value !== 'string' || !types.has('array') || types.has('string')) return value;
  const items = alternativesOf(root, schema).find((each) => each.items)?.items;
  const item = fromText(root, items, text, true);
  // `a,b` may be meant as one item or as two.
  if (typeof item !== 'string' || !/^\s*(\[|$)|,/.test(text)) return [item];
  throw usageError('usage', `${quote(name)} takes a list.`, `Write JSON: --arg '${name}=["a","b"]'`);
}

/** `JSON.parse` that keeps large integers, with a usage error that gives the line. */
export function parseJsonArgument(label: string, text: string, fix: string): unknown {
  try {
    return parseExact(text);
  } catch (error) {
    const position = Number(/position (\d+)/.exec(messageOf(error))?.[1] ?? Number.NaN);
    const where = Number.isNaN(position) ? '' : ` (line ${text.slice(0, position).split('\n').length})`;
    throw usageError('usage', `${label} is not valid JSON${where}.`, fix);
  }
}

/** Base64 if the schema says so, JSON if it allows no text, and otherwise the text with its line endings as they are. */
export function argumentFromFile(
  root: JsonObject,
  name: string,
  { label, bytes }: ArgumentFile,
  warn: (message: string) => void,
): unknown {
  const schema = schemaOfArgument(root, name);
  const types = typesOf(root, schema);
  const isJson = types.size > 0 && !types.has('string');
  const form = isJson ? undefined : base64FormOf(root, schema);
  // Python's decoder needs the padding, which Node leaves out of base64url.
  if (form) return bytes.toString(form).padEnd(4 * Math.ceil(bytes.length / 3), '=');
  if (isJson) {
    const fix = `${quote(name)} takes no text, so write JSON, with double quotes and no comments or trailing commas.`;
    return parseJsonArgument(label, decodeFile(label, bytes), fix);
  }
  if (!isUtf8(bytes))
    throw usageError(
      'file.encoding',
      `${label} is not UTF-8 text, and the schema does not say that ${quote(name)} is base64.`,
      "Save it with the UTF-8 encoding. If the server does expect base64, pipe it in: base64 < FILE | tr -d '\\n' | mcprig probe … --arg-file NAME=-",
    );
  const text = decodeFile(label, bytes);
  const structure = types.size === 0 && /^\s*[[{]/.test(text) ? tryParseExact(text) : undefined;
  if (structure) return structure;
  if (Buffer.byteLength(text) < bytes.length) warn(`${label} starts with a byte order mark, which was not sent.`);
  return text;
}
