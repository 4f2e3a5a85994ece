// The values that fit all of some constraints, and what is certain about them.

import { exactValue, isNumeric, type LargeInteger } from '../../common/large-integer.ts';
import { memoize } from '../../common/memoize.ts';
import { toRegExp } from '../generate.ts';
import { withDeadline } from '../validator.ts';
import { type Constraint, jsonOf, type Only, type Schema } from './constraints.ts';
import { KINDS, type Kind, kindOf, kindsOfType, type Measured, type Sign } from './keywords.ts';

/** How far down required properties are searched for a tag that tells two sets apart. */
const TAG_DEPTH = 2;

const sizeOf = (value: unknown): number | bigint =>
  isNumeric(value)
    ? exactValue(value)
    : typeof value === 'string'
      ? [...value].length
      : Object.keys(value ?? {}).length;

/** Interns each combination of constraints, so that a comparison can detect recursion by identity. */
export class ValueSets {
  readonly #ids = new Map<unknown, number>();
  readonly #sets = new Map<unknown, ValueSet>();
  readonly #mentions = new Map<Schema, Constraint>();
  readonly #matches = new Map<string, Map<string, boolean | undefined>>();
  readonly #unusablePatterns = new Set<string>();

  /** Constraints without a subschema are equal if they say the same. */
  idOf(constraint: Constraint): number {
    return memoize(this.#ids, constraint, () => {
      const isPlain = ['type', 'enum', 'bound', 'literal', 'required'].includes(constraint.is);
      const key = isPlain && jsonOf(constraint.is === 'enum' ? [...constraint.values.keys()] : constraint);
      return key ? memoize(this.#ids, key, () => this.#ids.size) : this.#ids.size;
    });
  }

  of(constraints: readonly Constraint[]): ValueSet {
    const byId = new Map(constraints.map((constraint) => [this.idOf(constraint), constraint]));
    const key = [...byId.keys()].sort((a, b) => a - b).join();
    return memoize(this.#sets, key, () => new ValueSet(this, this.#sets.size, [...byId.values()]));
  }

  fitting(schema: Schema): ValueSet {
    return memoize(this.#sets, schema, () => this.of(schema.constraints()));
  }

  mention(schema: Schema): Constraint {
    return memoize(this.#mentions, schema, (): Constraint => ({ is: 'mention', schema }));
  }

  /** Undefined if the pattern is not JavaScript's, or takes too long. */
  matches(pattern: string, text: string): boolean | undefined {
    const giveUp = (): undefined => void this.#unusablePatterns.add(pattern);
    const byText = memoize(this.#matches, pattern, () => new Map());
    return memoize(byText, text, () => {
      if (this.#unusablePatterns.has(pattern)) return undefined;
      try {
        return withDeadline(() => toRegExp(pattern, 'u').test(text), giveUp);
      } catch {
        return giveUp();
      }
    });
  }
}

/** The subschemas of a constraint that apply to the same value, for some values only. */
export function optionalSchemasOf(constraint: Constraint): Schema[] {
  if ('branches' in constraint) return constraint.branches;
  if (constraint.is === 'if') return [constraint.condition, constraint.met, constraint.unmet];
  return constraint.is === 'mention' ? [constraint.schema] : [];
}

export class ValueSet {
  readonly id: number;
  readonly constraints: readonly Constraint[];
  readonly kinds: readonly Kind[];
  /** The allowed values by their JSON, if they are finitely many. Other constraints may still refuse some of them. */
  readonly values: ReadonlyMap<string, unknown> | undefined;
  readonly #sets: ValueSets;
  readonly #ids: ReadonlySet<number>;
  readonly #byType = new Map<string, Constraint[]>();
  readonly #properties = new Map<string, ValueSet>();
  #optional: Constraint[] | undefined;
  #isEmpty: boolean | undefined;

  constructor(sets: ValueSets, id: number, constraints: Constraint[]) {
    this.id = id;
    this.#sets = sets;
    this.constraints = constraints;
    this.#ids = new Set(constraints.map((constraint) => sets.idOf(constraint)));
    for (const constraint of constraints) memoize(this.#byType, constraint.is, () => []).push(constraint);

    const fitsAll = (types: Constraint[], kind: Kind): boolean =>
      types.every((each) => each.is === 'type' && each.kinds.includes(kind));
    const refused = this.all('not').flatMap(({ schemas }) => schemas.map((schema) => schema.constraints()));
    const kinds = KINDS.filter((kind) => fitsAll(this.all('type'), kind) && !refused.some((not) => fitsAll(not, kind)));
    const lists = this.all('enum').map(({ values }) => values);
    const areFew = kinds.every((kind) => kind === 'null' || kind === 'boolean');
    const listed =
      lists[0] ?? (areFew ? [null, true, false].map((value) => [String(value), value] as const) : undefined);
    this.values =
      listed &&
      new Map(
        [...listed].filter(([json, value]) => kinds.includes(kindOf(value)) && lists.every((list) => list.has(json))),
      );
    const present = this.values && new Set([...this.values.values()].map(kindOf));
    this.kinds = kinds.filter((kind) => present?.has(kind) ?? true);
  }

  all<Is extends Constraint['is']>(is: Is): Only<Is>[] {
    return (this.#byType.get(is) ?? []) as Only<Is>[];
  }

  has(constraint: Constraint): boolean {
    return this.#ids.has(this.#sets.idOf(constraint));
  }

  and(...schemas: Schema[]): ValueSet {
    return this.#sets.of([...this.constraints, ...schemas.flatMap((schema) => schema.constraints())]);
  }

  get isEmpty(): boolean {
    this.#isEmpty ??= this.isDisjointFrom(this);
    return this.#isEmpty;
  }

  /**
   * A quick test that no value is in both sets: they, or a required property of theirs, differ in type or in their
   * allowed values.
   */
  isDisjointFrom(other: ValueSet, depth = TAG_DEPTH): boolean {
    const [few, many] = [this.values, other.values].sort((a, b) => (a?.size ?? 0) - (b?.size ?? 0));
    if (few && many && ![...few.keys()].some((json) => many.has(json))) return true;
    const isTag = ({ name }: Only<'required'>): boolean =>
      this.property(name).isDisjointFrom(other.property(name), depth - 1);
    return this.kinds.every(
      (kind) =>
        !other.kinds.includes(kind) ||
        (kind === 'object' && depth > 0 && (this.all('required').some(isTag) || other.all('required').some(isTag))),
    );
  }

  /** A rough count of what `other` asks for and this set does not promise. */
  distanceTo(other: ValueSet): number {
    const declared = new Set(this.all('property').map(({ name }) => name));
    const differs = ({ name }: Only<'property'>): boolean =>
      !declared.has(name) || this.property(name).isDisjointFrom(other.property(name), 0);
    return (
      other.all('required').filter((each) => !this.has(each)).length + other.all('property').filter(differs).length
    );
  }

  /** The listed values of one type. */
  valuesOf(type: Measured): unknown[] | undefined {
    const kinds = kindsOfType(type);
    return this.values && [...this.values.values()].filter((value) => kinds.includes(kindOf(value)));
  }

  /** Whether each value of the type, or its size, is on the right side of the limit. */
  isWithin(of: Measured, sign: Sign, limit: number | LargeInteger, isExclusive = false): boolean {
    const edge = exactValue(limit);
    const sideOf = (size: number | bigint): number => sign * (Number(size > edge) - Number(size < edge));
    const isInside = (size: number | bigint): boolean => sideOf(size) >= (isExclusive ? 1 : 0);
    if (this.valuesOf(of)?.every((value) => isInside(sizeOf(value)))) return true;
    if (of !== 'number' && sign === 1 && isInside(of === 'object' ? this.all('required').length : 0)) return true;
    const ends = of === 'array' && sign === -1 ? this.all('items') : [];
    if (ends.some(({ from, schema }) => isInside(from) && this.#sets.fitting(schema).isEmpty)) return true;
    const isWhole = of !== 'number' || !this.kinds.includes('fraction');
    return this.all('bound').some((bound) => {
      if (bound.of !== of || bound.sign !== sign) return false;
      const own = exactValue(bound.limit);
      if (isInside(own) || (bound.isExclusive && sideOf(own) === 0)) return true;
      if (typeof own === 'bigint') return isWhole && bound.isExclusive && isInside(own + BigInt(sign));
      const least = bound.isExclusive ? Math.floor(sign * own) + 1 : Math.ceil(sign * own);
      return isWhole && isInside(sign * least);
    });
  }

  /** The values of the parts that `applies` picks constraints for. */
  part(applies: (constraint: Constraint) => boolean): ValueSet {
    const schemasIn = (list: readonly Constraint[]): Schema[] =>
      list.flatMap((each) => ('schema' in each && applies(each) ? [each.schema] : []));
    return this.#sets.of([
      ...schemasIn(this.constraints).flatMap((schema) => schema.constraints()),
      ...schemasIn(this.#optionalConstraints).map((schema) => this.#sets.mention(schema)),
    ]);
  }

  property(name: string): ValueSet {
    return memoize(this.#properties, name, () => this.part((constraint) => this.appliesTo(constraint, name) === true));
  }

  item(index: number): ValueSet {
    return this.part((each) => each.is === 'items' && (each.isRest ? each.from <= index : each.from === index));
  }

  /** Whether the constraint's subschema applies to this property. Undefined if a pattern cannot be tested. */
  appliesTo(constraint: Constraint, name: string): boolean | undefined {
    if (constraint.is === 'property') return constraint.name === name;
    if (constraint.is === 'patternProperties') return this.#sets.matches(constraint.pattern, name);
    if (constraint.is !== 'additionalProperties' || constraint.names.has(name)) return false;
    const matches = constraint.patterns.map((pattern) => this.#sets.matches(pattern, name));
    return matches.includes(true) ? false : matches.includes(undefined) ? undefined : true;
  }

  /** Whether anything here, in any branch, gives callers a reason to send this property. */
  declares(name: string): boolean {
    const describes = (schema: Schema): boolean => {
      const set = this.#sets.fitting(schema);
      return set.constraints.length > 0 && !set.isEmpty;
    };
    return [...this.constraints, ...this.#optionalConstraints].some((each) => {
      if ('name' in each) return each.name === name;
      if (each.is === 'enum') return [...each.values.values()].some((value) => Object.hasOwn(Object(value), name));
      if (each.is === 'propertyNames') return this.#sets.fitting(each.schema).values?.has(jsonOf(name));
      if (each.is === 'patternProperties') return this.appliesTo(each, name) !== false;
      const other = each.is === 'unevaluated' ? each.atMost : each;
      return other.is === 'additionalProperties' && this.appliesTo(other, name) !== false && describes(other.schema);
    });
  }

  /** The constraints in branches, which only some of the values meet. */
  get #optionalConstraints(): Constraint[] {
    if (this.#optional) return this.#optional;
    const found = new Set(this.constraints);
    for (const constraint of found)
      for (const schema of optionalSchemasOf(constraint)) for (const inner of schema.constraints()) found.add(inner);
    this.#optional = [...found].slice(this.constraints.length);
    return this.#optional;
  }
}
