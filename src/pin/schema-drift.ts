// Says in which direction a schema has moved. A change that cannot be shown to be harmless counts as both.
import { isObject, type JsonObject, objectOr, own } from '../common/json.ts';
import { limits } from '../common/limits.ts';
import { clip } from '../common/text.ts';
import { resolvePointer } from '../protocol/json-schema/walk.ts';
import { isSame, sortKeys } from './contract.ts';
import { areExclusive, choicesOf, listOf, typesOf } from './schema-values.ts';

export interface Move {
  /** `narrower` refuses a value that was allowed, and `wider` allows one that was refused. `added` is a new property. */
  way: 'narrower' | 'wider' | 'both' | 'added';
  pointer: string;
  what: string;
}

const LOWER_BOUNDS = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems', 'minProperties', 'minContains'];
const UPPER_BOUNDS = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems', 'maxProperties', 'maxContains'];
/** Each only ever takes values away. */
const CONSTRAINTS = [
  ...['pattern', 'format', 'multipleOf', 'uniqueItems', 'not', 'contains', 'propertyNames', 'dependentRequired'],
  ...['dependentSchemas', 'dependencies', 'unevaluatedProperties', 'unevaluatedItems', 'additionalItems'],
];
/** These cannot be compared, so any change to one counts as both. */
const OPAQUE = ['if', 'then', 'else', 'patternProperties', '$ref', '$dynamicRef'];

/** Keywords that say which values are allowed. All others are for the model or the host to read. */
export const STRUCTURAL: ReadonlySet<string> = new Set([
  ...[...LOWER_BOUNDS, ...UPPER_BOUNDS, ...CONSTRAINTS, ...OPAQUE],
  ...['type', 'nullable', 'enum', 'const', 'required', 'properties', 'additionalProperties', 'items', 'prefixItems'],
  ...['allOf', 'anyOf', 'oneOf', '$schema', '$id', '$anchor', '$dynamicAnchor', '$defs', 'definitions'],
]);

/** Unions within unions multiply. */
const MOST_STEPS = 200_000;
/** References can nest without end. */
const DEEPEST = 2 * limits.schemaDepth;

const show = (value: unknown): string => clip(JSON.stringify(value) ?? 'none', 80);
const narrows = ({ way }: Move): boolean => way === 'narrower' || way === 'both';
const widens = ({ way }: Move): boolean => way === 'wider' || way === 'both';

function* plainMoves(was: JsonObject, now: JsonObject, pointer: string): Generator<Move> {
  const move = (lost: boolean, gained: boolean, what: string): Move[] =>
    lost || gained ? [{ way: lost && gained ? 'both' : lost ? 'narrower' : 'wider', pointer, what }] : [];
  const from = (keyword: string) => `${keyword} went from ${show(was[keyword])} to ${show(now[keyword])}`;

  const [wasChoices, nowChoices] = [choicesOf(was), choicesOf(now)];
  if (wasChoices && nowChoices) {
    const without = (these: unknown[], those: unknown[]): unknown[] => {
      const known = new Set(those.map((value) => JSON.stringify(value)));
      return these.filter((value) => !known.has(JSON.stringify(value)));
    };
    const [lost, gained] = [without(wasChoices, nowChoices), without(nowChoices, wasChoices)];
    yield* move(lost.length > 0, false, `no longer allows ${show(lost)}`);
    yield* move(false, gained.length > 0, `now also allows ${show(gained)}`);
  } else {
    const [wasTypes, nowTypes] = [typesOf(was), typesOf(now)];
    const lost = Boolean(nowChoices) || [...wasTypes].some((type) => !nowTypes.has(type));
    const gained = Boolean(wasChoices) || [...nowTypes].some((type) => !wasTypes.has(type));
    const kind = (schema: JsonObject): string => show(choicesOf(schema) ?? schema.type ?? 'anything');
    yield* move(lost, gained, `went from ${kind(was)} to ${kind(now)}`);
  }
  for (const keyword of [...LOWER_BOUNDS, ...UPPER_BOUNDS]) {
    const sign = LOWER_BOUNDS.includes(keyword) ? 1 : -1;
    const open = /^min[A-Z]/.test(keyword) ? 0 : -Infinity;
    const [a = 0, b = 0] = [was, now].map((schema) =>
      typeof schema[keyword] === 'number' ? sign * schema[keyword] : open,
    );
    yield* move(b > a, b < a, from(keyword));
  }
  for (const keyword of [...CONSTRAINTS, ...OPAQUE]) {
    const [a, b] = [was, now].map((schema) =>
      keyword === 'uniqueItems' && !schema[keyword] ? undefined : schema[keyword],
    );
    const isOpaque = OPAQUE.includes(keyword);
    if (!isSame(a, b)) yield* move(isOpaque || b !== undefined, isOpaque || a !== undefined, from(keyword));
  }
}

class Comparison {
  readonly #roots: [JsonObject, JsonObject];
  /** The pairs being compared. Meeting one again is recursion, which adds nothing. */
  readonly #open: [unknown, unknown][] = [];
  #steps = 0;

  constructor(was: JsonObject, now: JsonObject) {
    this.#roots = [was, now];
  }

  moves(was: unknown = true, now: unknown = true, pointer = ''): Move[] {
    if (was === false || now === false)
      return was === now
        ? []
        : [{ way: was ? 'narrower' : 'wider', pointer, what: was ? 'is now refused' : 'is now allowed' }];
    if ((was === true && now === true) || this.#open.some(([a, b]) => a === was && b === now)) return [];
    if (++this.#steps > MOST_STEPS || this.#open.length > DEEPEST)
      return withoutTwins([was], [now]).length === 0 ? [] : [{ way: 'both', pointer, what: 'changed' }];
    this.#open.push([was, now]);
    const moves = this.#compare(this.#plain(was, 0), this.#plain(now, 1), pointer);
    this.#open.pop();
    return moves;
  }

  #resolved(given: unknown, side: 0 | 1): JsonObject {
    let schema = objectOr(given);
    for (let hops = 0; hops < 8; hops++) {
      const { $ref, allOf, ...rest } = schema;
      const [only, second] = listOf(allOf) ?? [];
      const referred = resolvePointer(this.#roots[side], $ref);
      if (referred) schema = { ...referred, ...rest, ...(allOf ? { allOf } : {}) };
      else if (!$ref && isObject(only) && !second) schema = { ...only, ...rest };
      else break;
    }
    return schema;
  }

  /** A `oneOf` whose branches exclude each other is an `anyOf`. */
  #plain(given: unknown, side: 0 | 1): JsonObject {
    const schema = this.#resolved(given, side);
    const { oneOf, ...rest } = schema;
    if (!Array.isArray(oneOf) || rest.anyOf) return schema;
    const resolve = (part: unknown): JsonObject => this.#resolved(part, side);
    const branches = oneOf.map((branch) => ({ type: rest.type, required: rest.required, ...resolve(branch) }));
    return areExclusive(branches, resolve) ? { ...rest, anyOf: oneOf } : schema;
  }

  #compare(was: JsonObject, now: JsonObject, pointer: string): Move[] {
    const [wasUnion, nowUnion] = [was, now].map((schema) => listOf(schema.anyOf));
    if (!wasUnion !== !nowUnion) return this.#branches(branchesOf(was), branchesOf(now), pointer);
    const each = (keyword: string): Move[] => {
      const [a = [], b = []] = [listOf(was[keyword]), listOf(now[keyword])];
      return (a.length > b.length ? a : b).flatMap((_, at) => this.moves(a[at], b[at], `${pointer}/${keyword}/${at}`));
    };
    const one = (keyword: string): Move[] => this.moves(was[keyword], now[keyword], `${pointer}/${keyword}`);
    return [
      ...plainMoves(was, now, pointer),
      ...this.#properties(was, now, pointer),
      ...one('additionalProperties'),
      ...(listOf(was.items) && listOf(now.items) ? each('items') : one('items')),
      ...each('prefixItems'),
      ...each('allOf'),
      ...(wasUnion && nowUnion ? this.#branches(wasUnion, nowUnion, pointer) : []),
      ...this.#rivals(listOf(was.oneOf) ?? [], listOf(now.oneOf) ?? [], pointer),
    ];
  }

  /** Where branches overlap, a value that one comes to allow may then match two, and so be refused. */
  #rivals(was: unknown[], now: unknown[], pointer: string): Move[] {
    const unmatched = new Set(now);
    const isKept = (a: unknown): boolean => {
      for (const b of unmatched) if (this.moves(a, b, pointer).length === 0) return unmatched.delete(b);
      return false;
    };
    const isUnchanged = was.length === now.length && was.every(isKept);
    return isUnchanged ? [] : [{ way: 'both', pointer, what: 'changed a oneOf whose branches may overlap' }];
  }

  *#properties(was: JsonObject, now: JsonObject, pointer: string): Generator<Move> {
    const [before, after] = [objectOr(was.properties), objectOr(now.properties)];
    const [wasRequired = [], nowRequired = []] = [listOf(was.required), listOf(now.required)];
    const names = [...Object.keys({ ...before, ...after }), ...wasRequired, ...nowRequired].map(String);
    for (const name of new Set(names)) {
      const at = `${pointer}/properties/${name.replaceAll('~', '~0').replaceAll('/', '~1')}`;
      const [a, b] = [own(before, name), own(after, name)];
      if (a !== undefined && b === undefined) {
        yield { way: 'both', pointer: at, what: 'was removed' };
        continue;
      }
      const [wasNeeded, isNeeded] = [wasRequired.includes(name), nowRequired.includes(name)];
      if (a === undefined && b !== undefined) yield { way: 'added', pointer: at, what: 'was added' };
      else yield* this.moves(a, b, at);
      if (wasNeeded !== isNeeded)
        yield {
          way: isNeeded ? 'narrower' : 'wider',
          pointer: at,
          what: isNeeded ? 'is now required' : 'is no longer required',
        };
    }
  }

  /** Nothing is lost if each old branch fits in some new one, and nothing is gained if the reverse holds. */
  #branches(was: unknown[], now: unknown[], pointer: string): Move[] {
    const [gone, come] = [withoutTwins(was, now), withoutTwins(now, was)];
    if (gone.length * now.length + come.length * was.length > MOST_STEPS)
      return [{ way: 'both', pointer, what: 'changed' }];
    const known = new Map(was.map((a) => [a, new Map<unknown, Move[]>()]));
    const between = (a: unknown, b: unknown): Move[] => {
      const moves = known.get(a)?.get(b) ?? this.moves(a, b, pointer);
      known.get(a)?.set(b, moves);
      return moves;
    };
    const lost = gone.filter((a) => now.every((b) => between(a, b).some(narrows)));
    const gained = come.filter((b) => was.every((a) => between(a, b).some(widens)));
    const pairs = gone.flatMap((a) => come.map((b) => between(a, b)));
    const added = pairs.filter((moves) => moves.every(({ way }) => way === 'added')).flat();
    return [
      ...lost.map((branch): Move => ({ way: 'narrower', pointer, what: `no longer allows all of ${show(branch)}` })),
      ...gained.map((branch): Move => ({ way: 'wider', pointer, what: `now also allows ${show(branch)}` })),
      ...added,
    ];
  }
}

/** A branch that the other side has too needs no comparing, unless it refers to something that may differ. */
function withoutTwins(branches: unknown[], others: unknown[]): unknown[] {
  const textOf = (branch: unknown): string => JSON.stringify(sortKeys(branch));
  const twins = new Set(others.map(textOf).filter((text) => !text.includes('"$ref"')));
  return branches.filter((branch) => !twins.has(textOf(branch)));
}

/** A schema as a union, however it is written. */
function branchesOf({ anyOf, ...rest }: JsonObject): unknown[] {
  const union = listOf(anyOf);
  if (union) return union.flatMap((branch) => (isObject(branch) ? split({ ...rest, ...branch }) : [branch]));
  return split(rest);
}

function split(schema: JsonObject): JsonObject[] {
  const choices = listOf(schema.enum)?.map((choice) => ({ ...schema, enum: [choice] }));
  return choices ?? listOf(schema.type)?.map((type) => ({ ...schema, type })) ?? [schema];
}

export const schemaMoves = (was: JsonObject, now: JsonObject): Move[] => new Comparison(was, now).moves(was, now);
