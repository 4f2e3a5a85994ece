// Proves that each value of an inner set is in an outer one, a constraint at a time. What it cannot prove is a gap.

import { exactValue, isNumeric, isWholeMultiple } from '../../common/large-integer.ts';
import { memoize } from '../../common/memoize.ts';
import { isDecimalMultiple } from '../generate.ts';
import { escapeToken } from '../walk.ts';
import { type Constraint, type Evaluated, type Only, oneOfValues, type Schema, schemaOf } from './constraints.ts';
import { bestOf, type Gap, gap, holds, lostKinds, lostSet, lostValues, under, unmet, withoutRepeats } from './gaps.ts';
import { KINDS, type Kind, kindOf, kindsOfType } from './keywords.ts';
import { optionalSchemasOf, type ValueSet, type ValueSets } from './value-set.ts';

/** Which side is the new schema. A property that only it declares is then `added`, and no failure. */
export type NewSide = 'inner' | 'outer' | 'neither';

/** Splitting a set by each of its unions takes exponential time, so with more than this many only one is used. */
const MAX_UNIONS = 3;

/** Definitions that refer to each other can nest deeper than the stack allows, so a proof below this depth is deferred. */
const MAX_PROOF_DEPTH = 150;

type Goal = [inner: ValueSet, outer: ValueSet, side: NewSide];

const keyOf = (...[inner, outer, side]: Goal): string => `${inner.id} ${outer.id} ${side}`;

const STRING: Constraint = { is: 'type', kinds: ['string'] };
const LITERAL_KINDS: Record<string, Kind[]> = {
  pattern: ['string'],
  format: ['string', 'integer', 'fraction'],
  multipleOf: ['integer', 'fraction'],
  uniqueItems: ['array'],
};

/** Values of any other kind meet the constraint. */
function kindsRestrictedBy(constraint: Constraint): readonly Kind[] {
  switch (constraint.is) {
    case 'mention':
      return [];
    case 'bound':
      return kindsOfType(constraint.of);
    case 'literal':
      return LITERAL_KINDS[constraint.keyword] ?? KINDS;
    case 'unevaluated':
      return kindsRestrictedBy(constraint.atMost);
    case 'items':
    case 'contains':
      return ['array'];
    case 'required':
    case 'property':
    case 'patternProperties':
    case 'additionalProperties':
    case 'propertyNames':
      return ['object'];
    default:
      return KINDS;
  }
}

const propertyStep = (name: string): string => `/properties/${escapeToken(name)}`;

export class SubsetProver {
  readonly #sets: ValueSets;
  readonly #countStep: () => void;
  readonly #results = new Map<string, Gap[]>();
  /** The proofs in progress, with the depth in the value at which each began. */
  readonly #open = new Map<string, number>();
  /** The results that hold, in order. Each may rest on a proof that is still open. */
  readonly #held: string[] = [];
  readonly #cases = new Map<Constraint, Schema[]>();
  /** The deferred goals, which are assumed to hold until they are proved. */
  readonly #deferred = new Map<string, Goal>();
  #valueDepth = 0;

  /** `countStep` is called for each step, and may throw. */
  constructor(sets: ValueSets, countStep: () => void) {
    this.#sets = sets;
    this.#countStep = countStep;
  }

  gaps(...goal: Goal): Gap[] {
    for (;;) {
      const gaps = this.#gaps(...goal);
      let isConfirmed = true;
      for (const deferred of this.#deferred.values()) if (!holds(this.#gaps(...deferred))) isConfirmed = false;
      this.#deferred.clear();
      if (isConfirmed) return gaps;
      this.#retract(0);
    }
  }

  /** Forgets the results that may rest on an assumption that failed. */
  #retract(from: number): void {
    for (const key of this.#held.splice(from)) this.#results.delete(key);
  }

  #gaps(inner: ValueSet, outer: ValueSet, side: NewSide): Gap[] {
    if (inner === outer || inner.isEmpty) return [];
    if (side !== 'neither' && this.#gaps(inner, outer, 'neither').length === 0) return [];
    const key = keyOf(inner, outer, side);
    const known = this.#results.get(key);
    if (known) return known;
    // Recursion may assume what it is proving, but only of a smaller value.
    const began = this.#open.get(key);
    if (began !== undefined) return began < this.#valueDepth ? [] : lostSet(inner);
    this.#countStep();
    this.#open.set(key, this.#valueDepth);
    const mark = this.#held.length;
    let gaps = withoutRepeats(outer.constraints.flatMap((constraint) => this.#meets(inner, constraint, side)));
    if (outer.kinds.length === 0 && !holds(gaps)) gaps = gap({ is: 'refused' });
    this.#open.delete(key);
    if (holds(gaps)) this.#held.push(key);
    else this.#retract(mark);
    this.#results.set(key, gaps);
    return gaps;
  }

  #fits(inner: ValueSet, outer: Schema, side: NewSide): Gap[] {
    return this.#gaps(inner, this.#sets.fitting(outer), side);
  }

  #implies(inner: Schema, outer: Schema): boolean {
    return holds(this.#fits(this.#sets.fitting(inner), outer, 'neither'));
  }

  /** For a property, an item or a name. */
  #partFits(inner: ValueSet, outer: Schema, side: NewSide): Gap[] {
    const goal: Goal = [inner, this.#sets.fitting(outer), side];
    const key = keyOf(...goal);
    if (this.#open.size > MAX_PROOF_DEPTH && !this.#results.has(key)) {
      this.#deferred.set(key, goal);
      return [];
    }
    this.#valueDepth++;
    const gaps = this.#gaps(...goal);
    this.#valueDepth--;
    return gaps;
  }

  /** As a whole, or else case by case. */
  #meets(inner: ValueSet, constraint: Constraint, side: NewSide): Gap[] {
    const restricted = kindsRestrictedBy(constraint);
    if (inner.has(constraint) || !inner.kinds.some((kind) => restricted.includes(kind))) return [];
    const unions = inner.all('anyOf').length + inner.all('oneOf').length;
    const isUnion = 'branches' in constraint;
    // One union is compared with another branch by branch, unless dividing it would drop others.
    const isDivided = isUnion && unions > 0 && unions + inner.all('if').length <= MAX_UNIONS;
    const whole = isDivided ? lostSet(inner) : this.#meetsAsWhole(inner, constraint, side);
    if (holds(whole)) return whole;
    const outer = this.#sets.of([constraint]);
    const byCase = (cases: ValueSet[]): Gap[] => withoutRepeats(cases.flatMap((each) => this.#gaps(each, outer, side)));
    const best = bestOf(this.#divisions(inner, isUnion), byCase);
    // The cases of a union explain a failure better than the whole does. Those of a condition do not.
    return best && (holds(best) || isUnion || unions > 0) ? best : whole;
  }

  /** Ways to divide a set into cases that together contain it. */
  *#divisions(set: ValueSet, byValue: boolean): Generator<ValueSet[]> {
    const unions = [...set.all('anyOf'), ...set.all('oneOf'), ...set.all('if')];
    const isUnion = new Set<Constraint>(unions);
    const plain = set.constraints.filter((each) => !isUnion.has(each));
    for (const union of unions) {
      const others = unions.filter((each) => each !== union);
      const kept =
        unions.length > MAX_UNIONS ? others.flatMap(optionalSchemasOf).map((each) => this.#sets.mention(each)) : others;
      const rest = this.#sets.of([...plain, ...kept]);
      yield memoize(this.#cases, union, () => this.#casesOf(union)).map((each) => rest.and(each));
    }
    if (!byValue) return;
    const only = (constraint: Constraint): ValueSet => this.#sets.of([constraint, ...set.constraints]);
    if (set.kinds.length > 1) yield set.kinds.map((kind) => only({ is: 'type', kinds: [kind] }));
    else if (set.values && set.values.size > 1)
      yield [...set.values.values()].map((value) => only(oneOfValues([value])));
  }

  #casesOf(union: Only<'anyOf' | 'oneOf' | 'if'>): Schema[] {
    const but = (schema: Schema, schemas: Schema[]): Schema =>
      schemaOf([...schema.constraints(), { is: 'not', schemas }]);
    if (union.is === 'if') {
      const { condition, met, unmet } = union;
      const otherwise = schemaOf([...unmet.constraints(), this.#sets.mention(condition), this.#sets.mention(met)]);
      return [schemaOf([...condition.constraints(), ...met.constraints()]), but(otherwise, [condition])];
    }
    if (union.is === 'anyOf') return union.branches;
    return union.branches.map((branch, at) => but(branch, union.branches.toSpliced(at, 1)));
  }

  #meetsAsWhole(inner: ValueSet, outer: Constraint, side: NewSide): Gap[] {
    const unless = (isMet: unknown): Gap[] => (isMet ? [] : unmet(inner, outer));
    switch (outer.is) {
      case 'type': {
        const lost = inner.kinds.filter((kind) => !outer.kinds.includes(kind));
        if (lost.length === 0) return [];
        const values = inner.values && [...inner.values.values()].filter((value) => lost.includes(kindOf(value)));
        return values ? lostValues(values) : lostKinds(lost);
      }
      case 'enum': {
        if (!inner.values) return lostKinds(inner.kinds, ` other than [${[...outer.values.keys()]}]`);
        const lost = [...inner.values].filter(([json]) => !outer.values.has(json));
        return lost.length > 0 ? lostValues(lost.map(([, value]) => value)) : [];
      }
      case 'bound':
        return unless(inner.isWithin(outer.of, outer.sign, outer.limit, outer.isExclusive));
      case 'literal':
        return unless(this.#meetsLiteral(inner, outer));
      case 'required':
        return gap({ is: 'required' }, propertyStep(outer.name));
      case 'property': {
        const gaps = this.#partFits(inner.property(outer.name), outer.schema, side);
        const isAdded = gaps.length > 0 && side === 'outer' && !inner.declares(outer.name);
        return under(propertyStep(outer.name), isAdded ? gap({ is: 'added' }) : gaps);
      }
      case 'patternProperties':
      case 'additionalProperties':
        return this.#otherProperties(inner, outer, side);
      case 'propertyNames':
        return under('/propertyNames', this.#partFits(this.#namesOf(inner), outer.schema, side));
      case 'items':
        return this.#items(inner, outer, side);
      case 'contains':
        return unless(inner.all('contains').some((own) => this.#containsAsMany(own, outer)));
      case 'anyOf':
      case 'oneOf':
        return this.#union(inner, outer, side);
      case 'not':
        return unless(outer.schemas.every((schema) => this.#excludes(inner, schema)));
      case 'if':
        return this.#conditional(inner, outer, side);
      case 'unevaluated':
        return this.#unevaluated(inner, outer, side);
      case 'mention':
        return [];
    }
  }

  #meetsLiteral(inner: ValueSet, { keyword, value }: Only<'literal'>): boolean | undefined {
    if (keyword === 'uniqueItems') return value === true && inner.isWithin('array', -1, 1);
    if (keyword === 'pattern' && typeof value === 'string')
      return inner.valuesOf('string')?.every((text) => this.#sets.matches(value, String(text)));
    if (keyword !== 'multipleOf' || !isNumeric(value)) return false;
    const isMultiple = (number: unknown): boolean =>
      isNumeric(number) &&
      (isWholeMultiple(exactValue(number), exactValue(value)) ?? isDecimalMultiple(Number(number), Number(value)));
    return (
      (value === 1 && !inner.kinds.includes('fraction')) ||
      inner.valuesOf('number')?.every(isMultiple) ||
      inner.all('literal').some((own) => own.keyword === keyword && isMultiple(own.value))
    );
  }

  /** Each property that the inner set names, then those that match each of its patterns, then all the rest. */
  #otherProperties(inner: ValueSet, outer: Only<'patternProperties' | 'additionalProperties'>, side: NewSide): Gap[] {
    const isPattern = outer.is === 'patternProperties';
    const spared = isPattern ? [] : outer.patterns;
    /** Whether an inner constraint applies to each unnamed property that the outer one does. */
    const goesWithIt = (own: Constraint): boolean =>
      own.is === 'patternProperties'
        ? isPattern && own.pattern === outer.pattern
        : own.is === 'additionalProperties' && own.patterns.every((pattern) => spared.includes(pattern));
    const isClosed = side === 'inner' && !isPattern && this.#sets.fitting(outer.schema).isEmpty;
    const names = new Set([
      ...inner.all('property').map(({ name }) => name),
      ...inner.all('additionalProperties').flatMap((own) => [...own.names]),
    ]);
    const named = [...names].flatMap((name) => {
      if (inner.appliesTo(outer, name) === false) return [];
      const part = inner.part((own) => inner.appliesTo(own, name) ?? goesWithIt(own));
      const gaps = this.#partFits(part, outer.schema, side);
      return under(propertyStep(name), isClosed && !holds(gaps) ? gap({ is: 'added' }) : gaps);
    });
    const patterns = inner.all('patternProperties').filter(({ pattern }) => !spared.includes(pattern));
    const matching = (pattern: string): ValueSet =>
      inner.part((own) => goesWithIt(own) || (own.is === 'patternProperties' && own.pattern === pattern));
    const unnamed = patterns.some(goesWithIt)
      ? [inner.part(goesWithIt)]
      : [...patterns.map(({ pattern }) => matching(pattern)), inner.part((own) => own.is === 'additionalProperties')];
    const step = isPattern ? `/patternProperties/${escapeToken(outer.pattern)}` : '/additionalProperties';
    return [...named, ...unnamed.flatMap((part) => under(step, this.#partFits(part, outer.schema, side)))];
  }

  #namesOf(set: ValueSet): ValueSet {
    const closed = set
      .all('additionalProperties')
      .filter(({ patterns, schema }) => patterns.length === 0 && this.#sets.fitting(schema).isEmpty);
    const listed = schemaOf([STRING, ...closed.map(({ names }) => oneOfValues([...names]))]);
    return set.part(({ is }) => is === 'propertyNames').and(listed);
  }

  #items(inner: ValueSet, { from, isRest, schema }: Only<'items'>, side: NewSide): Gap[] {
    // From `last` on, all items of the inner set are alike.
    const last = isRest ? Math.max(from, ...inner.all('items').map((own) => own.from + Number(!own.isRest))) : from;
    const gaps: Gap[] = [];
    for (let index = from; index <= last && !inner.isWithin('array', -1, index); index++) {
      const step = isRest && index === last ? '/items' : `/prefixItems/${index}`;
      gaps.push(...under(step, this.#partFits(inner.item(index), schema, side)));
    }
    return gaps;
  }

  #containsAsMany(inner: Only<'contains'>, outer: Only<'contains'>): boolean {
    if (inner.sign !== outer.sign || inner.sign * inner.limit < outer.sign * outer.limit) return false;
    const [fewer, more] = inner.sign > 0 ? [inner, outer] : [outer, inner];
    return holds(this.#partFits(this.#sets.fitting(fewer.schema), more.schema, 'neither'));
  }

  #union(inner: ValueSet, outer: Only<'anyOf' | 'oneOf'>, side: NewSide): Gap[] {
    // The most similar branch is the likeliest to fit, and if none does, the best one to explain why.
    const ranked = outer.branches
      .filter((branch) => !inner.isDisjointFrom(this.#sets.fitting(branch)))
      .map((branch) => ({ branch, distance: inner.distanceTo(this.#sets.fitting(branch)) }));
    const candidates = ranked.sort((a, b) => a.distance - b.distance).map(({ branch }) => branch);
    const asOnlyBranch = (branch: Schema, at: number): Gap[] => {
      const gaps = this.#fits(inner, branch, side);
      if (outer.is === 'anyOf' || !holds(gaps)) return gaps;
      const isAlone = candidates.every((other, index) => index === at || this.#excludes(inner, other));
      return isAlone ? gaps : gap({ is: 'values', text: 'values that may fit several branches of oneOf' });
    };
    const best = bestOf(candidates, asOnlyBranch);
    if (best && holds(best)) return best;
    return candidates[0] ? asOnlyBranch(candidates[0], 0) : lostSet(inner);
  }

  /** Whether no value of the set fits the schema. */
  #excludes(set: ValueSet, schema: Schema): boolean {
    const other = this.#sets.fitting(schema);
    if (set.isDisjointFrom(other)) return true;
    const isDisjoint = (branch: Schema): boolean => set.isDisjointFrom(this.#sets.fitting(branch));
    if ([...other.all('anyOf'), ...other.all('oneOf')].some(({ branches }) => branches.every(isDisjoint))) return true;
    return set.all('not').some(({ schemas }) => schemas.some((refused) => this.#implies(schema, refused)));
  }

  #conditional(inner: ValueSet, outer: Only<'if'>, side: NewSide): Gap[] {
    const { condition, met, unmet: otherwise } = outer;
    const counterparts = inner
      .all('if')
      .filter((own) => this.#implies(own.condition, condition) && this.#implies(condition, own.condition));
    // Without the other conditions, which would multiply the cases.
    const rest = this.#sets.of(
      inner.constraints.flatMap((own) =>
        own.is === 'if' ? optionalSchemasOf(own).map((each) => this.#sets.mention(each)) : [own],
      ),
    );
    const ifMet = rest.and(condition, ...counterparts.map((own) => own.met));
    const ifUnmet = rest.and(...counterparts.map((own) => own.unmet));
    const gaps = [
      ...(this.#excludes(inner, condition) ? [] : this.#fits(ifMet, met, side)),
      ...this.#fits(ifUnmet, otherwise, side),
    ];
    return holds(gaps) || counterparts.length > 0 ? gaps : unmet(inner, outer);
  }

  /** The outer schema must evaluate all that the inner one does, and allow as much of the rest. */
  #unevaluated(inner: ValueSet, outer: Only<'unevaluated'>, side: NewSide): Gap[] {
    if (this.#meetsAsWhole(inner, outer.atMost, 'neither').length === 0) return [];
    const isClosed = side === 'inner' && this.#sets.fitting(outer.schema).isEmpty;
    const isNew = (name: string): boolean => isClosed && !outer.evaluated.some(({ names }) => names.includes(name));
    const alsoEvaluated = (own: Evaluated): Gap[] => {
      const set = this.#sets.of(own.when.flatMap((schema) => schema.constraints()));
      const sure = outer.evaluated.filter(({ when }) => when.every((each) => holds(this.#fits(set, each, 'neither'))));
      if (sure.some(({ isAll }) => isAll)) return [];
      const names = own.names.filter((name) => !sure.some((each) => each.names.includes(name)));
      const isContained = (schema: Schema): boolean =>
        sure.some(({ contains }) =>
          contains.some((other) => holds(this.#partFits(this.#sets.fitting(schema), other, 'neither'))),
        );
      const isCovered =
        !own.isAll &&
        names.every(isNew) &&
        own.patterns.every((pattern) => sure.some(({ patterns }) => patterns.includes(pattern))) &&
        sure.some(({ leadingItems }) => leadingItems >= own.leadingItems) &&
        own.contains.every(isContained);
      return isCovered
        ? names.flatMap((name) => gap({ is: 'added' }, propertyStep(name)))
        : gap({ is: 'values', text: `what ${outer.keyword} refuses in the other version` });
    };
    const counterparts = inner.all('unevaluated').filter(({ keyword }) => keyword === outer.keyword);
    const asCounterpart = (own: Only<'unevaluated'>): Gap[] => [
      ...under(`/${outer.keyword}`, this.#partFits(this.#sets.fitting(own.schema), outer.schema, side)),
      ...own.evaluated.flatMap(alsoEvaluated),
    ];
    return bestOf(counterparts, asCounterpart) ?? unmet(inner, outer);
  }
}
