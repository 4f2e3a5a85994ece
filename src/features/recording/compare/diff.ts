import { exactJsonIndentedLike, isObject, type JsonObject, own, parseStructure } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { textOf } from '../../../common/text.ts';
import { ITEM_KEYS } from '../../../protocol/methods.ts';
import { canonical } from '../script/normalize.ts';

/** A side is `undefined` where it has nothing. */
export interface Difference {
  path: string[];
  recorded: unknown;
  live: unknown;
}

/** Returns the value to keep in the place of a difference. */
export interface Decide {
  (difference: Difference): unknown;
  /** The recorded name of a live key, for maps that are keyed by handles or secrets. */
  keyOf?(key: string): string;
}

/** Visits each difference, and gives `recorded` with what `decide` chose. It is the same value if nothing was changed. */
export function reconcile(recorded: unknown, live: unknown, decide: Decide, path: string[] = []): unknown {
  if (recorded === live) return recorded;
  if (isObject(recorded) && isObject(live)) return objects(recorded, live, decide, path);
  if (Array.isArray(recorded) && Array.isArray(live))
    return listed(recorded, live, decide, path) ?? arrays(recorded, live, decide, path);
  if (typeof recorded === 'string' && typeof live === 'string' && path.length < limits.jsonDepth) {
    const [ours, theirs] = [parseStructure(recorded), parseStructure(live)];
    if (ours && theirs) {
      const kept = reconcile(ours, theirs, decide, path);
      return kept === ours ? recorded : exactJsonIndentedLike(live, kept);
    }
  }
  return decide({ path, recorded, live });
}

function objects(recorded: JsonObject, given: JsonObject, decide: Decide, path: string[]): JsonObject {
  const { keyOf } = decide;
  const live =
    keyOf && Object.keys(given).some((key) => !Object.hasOwn(recorded, key))
      ? Object.fromEntries(
          Object.entries(given).map(([key, item]) => [Object.hasOwn(recorded, key) ? key : keyOf(key), item]),
        )
      : given;
  let changes: Map<string, unknown> | undefined;
  const visit = (key: string): void => {
    const [ours, theirs] = [own(recorded, key), own(live, key)];
    const kept = ours === theirs ? ours : reconcile(ours, theirs, decide, [...path, key]);
    if (kept !== ours) changes = (changes ?? new Map()).set(key, kept);
  };
  for (const key of Object.keys(recorded)) visit(key);
  for (const key of Object.keys(live)) if (!Object.hasOwn(recorded, key)) visit(key);
  return changes ? { ...recorded, ...Object.fromEntries(changes) } : recorded;
}

const sameOr = (items: unknown[], recorded: unknown[]): unknown[] =>
  items.length === recorded.length && items.every((item, index) => item === recorded[index]) ? recorded : items;

/** By position. Where the lengths differ, the equal items at the end are paired, so one insertion is one difference. */
function arrays(recorded: unknown[], live: unknown[], decide: Decide, path: string[]): unknown[] {
  const shorter = recorded.length === live.length ? 0 : Math.min(recorded.length, live.length);
  const isSame = (index: number): boolean => canonical(recorded.at(index)) === canonical(live.at(index));
  let [head, tail] = [0, 0];
  while (head < shorter && isSame(head)) head++;
  while (head + tail < shorter && isSame(-1 - tail)) tail++;
  const [ours, theirs] = [recorded.slice(0, recorded.length - tail), live.slice(0, live.length - tail)];
  const kept = Array.from({ length: Math.max(ours.length, theirs.length) }, (_, index) =>
    reconcile(ours[index], theirs[index], decide, [...path, String(index)]),
  );
  return sameOr([...kept.filter((item) => item !== undefined), ...recorded.slice(ours.length)], recorded);
}

/** The items of a server's lists are paired by name. */
function listed(recorded: unknown[], live: unknown[], decide: Decide, path: string[]): unknown[] | undefined {
  const key = path.length === 2 && path[0] === 'result' ? own(ITEM_KEYS, path[1] as string) : undefined;
  if (!key) return undefined;
  const byName = (items: unknown[]) => new Map(items.map((item) => [isObject(item) ? item[key] : undefined, item]));
  const [ours, theirs] = [byName(recorded), byName(live)];
  const names = [...new Set([...ours.keys(), ...theirs.keys()])];
  if (ours.size < recorded.length || theirs.size < live.length || names.some((name) => typeof name !== 'string'))
    return undefined;
  const kept = new Map(
    names.map((name) => [name, reconcile(ours.get(name), theirs.get(name), decide, [...path, textOf(name)])]),
  );
  const before = [...ours.keys()].filter((name) => theirs.has(name));
  const after = [...theirs.keys()].filter((name) => ours.has(name));
  const keepsOrder =
    before.some((name, index) => name !== after[index]) &&
    decide({ path: [...path, '(order)'], recorded: before, live: after }) === before;
  const isSame = names.every((name) => kept.get(name) === ours.get(name));
  if (isSame && (keepsOrder || before.every((name, index) => name === after[index]))) return recorded;
  return [...new Set([...theirs.keys(), ...names])].map((name) => kept.get(name)).filter((item) => item !== undefined);
}
