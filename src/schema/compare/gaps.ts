// A gap is a reason why the outer schema cannot be proved to allow every value that the inner one does.

import { exactJson } from '../../common/json.ts';
import type { Constraint } from './constraints.ts';
import type { Kind } from './keywords.ts';
import type { ValueSet } from './value-set.ts';

export type Cause =
  /** What the inner schema allows and the outer one does not, in words. */
  | { is: 'values'; text: string }
  /** A keyword as the two schemas have it. */
  | { is: 'keyword'; keyword: string; inner: unknown; outer: unknown }
  | { is: 'required' }
  /** The outer schema allows nothing here. */
  | { is: 'refused' }
  /** Not a failure: the two differ in a property that only the new one declares. */
  | { is: 'added' };

export interface Gap {
  pointer: string;
  cause: Cause;
}

/** A definition that is used twice at each of many levels is reached by more paths than could be listed. */
const MAX_PATHS = 20;

export const gap = (cause: Cause, pointer = ''): Gap[] => [{ pointer, cause }];

export const holds = (gaps: Gap[]): boolean => gaps.every(({ cause }) => cause.is === 'added');

export const under = (step: string, gaps: Gap[]): Gap[] =>
  gaps.map(({ pointer, cause }) => ({ pointer: step + pointer, cause }));

/** Of many gaps, keeps the shortest path to each cause. */
export function withoutRepeats(gaps: Gap[]): Gap[] {
  if (gaps.length <= MAX_PATHS) return gaps;
  const shortest = new Map<Cause, Gap>();
  for (const each of gaps)
    if (each.pointer.length < (shortest.get(each.cause)?.pointer.length ?? Infinity)) shortest.set(each.cause, each);
  return [...shortest.values()];
}

/** Tries each item until one has no gaps. Otherwise the best result is one that holds, and then the shortest. */
export function bestOf<Item>(items: Iterable<Item>, gapsOf: (item: Item, index: number) => Gap[]): Gap[] | undefined {
  let best: Gap[] | undefined;
  let index = 0;
  for (const item of items) {
    const gaps = gapsOf(item, index++);
    if (gaps.length === 0) return gaps;
    if (!best || (holds(gaps) === holds(best) ? gaps.length < best.length : holds(gaps))) best = gaps;
  }
  return best;
}

export const lostKinds = (kinds: readonly Kind[], but = ''): Gap[] =>
  gap({ is: 'values', text: kinds.map((kind) => (kind === 'null' ? kind : `${kind}s`)).join(', ') + but });

export const lostValues = (values: Iterable<unknown>): Gap[] => gap({ is: 'values', text: exactJson([...values]) });

/** All of a set, with the constants that tell it from other branches of a union. */
export function lostSet(set: ValueSet): Gap[] {
  if (set.values) return lostValues(set.values.values());
  const tags = set.all('property').flatMap(({ name }) => {
    const { values } = set.property(name);
    return values?.size === 1 ? [`${name} is ${[...values.keys()]}`] : [];
  });
  return lostKinds(set.kinds, tags.length > 0 ? ` whose ${tags.join(' and ')}` : '');
}

function writtenAs(constraint: Constraint): [keyword: string, value: unknown] {
  switch (constraint.is) {
    case 'bound':
      return [constraint.keyword, constraint.limit];
    case 'literal':
      return [constraint.keyword, constraint.value];
    case 'if':
      return [constraint.keyword, constraint.source];
    case 'not':
      return ['not', constraint.schemas[0]?.source];
    case 'contains':
      return ['contains', { [constraint.sign > 0 ? 'min' : 'max']: constraint.limit, of: constraint.schema.source }];
    case 'anyOf':
    case 'oneOf':
      return [constraint.is, constraint.branches.map(({ source }) => source)];
    case 'unevaluated':
      return [constraint.keyword, constraint.schema.source];
    default:
      return [constraint.is, undefined];
  }
}

/** The outer schema's keyword, beside the same keyword of the inner one. */
export function unmet(inner: ValueSet, constraint: Constraint): Gap[] {
  const [keyword, outer] = writtenAs(constraint);
  const same = inner
    .all(constraint.is)
    .filter((each) => each.is !== 'not' || each.schemas.length === 1)
    .map(writtenAs)
    .filter(([other]) => other === keyword);
  return gap({ is: 'keyword', keyword, outer, inner: same.length === 1 ? same[0]?.[1] : undefined });
}
