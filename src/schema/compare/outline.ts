// Walks two schemas side by side, by the place in a value that each subschema describes, to compare the properties
// that they declare and the texts that they show. A text that only moved, as into a definition, is no change.
import { isObject, type JsonObject, objectOr, objectsIn } from '../../common/json.ts';
import { memoize } from '../../common/memoize.ts';
import { partsOf } from '../resolve.ts';
import { escapeToken, walkSchema } from '../walk.ts';
import { jsonOf } from './constraints.ts';
import { STRUCTURAL } from './keywords.ts';

export interface Difference {
  is: 'text' | 'added' | 'removed' | 'branch added' | 'branch removed';
  pointer: string;
  /** The branches of unions on the way there, such as `kind is "circle"`. */
  where: string[];
  was?: unknown;
  now?: unknown;
}

/** A subschema, and what sets it apart from others for the same place: `then`, `else`, or its type in a union. */
type Entry = [schema: unknown, role: string];
type Pair<T> = [was: T, now: T];

interface Place {
  pointer: string;
  where: string[];
  entries: Pair<Entry[]>;
  /** False under keywords such as `not` and `if`, where naming a property does not offer it. */
  declares: boolean;
  /** The steps that the schemas around a union's branch have. */
  around?: Pair<ReadonlyMap<string, unknown>>;
}

const both = <T>(make: (side: 0 | 1) => T): Pair<T> => [make(0), make(1)];
const textsOf = (schema: JsonObject) => Object.entries(schema).filter(([keyword]) => !STRUCTURAL.has(keyword));
const keysOf = <T>(maps: Pair<ReadonlyMap<string, T>>): Set<string> => new Set([...maps[0].keys(), ...maps[1].keys()]);
const ONLY_TESTS = ['not', 'if', 'contains', 'propertyNames'];

/** The subschemas for other places than the schema's own, by the step that leads there. */
function* stepsOf(schema: JsonObject): Generator<[step: string, schema: unknown]> {
  for (const keyword of ['properties', 'patternProperties'])
    for (const [name, each] of Object.entries(objectOr(schema[keyword])))
      yield [`${keyword}/${escapeToken(name)}`, each];
  for (const list of [schema.prefixItems, schema.items])
    if (Array.isArray(list)) for (const [index, each] of list.entries()) yield [`prefixItems/${index}`, each];
  for (const [step, ...others] of [
    ['items', 'additionalItems', 'unevaluatedItems'],
    ['additionalProperties', 'unevaluatedProperties'],
    ...ONLY_TESTS.map((keyword) => [keyword]),
  ] as [string, ...string[]][])
    for (const keyword of [step, ...others]) if (isObject(schema[keyword])) yield [step, schema[keyword]];
}

/** The constants that identify a union's branch, in words. */
function tagOf(root: JsonObject, branch: unknown): string {
  const constantOf = (schema: unknown): string[] =>
    partsOf(root, schema).flatMap((part) => {
      if ('const' in part) return [jsonOf(part.const)];
      return Array.isArray(part.enum) && part.enum.length === 1 ? [jsonOf(part.enum[0])] : [];
    });
  const properties = partsOf(root, branch).flatMap((part) => Object.entries(objectOr(part.properties)));
  const tags = [
    ...constantOf(branch).map((json) => `it is ${json}`),
    ...properties.flatMap(([name, schema]) => constantOf(schema).map((json) => `${name} is ${json}`)),
  ];
  return [...new Set(tags)].sort().join(' and ');
}

/** All the subschemas for one place. With `byTag`, branches that have a tag are set aside. */
function gather(root: JsonObject, entries: Entry[], byTag: boolean) {
  const parts: [JsonObject, string][] = [];
  const tagged = new Map<string, Entry[]>();
  const roles = new Map<JsonObject, Set<string>>();
  const queue = [...entries];
  for (const [schema, role] of queue) {
    for (const part of partsOf(root, schema)) {
      const seen = roles.get(part) ?? new Set();
      if (seen.has(role)) continue;
      roles.set(part, seen.add(role));
      parts.push([part, role]);
      for (const branch of objectsIn([part.anyOf, part.oneOf].flat())) {
        const tag = byTag && tagOf(root, branch);
        const types = partsOf(root, branch).flatMap(({ type }) => type ?? []);
        if (tag) memoize(tagged, tag, () => []).push([branch, role]);
        else queue.push([branch, jsonOf([...new Set(types)].sort())]);
      }
      for (const keyword of ['then', 'else']) queue.push([part[keyword], keyword]);
      for (const dependents of [part.dependentSchemas, part.dependencies])
        for (const [name, each] of Object.entries(objectOr(dependents))) queue.push([each, `with ${name}`]);
    }
  }
  return { parts, tagged };
}

/** Pairs up the texts that differ, first within a role, so that two that have swapped roles are found. */
function* changedTexts(texts: Pair<Entry[]>): Generator<Pair<unknown>> {
  const valuesOf = (entries: Entry[]) => new Map(entries.map(([value]) => [jsonOf(value), value]));
  function* differing(sides: Pair<Entry[]>, known = both((side) => valuesOf(sides[side]))): Generator<Pair<unknown>> {
    const [gone, come] = both((side) =>
      [...valuesOf(sides[side])].filter(([json]) => !known[side ? 0 : 1].has(json)).map(([, value]) => value),
    );
    for (let at = 0; at < Math.max(gone.length, come.length); at++) yield [gone[at], come[at]];
  }
  const roles = both((side) => new Set(texts[side].map(([, role]) => role)));
  const shared = new Set([...roles[0]].filter((role) => roles[1].has(role)));
  for (const role of shared) yield* differing(both((side) => texts[side].filter((entry) => entry[1] === role)));
  yield* differing(
    both((side) => texts[side].filter(([, role]) => !shared.has(role))),
    both((side) => valuesOf(texts[side])),
  );
}

export class Outline {
  readonly differences: Difference[] = [];
  readonly #roots: Pair<JsonObject>;
  /** The subschemas whose texts have been compared, or shown with what was added. */
  readonly #covered = both(() => new Set<JsonObject>());
  readonly #ids = new Map<unknown, number>();

  constructor(was: JsonObject, now: JsonObject) {
    this.#roots = [was, now];
  }

  /** `countStep` is called for each place, and may throw. */
  compare(countStep: () => void): void {
    const queue: Place[] = [
      { pointer: '', where: [], entries: both((side) => [[this.#roots[side], '']]), declares: true },
    ];
    const visited = new Set<string>();
    try {
      for (const place of queue) {
        const key = JSON.stringify([place.declares, place.entries.map((entries) => this.#keyOf(entries))]);
        if (visited.has(key)) continue;
        visited.add(key);
        countStep();
        for (const next of this.#visit(place)) queue.push(next);
      }
    } finally {
      this.#compareRest();
    }
  }

  #keyOf(entries: Entry[]): string[] {
    for (const [schema] of entries) if (!this.#ids.has(schema)) this.#ids.set(schema, this.#ids.size);
    return [...new Set(entries.map(([schema, role]) => `${this.#ids.get(schema)} ${role}`))].sort();
  }

  *#visit(place: Place): Generator<Place> {
    const { pointer, where, entries, declares, around } = place;
    let sides = both((side) => gather(this.#roots[side], entries[side], true));
    // A schema that became a union, or the reverse, has no branches to pair up.
    if (sides.filter(({ tagged }) => tagged.size > 0).length === 1)
      sides = both((side) => gather(this.#roots[side], entries[side], false));
    const texts = both(() => new Map<string, Entry[]>());
    const steps = both(() => new Map<string, Entry[]>());
    for (const side of [0, 1] as const) {
      for (const [part, role] of sides[side].parts) {
        this.#covered[side].add(part);
        for (const [keyword, value] of textsOf(part)) memoize(texts[side], keyword, () => []).push([value, role]);
        for (const [step, schema] of stepsOf(part)) memoize(steps[side], step, () => []).push([schema, role]);
      }
    }
    for (const keyword of keysOf(texts))
      for (const [was, now] of changedTexts(both((side) => texts[side].get(keyword) ?? [])))
        this.differences.push({ is: 'text', pointer: `${pointer}/${keyword}`, where, was, now });

    for (const step of keysOf(steps)) {
      const next = both((side) => steps[side].get(step) ?? []);
      const at = `${pointer}/${step}`;
      const isAbsent = (side: 0 | 1): boolean =>
        declares && step.startsWith('properties/') && next[side].length === 0 && !around?.[side].has(step);
      if (isAbsent(0)) this.differences.push({ is: 'added', pointer: at, where, now: this.#whole(1, next[1]) });
      else if (isAbsent(1)) this.differences.push({ is: 'removed', pointer: at, where, was: this.#whole(0, next[0]) });
      else yield { pointer: at, where, entries: next, declares: declares && !ONLY_TESTS.includes(step) };
    }
    yield* this.#branches({ ...place, around: steps }, [sides[0].tagged, sides[1].tagged]);
  }

  *#branches(place: Place, tagged: Pair<Map<string, Entry[]>>): Generator<Place> {
    const { pointer, where } = place;
    const unpaired = both((side) => [...tagged[side]].filter(([tag]) => !tagged[side ? 0 : 1].has(tag)));
    for (const [tag, was] of tagged[0]) {
      const now = tagged[1].get(tag);
      if (now) yield { ...place, where: [...where, tag], entries: [was, now] };
    }
    // Those left on both sides may be the same branches with other tags.
    if (unpaired.every(({ length }) => length > 0)) {
      yield { ...place, entries: both((side) => unpaired[side].flatMap(([, entries]) => entries)) };
      return;
    }
    for (const [tag, was] of unpaired[0])
      this.differences.push({ is: 'branch removed', pointer, where: [...where, tag], was: this.#whole(0, was) });
    for (const [tag, now] of unpaired[1])
      this.differences.push({ is: 'branch added', pointer, where: [...where, tag], now: this.#whole(1, now) });
  }

  /** Subschemas to show, with the definitions that they use and that have not been shown or compared. */
  #whole(side: 0 | 1, entries: Entry[]): unknown {
    const covered = this.#covered[side];
    const shown = new Set(entries.map(([schema]) => schema));
    for (const schema of shown) {
      const inside = isObject(schema) ? [...walkSchema(schema)].map((each) => each.schema) : [];
      for (const part of inside) covered.add(part);
      for (const part of inside)
        for (const target of partsOf(this.#roots[side], part, () => [])) if (!covered.has(target)) shown.add(target);
    }
    return shown.size === 1 ? entries[0]?.[0] : [...shown];
  }

  /** A subschema that describes no part of a value, such as an unused definition, is compared by its JSON pointer. */
  #compareRest(): void {
    const texts = both((side) => {
      const all = new Map<string, { value: unknown; isCovered: boolean }>();
      for (const { schema, pointer } of walkSchema(this.#roots[side]))
        for (const [keyword, value] of textsOf(schema))
          all.set(`${pointer}/${keyword}`, { value, isCovered: this.#covered[side].has(schema) });
      return all;
    });
    for (const pointer of keysOf(texts)) {
      const [was, now] = both((side) => texts[side].get(pointer));
      if ((was?.isCovered === false || now?.isCovered === false) && jsonOf(was?.value) !== jsonOf(now?.value))
        this.differences.push({ is: 'text', pointer, where: [], was: was?.value, now: now?.value });
    }
  }
}
