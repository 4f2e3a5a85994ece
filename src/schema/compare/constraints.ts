// A schema as a flat list of constraints. The list is the same however references and `allOf` divide the schema.
import { exactJson, isObject, type JsonObject, objectOr, objectsIn, sortKeys } from '../../common/json.ts';
import { isNumeric, type LargeInteger } from '../../common/large-integer.ts';
import { memoize } from '../../common/memoize.ts';
import { REF_KEYWORDS, reachableFrom, resolveRef } from '../resolve.ts';
import { walkSchema } from '../walk.ts';
import type { Interpretation } from './dialects.ts';
import { ASSERTIONS, BOUNDS, type Kind, kindOf, kindsOfType, type Measured, type Sign } from './keywords.ts';

export interface Schema {
  /** As it was written, for messages. */
  source: unknown;
  /** Read at first use, since a schema may contain itself. */
  constraints(): Constraint[];
}

/** The properties and items that count as evaluated, for `unevaluated*`, in a value that fits all of `when`. */
export interface Evaluated {
  when: Schema[];
  isAll: boolean;
  names: string[];
  patterns: string[];
  leadingItems: number;
  contains: Schema[];
}

export type Constraint =
  | { is: 'type'; kinds: Kind[] }
  /** Keyed by their JSON. */
  | { is: 'enum'; values: ReadonlyMap<string, unknown> }
  | { is: 'bound'; keyword: string; of: Measured; sign: Sign; limit: number | LargeInteger; isExclusive: boolean }
  /** Mostly compared as it is written: a pattern or format, a malformed keyword, a reference to another document. */
  | { is: 'literal'; keyword: string; value: unknown }
  | { is: 'required'; name: string }
  | { is: 'property'; name: string; schema: Schema }
  | { is: 'patternProperties'; pattern: string; schema: Schema }
  | { is: 'additionalProperties'; names: ReadonlySet<string>; patterns: string[]; schema: Schema }
  | { is: 'propertyNames'; schema: Schema }
  /** The one item at `from`, or all from there on. */
  | { is: 'items'; from: number; isRest: boolean; schema: Schema }
  | { is: 'contains'; sign: Sign; limit: number; schema: Schema }
  | { is: 'anyOf' | 'oneOf'; branches: Schema[] }
  | { is: 'not'; schemas: Schema[] }
  | { is: 'if'; keyword: string; source: unknown; condition: Schema; met: Schema; unmet: Schema }
  /** Only where what is evaluated depends on the value. `atMost` is the constraint if nothing optional is evaluated. */
  | { is: 'unevaluated'; keyword: string; evaluated: Evaluated[]; atMost: Constraint; schema: Schema }
  /** Restricts nothing. It keeps the property names of a schema that applies to only some of the values. */
  | { is: 'mention'; schema: Schema };

export type Only<Is extends Constraint['is']> = Constraint & { is: Is };

export const jsonOf = (value: unknown): string => exactJson(sortKeys(value));

export const oneOfValues = (values: unknown[]): Only<'enum'> => ({
  is: 'enum',
  values: new Map(values.map((value) => [jsonOf(value), value])),
});

export const schemaOf = (constraints: Constraint[], source?: unknown): Schema => ({
  source,
  constraints: () => constraints,
});

const hasProperty = (name: string): Schema =>
  schemaOf([
    { is: 'type', kinds: ['object'] },
    { is: 'required', name },
  ]);

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

const kindsOf = ({ type, nullable }: JsonObject): Kind[] =>
  [type, nullable === true && 'null'].flat().flatMap(kindsOfType);

function itemsOf({ prefixItems, items, additionalItems }: JsonObject): { leading: unknown[]; rest: unknown } {
  return Array.isArray(items)
    ? { leading: items, rest: additionalItems }
    : { leading: listOf(prefixItems), rest: items };
}

const dependenciesOf = (part: JsonObject): [keyword: string, name: string, needs: unknown][] =>
  ['dependencies', 'dependentRequired', 'dependentSchemas'].flatMap((keyword) =>
    Object.entries(objectOr(part[keyword])).map(([name, needs]): [string, string, unknown] => [keyword, name, needs]),
  );

/** Reads the subschemas of one document. */
export class SchemaReader {
  readonly #root: JsonObject;
  readonly #ignores: Interpretation;
  readonly #countStep: () => void;
  readonly #schemas = new Map<unknown, Schema>();
  readonly #own = new Map<JsonObject, Constraint[]>();

  /** `countStep` is called for each step that could repeat without limit, and may throw. */
  constructor(root: JsonObject, reading: Interpretation, countStep: () => void) {
    this.#root = root;
    this.#countStep = countStep;
    this.#ignores = reading;
  }

  read(source: unknown = true): Schema {
    return memoize(this.#schemas, source, () => {
      let all: Constraint[] | undefined;
      return { source, constraints: () => (all ??= this.#parts(source).flatMap((part) => this.#constraintsOf(part))) };
    });
  }

  #parts(source: unknown): unknown[] {
    return reachableFrom(this.#root, source, (part) => (this.#ignores(this.#root, part, 'allOf') ? [] : [part.allOf]));
  }

  /** The keywords of `part` that are in force, and well formed or not. */
  #keywords(part: JsonObject, areWellFormed = true): JsonObject {
    return Object.fromEntries(
      Object.entries(part).filter(
        ([key, value]) => ASSERTIONS.get(key)?.(value) === areWellFormed && !this.#ignores(this.#root, part, key),
      ),
    );
  }

  #constraintsOf(part: unknown): Constraint[] {
    if (!isObject(part)) return part === false ? [{ is: 'type', kinds: [] }] : [];
    return memoize(this.#own, part, () => {
      const keywords = this.#keywords(part);
      return [
        ...this.#unreadable(part),
        ...scalarConstraints(keywords),
        ...this.#ofObjects(keywords),
        ...this.#ofArrays(keywords),
        ...this.#ofBranches(keywords),
        ...this.#unevaluated(part, 'unevaluatedProperties'),
        ...this.#unevaluated(part, 'unevaluatedItems'),
      ];
    });
  }

  *#unreadable(part: JsonObject): Generator<Constraint> {
    for (const [keyword, value] of Object.entries(this.#keywords(part, false))) {
      // Draft-04's `exclusiveMinimum: true` qualifies `minimum`.
      const bound = keyword === 'exclusiveMinimum' ? part.minimum : keyword === 'exclusiveMaximum' && part.maximum;
      yield { is: 'literal', keyword, value: isNumeric(bound) ? [value, bound] : value };
    }
    const root = this.#root;
    for (const keyword of REF_KEYWORDS) {
      if (typeof part[keyword] !== 'string') continue;
      if (resolveRef(root, part, keyword) === undefined) yield { is: 'literal', keyword, value: part[keyword] };
      // Among several resources, the target of a dynamic reference depends on all of the document.
      else if (keyword !== '$ref' && [...walkSchema(root)].some(({ schema, parent }) => parent && '$id' in schema))
        yield { is: 'literal', keyword, value: root };
    }
  }

  *#ofObjects({ required, properties, patternProperties, ...rest }: JsonObject): Generator<Constraint> {
    for (const name of listOf(required)) yield { is: 'required', name: String(name) };
    for (const [name, source] of Object.entries(objectOr(properties)))
      yield { is: 'property', name, schema: this.read(source) };
    for (const [pattern, source] of Object.entries(objectOr(patternProperties)))
      yield { is: 'patternProperties', pattern, schema: this.read(source) };
    if ('additionalProperties' in rest) {
      const [names, patterns] = [new Set(Object.keys(objectOr(properties))), Object.keys(objectOr(patternProperties))];
      yield { is: 'additionalProperties', names, patterns, schema: this.read(rest.additionalProperties) };
    }
    if ('propertyNames' in rest) yield { is: 'propertyNames', schema: this.read(rest.propertyNames) };
  }

  *#ofArrays(part: JsonObject): Generator<Constraint> {
    const { leading, rest } = itemsOf(part);
    for (const list of [part.prefixItems, part.items])
      for (const [from, source] of listOf(list).entries())
        yield { is: 'items', from, isRest: false, schema: this.read(source) };
    if (rest !== undefined) yield { is: 'items', from: leading.length, isRest: true, schema: this.read(rest) };
    if (!('contains' in part)) return;
    const { minContains = 1, maxContains } = part;
    const schema = this.read(part.contains);
    if (Number(minContains) > 0) yield { is: 'contains', sign: 1, limit: Number(minContains), schema };
    if (maxContains !== undefined) yield { is: 'contains', sign: -1, limit: Number(maxContains), schema };
  }

  *#ofBranches(part: JsonObject): Generator<Constraint> {
    for (const is of ['anyOf', 'oneOf'] as const) {
      if (!(is in part)) continue;
      const sources = listOf(part[is]);
      yield this.#asEnum(sources, is) ?? { is, branches: sources.map((source) => this.read(source)) };
    }
    if ('not' in part) {
      yield { is: 'not', schemas: [this.read(part.not)] };
      yield { is: 'mention', schema: this.read(part.not) };
    }
    if ('if' in part) {
      const [condition, met, unmet] = [this.read(part.if), this.read(part.then), this.read(part.else)];
      const source = Object.fromEntries(['if', 'then', 'else'].map((keyword) => [keyword, part[keyword]]));
      yield { is: 'if', keyword: 'if', source, condition, met, unmet };
    }
    for (const [keyword, name, needs] of dependenciesOf(part)) {
      const met = this.read(Array.isArray(needs) ? { required: needs } : needs);
      yield { is: 'if', keyword, source: { [name]: needs }, condition: hasProperty(name), met, unmet: this.read() };
    }
  }

  /** A union of constants, which is how choices with titles are written. It may have thousands of branches. */
  #asEnum(branches: unknown[], is: 'anyOf' | 'oneOf'): Constraint | undefined {
    const found = new Map<string, unknown[]>();
    for (const branch of branches) {
      const parts = this.#parts(branch);
      const keys = objectsIn(parts).flatMap((part) => Object.keys(this.#keywords(part)));
      if (!keys.every((key) => ['const', 'enum', 'type', 'nullable', '$ref', 'allOf'].includes(key))) return undefined;
      const all = parts.flatMap((part) => this.#constraintsOf(part));
      const listed = all.find((each) => each.is === 'enum');
      if (!listed || all.some((each) => each.is === 'literal')) return undefined;
      for (const [json, value] of listed.values)
        if (all.every((each) => isListedBy(each, json, value))) found.set(json, [...(found.get(json) ?? []), value]);
    }
    return oneOfValues([...found.values()].flatMap((same) => (is === 'anyOf' || same.length === 1 ? [same[0]] : [])));
  }

  *#unevaluated(part: JsonObject, keyword: 'unevaluatedProperties' | 'unevaluatedItems'): Generator<Constraint> {
    if (!(keyword in this.#keywords(part))) return;
    const [always, ...sometimes] = this.#evaluated(part, keyword, [], [], part);
    if (!always || always.isAll) return;
    const schema = this.read(part[keyword]);
    const atMost: Constraint =
      keyword === 'unevaluatedItems'
        ? { is: 'items', from: always.leadingItems, isRest: true, schema }
        : { is: 'additionalProperties', names: new Set(always.names), patterns: always.patterns, schema };
    const evaluatesAny = ({ isAll, names, patterns, leadingItems, contains }: Evaluated): boolean =>
      isAll || names.length + patterns.length + leadingItems + contains.length > 0;
    const evaluated = [always, ...sometimes.filter(evaluatesAny)];
    const isFixed = evaluated.length === 1 && always.contains.length === 0;
    yield isFixed ? atMost : { is: 'unevaluated', keyword, evaluated, atMost, schema };
  }

  /** What `source` itself evaluates, and then what each of its branches does. `path` ends a union that contains itself. */
  *#evaluated(
    source: unknown,
    keyword: string,
    when: Schema[],
    path: unknown[],
    owner?: JsonObject,
  ): Generator<Evaluated> {
    if (path.includes(source)) return;
    const originals = objectsIn(this.#parts(source));
    const parts = originals.map((part) => this.#keywords(part));
    const [objects, arrays] = keyword === 'unevaluatedItems' ? [[], parts] : [parts, []];
    yield {
      when,
      isAll:
        parts.some((part, at) => keyword in part && originals[at] !== owner) ||
        objects.some((part) => 'additionalProperties' in part) ||
        arrays.some((part) => itemsOf(part).rest !== undefined),
      names: objects.flatMap((part) => Object.keys(objectOr(part.properties))),
      patterns: objects.flatMap((part) => Object.keys(objectOr(part.patternProperties))),
      leadingItems: Math.max(0, ...arrays.map((part) => itemsOf(part).leading.length)),
      contains: arrays.flatMap((part) => ('contains' in part ? [this.read(part.contains)] : [])),
    };
    const within = (branch: unknown, condition: Schema) =>
      this.#evaluated(branch, keyword, [...when, condition], [...path, source]);
    for (const part of parts) {
      this.#countStep();
      for (const branch of [...listOf(part.anyOf), ...listOf(part.oneOf)]) yield* within(branch, this.read(branch));
      for (const [, name, needs] of dependenciesOf(part)) yield* within(objectOr(needs), hasProperty(name));
      if (!('if' in part)) continue;
      const condition = this.read(part.if);
      yield* within(part.if, condition);
      yield* within(part.then, condition);
      yield* within(part.else, schemaOf([{ is: 'not', schemas: [condition] }]));
    }
  }
}

const isListedBy = (constraint: Constraint, json: string, value: unknown): boolean =>
  constraint.is === 'enum'
    ? constraint.values.has(json)
    : constraint.is === 'type' && constraint.kinds.includes(kindOf(value));

function* scalarConstraints(part: JsonObject): Generator<Constraint> {
  if ('type' in part) yield { is: 'type', kinds: kindsOf(part) };
  if ('const' in part) yield oneOfValues([part.const]);
  if ('enum' in part) yield oneOfValues(listOf(part.enum));
  for (const [keyword, [of, sign]] of Object.entries(BOUNDS))
    if (keyword in part)
      yield { is: 'bound', keyword, of, sign, limit: part[keyword] as number, isExclusive: keyword.startsWith('excl') };
  for (const keyword of ['pattern', 'format', 'multipleOf', 'uniqueItems'])
    if (keyword in part && part[keyword] !== false) yield { is: 'literal', keyword, value: part[keyword] };
}
