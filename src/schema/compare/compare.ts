// Describes how a schema has changed. A change that cannot be proved harmless counts as both narrower and wider.
import { exactJson, type JsonObject } from '../../common/json.ts';
import { jsonOf, SchemaReader } from './constraints.ts';
import { interpretationsOf } from './dialects.ts';
import type { Gap } from './gaps.ts';
import { type Difference, Outline } from './outline.ts';
import { SubsetProver } from './subset.ts';
import { ValueSets } from './value-set.ts';

export interface SchemaChange {
  /** `narrower` may refuse a value that was allowed, and `wider` may allow one that was refused. `neither` is harmless. */
  effect: 'narrower' | 'wider' | 'both' | 'neither' | 'text';
  pointer: string;
  what: string;
  was?: unknown;
  now?: unknown;
}

/** A limit on work, since nested unions take exponential time. */
const MAX_STEPS = 300_000;

const TOO_COMPLEX: SchemaChange = { effect: 'both', pointer: '', what: 'changed, and is too complex to compare' };

/** Whether `work` finished within the step limit and without overflowing the stack. */
function withinLimits(work: (countStep: () => void) => void): boolean {
  let steps = 0;
  try {
    work(() => {
      if (++steps > MAX_STEPS) throw new RangeError('over the limit');
    });
    return true;
  } catch (error) {
    if (error instanceof RangeError) return false;
    throw error;
  }
}

const show = (value: unknown): string => exactJson(value) ?? 'none';

function changeOfGap({ pointer, cause }: Gap, effect: 'narrower' | 'wider'): SchemaChange {
  const say = (narrower: string, wider: string) => ({
    effect,
    pointer,
    what: effect === 'narrower' ? narrower : wider,
  });
  switch (cause.is) {
    case 'added':
      return { effect: 'neither', pointer, what: 'was added' };
    case 'required':
      return say('is now required', 'is no longer required');
    case 'refused':
      return say('is now refused', 'is now allowed');
    case 'values':
      return say(`no longer allows ${cause.text}`, `now also allows ${cause.text}`);
    case 'keyword': {
      const { keyword, inner, outer } = cause;
      if (jsonOf(inner) === jsonOf(outer))
        return { effect, pointer, what: `${keyword} refers to a schema that changed` };
      return say(
        `${keyword} went from ${show(inner)} to ${show(outer)}`,
        `${keyword} went from ${show(outer)} to ${show(inner)}`,
      );
    }
  }
}

const DIFFERENCES: Record<Difference['is'], Pick<SchemaChange, 'effect' | 'what'>> = {
  text: { effect: 'text', what: 'changed' },
  added: { effect: 'neither', what: 'was added' },
  removed: { effect: 'both', what: 'was removed' },
  // Their effect on the allowed values is reported as a separate change.
  'branch added': { effect: 'neither', what: 'has a new branch' },
  'branch removed': { effect: 'neither', what: 'lost a branch' },
};

function changeOfDifference({ is, where, ...rest }: Difference): SchemaChange {
  const { effect, what } = DIFFERENCES[is];
  return { ...rest, effect, what: where.length > 0 ? `${what} where ${where.join(' and ')}` : what };
}

/**
 * The values that are no longer allowed, or newly allowed. With `isExact`, a new property counts by the values that it
 * refuses or allows.
 */
export function valueChanges(was: JsonObject, now: JsonObject, isExact = false): SchemaChange[] {
  const changes = new Map<string, SchemaChange>();
  const note = (change: SchemaChange): void => {
    const key = `${change.pointer} ${change.what}`;
    const { effect } = changes.get(key) ?? change;
    changes.set(key, effect === change.effect ? change : { ...change, effect: 'both' });
  };
  for (const reading of interpretationsOf([was, now])) {
    const isDone = withinLimits((countStep) => {
      const sets = new ValueSets();
      const setOf = (root: JsonObject) => sets.fitting(new SchemaReader(root, reading, countStep).read(root));
      const [before, after, prover] = [setOf(was), setOf(now), new SubsetProver(sets, countStep)];
      for (const gap of prover.gaps(before, after, isExact ? 'neither' : 'outer')) note(changeOfGap(gap, 'narrower'));
      for (const gap of prover.gaps(after, before, isExact ? 'neither' : 'inner')) note(changeOfGap(gap, 'wider'));
    });
    if (!isDone) return [...changes.values(), TOO_COMPLEX];
  }
  return [...changes.values()];
}

export function compareSchemas(was: JsonObject, now: JsonObject): SchemaChange[] {
  const outline = new Outline(was, now);
  const isOutlined = withinLimits((countStep) => outline.compare(countStep));
  const added = new Set(outline.differences.filter(({ is }) => is === 'added').map(({ pointer }) => pointer));
  const removed = outline.differences.filter(({ is }) => is === 'removed');
  const isUnreported = ({ effect, pointer }: SchemaChange): boolean =>
    !(effect === 'neither' && added.has(pointer)) &&
    !removed.some(
      (gone) => `${pointer}/`.startsWith(`${gone.pointer}/`) && (gone.where.length === 0 || effect === 'wider'),
    );
  return [
    ...outline.differences.map(changeOfDifference),
    ...valueChanges(was, now).filter(isUnreported),
    ...(isOutlined ? [] : [TOO_COMPLEX]),
  ];
}
