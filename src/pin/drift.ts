// Every difference between two contracts, each with its class.
import { isObject, type JsonObject, objectOr, objectsIn, own } from '../common/json.ts';
import { quote } from '../common/text.ts';
import { walkSchema } from '../protocol/json-schema/walk.ts';
import { type Era, eraOf } from '../protocol/revisions.ts';
import { type Contract, isSame, PINNED_LISTS, type PinnedList, plainName, type View } from './contract.ts';
import type { DriftClass } from './drift-classes.ts';
import { STRUCTURAL, schemaMoves } from './schema-drift.ts';

export interface Change {
  class: DriftClass;
  /** Such as `tool find`. */
  subject: string;
  what: string;
  was?: unknown;
  now?: unknown;
}

type Found = Omit<Change, 'subject'>;

const NOUNS: Record<PinnedList, string> = { tools: 'tool', prompts: 'prompt', resourceTemplates: 'template' };

const keysOf = (was: object, now: object): string[] => Object.keys({ ...was, ...now }).sort();

const reworded = (field: string, was: unknown, now: unknown): Found[] =>
  isSame(was, now) ? [] : [{ class: 'trust', what: `${field} changed`, was, now }];

/** What a schema says to the model or the host, by pointer. */
function wordsIn(root: JsonObject): Map<string, unknown> {
  const words = new Map<string, unknown>();
  for (const { schema, pointer } of walkSchema(root))
    for (const [keyword, value] of Object.entries(schema))
      if (!STRUCTURAL.has(keyword)) words.set(`${pointer}/${keyword}`, value);
  return words;
}

const isShared = (pointer: string): boolean => /^\/(\$defs|definitions)\//.test(pointer);

/** Tells whether a word is one of those that only `words` has, moved to or from a definition or a union's branch. */
function movedFrom(words: Map<string, unknown>, other: Map<string, unknown>) {
  const said = (pointer: string, value: unknown) => JSON.stringify([pointer.slice(pointer.lastIndexOf('/')), value]);
  const placed = (pointer: string, value: unknown) =>
    pointer.replace(/\/(any|one|all)Of\/\d+/g, '') + JSON.stringify(value);
  const left = [...words].filter(([pointer]) => !other.has(pointer));
  const anywhere = new Set(left.map((word) => said(...word)));
  const inReach = new Set(left.map((word) => (isShared(word[0]) ? said(...word) : placed(...word))));
  return (pointer: string, value: unknown): boolean =>
    (isShared(pointer) ? anywhere : inReach).has(said(pointer, value)) || inReach.has(placed(pointer, value));
}

/** Text that only moved, or that came and went with its property, is not reported again. */
function textChanges(field: string, was: JsonObject, now: JsonObject, accounted: string[]): Found[] {
  const [before, after] = [wordsIn(was), wordsIn(now)];
  const [wasElsewhere, isElsewhere] = [movedFrom(before, after), movedFrom(after, before)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((pointer) => {
    const [a, b] = [before.get(pointer), after.get(pointer)];
    const hasMoved = (a === undefined && wasElsewhere(pointer, b)) || (b === undefined && isElsewhere(pointer, a));
    return hasMoved || accounted.some((place) => pointer.startsWith(`${place}/`))
      ? []
      : reworded(field + pointer, a, b);
  });
}

function schemaChanges(field: 'inputSchema' | 'outputSchema', was: unknown, now: unknown): Found[] {
  if (field === 'outputSchema' && (!was || !now))
    return [{ class: was ? 'breaking' : 'compatible', what: `outputSchema was ${was ? 'removed' : 'added'}` }];
  const moves = schemaMoves(objectOr(was), objectOr(now));
  const harmful = field === 'inputSchema' ? 'narrower' : 'wider';
  const accounted = moves.filter(({ what }) => /^was (added|removed)$/.test(what)).map(({ pointer }) => pointer);
  const changes = [
    ...moves
      // A new parameter that is required is one change.
      .filter(
        ({ way, pointer }) =>
          way !== 'added' || !moves.some((other) => other.pointer === pointer && other.way === harmful),
      )
      .map(
        ({ way, pointer, what }): Found => ({
          class: way === harmful || way === 'both' ? 'breaking' : 'compatible',
          what: `${field}${pointer} ${what}`,
        }),
      ),
    ...textChanges(field, objectOr(was), objectOr(now), accounted),
  ];
  return changes.length > 0
    ? changes
    : [{ class: 'compatible', what: `${field} allows the same, but is written differently` }];
}

/** A prompt's arguments are a small schema. */
function argumentsAsSchema(list: unknown): JsonObject {
  const all = objectsIn(list);
  return {
    properties: Object.fromEntries(all.map(({ name, required: _required, ...rest }) => [name, rest])),
    required: all.flatMap(({ name, required }) => (required ? [name] : [])),
  };
}

function fieldChanges(field: string, was: unknown, now: unknown): Found[] {
  if (isSame(was, now)) return [];
  if (field === 'inputSchema' || field === 'outputSchema') return schemaChanges(field, was, now);
  if (field === 'arguments')
    return schemaChanges('inputSchema', argumentsAsSchema(was), argumentsAsSchema(now)).map((change) => ({
      ...change,
      what: change.what.replace(/^inputSchema(\/properties)?/, 'arguments'),
    }));
  if (field === 'mimeType') return [{ class: was ? 'breaking' : 'compatible', what: 'mimeType changed', was, now }];
  if (field !== 'execution') return reworded(field, was, now);
  const [before, after] = [was, now].map((execution) => objectOr(execution).taskSupport ?? 'forbidden');
  return [
    {
      class: after === 'optional' || before === after ? 'compatible' : 'breaking',
      what: 'execution changed',
      was,
      now,
    },
  ];
}

function* capabilityChanges(was: JsonObject, now: JsonObject, path: string): Generator<Change> {
  for (const key of keysOf(was, now)) {
    const [a, b] = [own(was, key), own(now, key)];
    const subject = `capability ${path}${key}`;
    if (isObject(a) && isObject(b)) yield* capabilityChanges(a, b, `${path}${key}.`);
    else if (isSame(a, b)) continue;
    else if (a) yield { class: 'breaking', subject, what: b ? 'changed' : 'was removed' };
    else yield { class: 'compatible', subject, what: b ? 'was added' : 'is still off, but written differently' };
  }
}

function* itemChanges(was: View, now: View, ignored?: string): Generator<Change> {
  for (const found of [
    ...reworded('name', was.name, now.name),
    ...reworded('instructions', was.instructions, now.instructions),
  ])
    yield { ...found, subject: 'server' };
  for (const list of PINNED_LISTS) {
    for (const name of keysOf(was[list], now[list])) {
      const [a, b] = [own(was[list], name), own(now[list], name)];
      const subject = `${NOUNS[list]} ${/^[\w.-]+$/.test(name) ? name : quote(name)}`;
      // Hosts that keep the last of a name now show other text under the old one.
      if (!a && own(was[list], plainName(name)))
        yield { class: 'trust', subject, what: 'was added under a name in use' };
      else if (!a || !b) yield { class: a ? 'breaking' : 'compatible', subject, what: a ? 'was removed' : 'was added' };
      else
        for (const field of keysOf(a, b).filter((key) => key !== ignored))
          for (const found of fieldChanges(field, own(a, field), own(b, field))) yield { ...found, subject };
    }
  }
}

function* revisionChanges(was: Contract, now: Contract): Generator<Change> {
  for (const [from, to, change] of [
    [was, now, { class: 'breaking', what: 'is no longer spoken' }],
    [now, was, { class: 'compatible', what: 'is now spoken too' }],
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
  // With no era in common, what only an era's own rules explain is left out.
  const [a, b] = [was, now].map(({ views }) => views.modern ?? views.legacy);
  const all = [
    ...revisionChanges(was, now),
    ...reworded('issuer', was.issuer, now.issuer).map((found) => ({ ...found, subject: 'server' })),
    ...(shared.length === 0 && a && b ? itemChanges(a, b, 'execution') : shared.flat()),
  ];
  return [...new Map(all.map((change) => [JSON.stringify(change), change])).values()];
}
