// The one place that follows references and `allOf`. Nothing is ever fetched.
import { unescape as decodePercents } from 'node:querystring';
import { isObject, type JsonObject, objectOr, objectsIn, own } from '../common/json.ts';
import { walkSchema } from './walk.ts';

/** Stands in for the address of a schema that has no `$id`. */
const DEFAULT_BASE = 'mcprig://schema/root';

export const REF_KEYWORDS = ['$ref', '$dynamicRef', '$recursiveRef'] as const;

interface Index {
  /** The address that each subschema's references are relative to. */
  bases: Map<JsonObject, string>;
  /** Subschemas by their `$id` or anchor. */
  named: Map<string, JsonObject>;
  /** What each `$ref` was found to name. */
  targets: Map<JsonObject, unknown>;
}

const indexes = new WeakMap<JsonObject, Index>();

function split(reference: string, base: string): [address: string, fragment: string] {
  const [, path = '', fragment = ''] = /^([^#]*)#?(.*)$/s.exec(reference) ?? [];
  return [path === '' ? base : (URL.parse(path, base)?.href ?? path), decodePercents(fragment)];
}

function indexOf(root: JsonObject): Index {
  let index = indexes.get(root);
  if (index) return index;
  index = { bases: new Map(), named: new Map(), targets: new Map() };
  for (const { schema, parent } of walkSchema(root)) {
    const outer = (parent && index.bases.get(parent)) ?? DEFAULT_BASE;
    // Draft-07 writes an anchor as `$id: "#name"`.
    const [base, anchor] = typeof schema.$id === 'string' ? split(schema.$id, outer) : [outer];
    index.bases.set(schema, base);
    if (!index.named.has(base)) index.named.set(base, schema);
    for (const name of [anchor, schema.$anchor, schema.$dynamicAnchor])
      if (name && typeof name === 'string') index.named.set(`${base}#${name}`, schema);
  }
  indexes.set(root, index);
  return index;
}

function lookUp({ bases, named }: Index, root: JsonObject, schema: JsonObject, reference: string): unknown {
  const [address, fragment] = split(reference, bases.get(schema) ?? bases.get(root) ?? DEFAULT_BASE);
  if (fragment !== '' && !fragment.startsWith('/')) return named.get(`${address}#${fragment}`);
  let target: unknown = named.get(address);
  for (const token of fragment.split('/').slice(1)) {
    const key = token.replaceAll('~1', '/').replaceAll('~0', '~');
    target = typeof target === 'object' && target !== null ? own(target as JsonObject, key) : undefined;
  }
  return isObject(target) || typeof target === 'boolean' ? target : undefined;
}

/**
 * The schema that `schema` refers to by pointer, anchor or `$id`, if `root` contains it.
 * A dynamic reference gives its default target. `root` must not change after the first call.
 */
export function resolveRef(
  root: JsonObject,
  schema: JsonObject,
  keyword: (typeof REF_KEYWORDS)[number] = '$ref',
): unknown {
  const reference = schema[keyword];
  if (typeof reference !== 'string') return undefined;
  const index = indexOf(root);
  if (keyword !== '$ref') return lookUp(index, root, schema, reference);
  if (!index.targets.has(schema)) index.targets.set(schema, lookUp(index, root, schema, reference));
  return index.targets.get(schema);
}

/** Picks the subschemas to follow besides references: schemas, or lists of them. */
export type Follow = (schema: JsonObject) => unknown[];

const ALL_OF: Follow = ({ allOf }) => [allOf];

/** `schema` and all that it reaches through references and `follow`, each once, nearest first. Booleans are included. */
export function reachableFrom(root: JsonObject, schema: unknown, follow = ALL_OF): unknown[] {
  const found = new Set<unknown>([schema]);
  for (const each of found) {
    if (!isObject(each)) continue;
    for (const keyword of REF_KEYWORDS) found.add(resolveRef(root, each, keyword));
    for (const next of follow(each).flat()) found.add(next);
  }
  found.delete(undefined);
  return [...found];
}

/** The object schemas among those. By default, they are the ones that every valid value must fit. */
export const partsOf = (root: JsonObject, schema: unknown, follow?: Follow): JsonObject[] =>
  objectsIn(reachableFrom(root, schema, follow));

/** A schema that accepts what one part of `root` does, and that can be compiled alone. */
export function standalone(root: JsonObject, part: JsonObject): JsonObject {
  const { $schema, $id = 'urn:mcprig:root', ...rest } = root;
  if (![...walkSchema(part)].some(({ schema }) => '$ref' in schema)) return { $schema, ...part };
  const pointer = [...walkSchema(root)].find(({ schema }) => schema === part)?.pointer;
  // A part under a keyword that JSON Schema does not know, such as `components`, is added as a definition.
  if (pointer === undefined)
    return standalone({ ...root, definitions: { ...objectOr(root.definitions), 'mcprig:part': part } }, part);
  const $ref = `${String($id).replace(/#$/, '')}#${pointer.split('/').map(encodeURIComponent).join('/')}`;
  return { $schema, allOf: [{ $ref }], definitions: { root: { $id, ...rest } } };
}
