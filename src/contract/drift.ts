// Every difference between two contracts, each with its class.
import { isObject, isShallowAndExact, type JsonObject, objectOr, objectsIn, own } from '../common/json.ts';
import { mapLargeIntegers, nearestNumber } from '../common/large-integer.ts';
import { textOf } from '../common/text.ts';
import { NOUNS } from '../protocol/methods.ts';
import { type Era, eraOf } from '../protocol/revisions.ts';
import { compareSchemas } from '../schema/compare/compare.ts';
import {
  type Contract,
  canonicalItem,
  isSame,
  PINNED_LISTS,
  type PinnedList,
  plainName,
  type View,
} from './contract.ts';
import type { DriftClass } from './drift-classes.ts';

export interface Change {
  class: DriftClass;
  /** Such as `tool find`. */
  subject: string;
  what: string;
  was?: unknown;
  now?: unknown;
}

type Found = Omit<Change, 'subject'>;

export const subjectOf = (list: PinnedList, name: string): string =>
  `${NOUNS[list]} ${/^[\w.-]+$/.test(name) ? name : JSON.stringify(name)}`;

const keysOf = (was: object, now: object): string[] => Object.keys({ ...was, ...now }).sort();

const reworded = (field: string, was: unknown, now: unknown): Found[] =>
  isSame(was, now) ? [] : [{ class: 'trust', what: `${field} changed`, was, now }];

function schemaChanges(field: 'inputSchema' | 'outputSchema' | 'payloadSchema', was: unknown, now: unknown): Found[] {
  if (field !== 'inputSchema' && !now) return [{ class: 'breaking', what: `${field} was removed` }];
  if (field !== 'inputSchema' && !was) return [{ class: 'compatible', what: `${field} was added`, now }];
  const harmful = field === 'inputSchema' ? 'narrower' : 'wider';
  const found = compareSchemas(objectOr(was), objectOr(now));
  if (found.length === 0)
    return [{ class: 'compatible', what: `${field} accepts the same values, but is written differently` }];
  // A new parameter that is required is one change.
  const added = new Map(found.filter(({ what }) => what === 'was added').map((change) => [change.pointer, change.now]));
  const harmed = new Set(found.filter(({ effect }) => effect === harmful).map(({ pointer }) => pointer));
  return found
    .filter(({ what, pointer }) => what !== 'was added' || !harmed.has(pointer))
    .map(({ effect, pointer, what, ...texts }) => ({
      class: effect === 'text' ? 'trust' : effect === harmful || effect === 'both' ? 'breaking' : 'compatible',
      what: `${field}${pointer} ${what}`,
      ...(effect === harmful && added.has(pointer) ? { now: added.get(pointer) } : texts),
    }));
}

/** Converts a prompt's arguments to a schema, so that they are compared in the same way. */
function argumentsAsSchema(list: unknown): JsonObject {
  const all = objectsIn(list);
  return {
    properties: Object.fromEntries(all.map(({ name, required: _required, ...rest }) => [name, rest])),
    required: all.flatMap(({ name, required }) => (required ? [name] : [])),
  };
}

/** The model follows a skill's files, so any change to them is one of trust. */
function manifestChanges(was: unknown, now: unknown): Found[] {
  if (!Array.isArray(was) || !Array.isArray(now)) return reworded('resources', was, now);
  const [before = {}, after = {}] = [was, now].map((files) =>
    Object.fromEntries(objectsIn(files).map((file) => [textOf(file.uri), file])),
  );
  const changes = keysOf(before, after).flatMap((uri): Found[] => {
    const [a, b] = [own(before, uri), own(after, uri)];
    const what = `file ${JSON.stringify(uri)} ${a && b ? 'changed' : a ? 'was removed' : 'was added'}`;
    return isSame(a, b) ? [] : [{ class: 'trust', what }];
  });
  return changes.length > 0 ? changes : reworded('resources', was, now);
}

function modeChanges(was: unknown, now: unknown): Found[] {
  if (!Array.isArray(was) || !Array.isArray(now)) return [{ class: 'breaking', what: 'delivery changed', was, now }];
  const onlyIn = (modes: unknown[], others: unknown[]) => modes.filter((mode) => !others.includes(mode)).map(textOf);
  return [
    ...onlyIn(was, now).map((mode): Found => ({ class: 'breaking', what: `${mode} delivery was removed` })),
    ...onlyIn(now, was).map((mode): Found => ({ class: 'compatible', what: `${mode} delivery was added` })),
  ];
}

function fieldChanges(list: PinnedList, field: string, was: unknown, now: unknown): Found[] {
  if (isSame(was, now)) return [];
  if (list === 'events' && field === 'delivery') return modeChanges(was, now);
  if (list === 'events' && field === 'payloadSchema') return schemaChanges(field, was, now);
  if (field === 'inputSchema' || field === 'outputSchema') return schemaChanges(field, was, now);
  if (field === 'arguments')
    return schemaChanges('inputSchema', argumentsAsSchema(was), argumentsAsSchema(now)).map((change) => ({
      ...change,
      what: change.what.replace(/^inputSchema(\/properties)?/, 'arguments'),
    }));
  if (field === 'resources') return manifestChanges(was, now);
  if (field === 'mimeType') return [{ class: was ? 'breaking' : 'compatible', what: 'mimeType changed', was, now }];
  if (field !== 'execution') return reworded(field, was, now);
  const [before, after] = [was, now].map((execution) => objectOr(execution).taskSupport ?? 'forbidden');
  const isCompatible = after === 'optional' || before === after;
  return [{ class: isCompatible ? 'compatible' : 'breaking', what: 'execution changed', was, now }];
}

function* capabilityChanges(was: JsonObject, now: JsonObject, path: string): Generator<Change> {
  for (const key of keysOf(was, now)) {
    const [a, b] = [own(was, key), own(now, key)];
    const subject = `capability ${path}${key}`;
    if (isObject(a) && isObject(b)) yield* capabilityChanges(a, b, `${path}${key}.`);
    else if (isSame(a, b)) continue;
    else if (a && b) yield { class: 'breaking', subject, what: 'changed', was: a, now: b };
    else if (a) yield { class: 'breaking', subject, what: 'was removed' };
    else if (b) yield { class: 'compatible', subject, what: 'was added', now: b };
    else yield { class: 'compatible', subject, what: 'is still off, but written differently' };
  }
}

function* itemChanges(was: View, now: View, ignored?: string): Generator<Change> {
  for (const field of ['name', 'instructions'] as const)
    for (const found of reworded(field, was[field], now[field])) yield { ...found, subject: 'server' };
  for (const list of PINNED_LISTS.filter((each) => !was.unpinned?.includes(each))) {
    for (const name of keysOf(was[list], now[list])) {
      const [a, b] = [own(was[list], name), own(now[list], name)];
      const subject = subjectOf(list, name);
      // A host that keeps the last duplicate now shows different text under the old name.
      if (!a && own(was[list], plainName(name)))
        yield { class: 'trust', subject, what: 'was added with a duplicate name', now: b };
      else if (!a) yield { class: 'compatible', subject, what: 'was added', now: b };
      else if (!b) yield { class: 'breaking', subject, what: 'was removed' };
      else {
        // An entry without this flag has rounded large integers, so the live ones are rounded for the comparison.
        const isRounded = !was.hasExactIntegers && !isShallowAndExact(a, Number.POSITIVE_INFINITY);
        const live = isRounded ? canonicalItem(mapLargeIntegers(b, nearestNumber)) : b;
        // An entry without this flag may have sorted a list that a `$ref` indexes.
        const sorted = was.keepsBranchOrder || !now.keepsBranchOrder ? live : canonicalItem(live, true);
        for (const field of keysOf(a, b).filter((key) => key !== ignored && !isSame(own(a, key), own(sorted, key))))
          for (const found of fieldChanges(list, field, own(a, field), own(live, field))) yield { ...found, subject };
      }
    }
  }
}

function* revisionChanges(was: Contract, now: Contract): Generator<Change> {
  for (const [from, to, change] of [
    [was, now, { class: 'breaking', what: 'is no longer supported' }],
    [now, was, { class: 'compatible', what: 'is now supported' }],
  ] as const) {
    for (const revision of from.revisions.filter((each) => !to.revisions.includes(each)))
      yield { ...change, subject: to.views[eraOf(revision)] ? `revision ${revision}` : `the ${eraOf(revision)} era` };
  }
}

export function driftBetween(was: Contract, now: Contract): Change[] {
  const shared = (['modern', 'legacy'] satisfies Era[]).flatMap((era) => {
    const [a, b] = [was.views[era], now.views[era]];
    return a && b ? [[...capabilityChanges(a.capabilities, b.capabilities, ''), ...itemChanges(a, b)]] : [];
  });
  // With no era in common, differences that come from the era itself are ignored.
  const [a, b] = [was, now].map(({ views }) => views.modern ?? views.legacy);
  const all = [
    ...revisionChanges(was, now),
    ...reworded('issuer', was.issuer, now.issuer).map((found) => ({ ...found, subject: 'server' })),
    ...(shared.length === 0 && a && b ? itemChanges(a, b, 'execution') : shared.flat()),
  ];
  return [...new Map(all.map((change) => [JSON.stringify(change), change])).values()];
}
