// Walks a JSON value and decides which parts are secrets. A `Masks` supplies their replacements.
import { isObject, type JsonObject } from '../common/json.ts';
import type { Detector } from './detector.ts';
import { isWriteOnly, type NameKind } from './names.ts';
import { isSecretUnder, SHORTEST_ECHO } from './values.ts';

/** The context of the current position in the walk. */
export interface Place {
  depth: number;
  /** The fields that a schema marks as write-only. */
  hidden?: ReadonlySet<string> | undefined;
  /** The enclosing field whose name makes everything here a possible secret. With `always`, any value is one. */
  holder?: { name: string; kind: NameKind | 'always' } | undefined;
  /** Inside a schema: the holder that the schema describes, or `null` if it describes something else. */
  described?: Place['holder'] | null;
}

export interface Masks {
  /** For a string or a number that is a secret as a whole. */
  secret(name: string, value: unknown, place: Place): unknown;
  /** For any other string, number, boolean or null. */
  other(value: unknown, key: string, place: Place): unknown;
  key(key: string): string;
  /** The digits of a value that is a number. */
  digitsOf(value: unknown): string | undefined;
  /** The write-only fields inside this member, if it has its own. */
  hiddenIn?(key: string, item: unknown): ReadonlySet<string> | undefined;
}

const SCHEMA_DATA = ['default', 'const', 'examples', 'enum'];

/** The same object if nothing in it changes. */
export function mapMembers(object: JsonObject, change: (key: string, item: unknown) => [string, unknown]): JsonObject {
  const members = Object.keys(object).map((key) => change(key, object[key]));
  const isSame = members.every(([key, item]) => Object.hasOwn(object, key) && object[key] === item);
  return isSame ? object : Object.fromEntries(members);
}

export class SecretWalk {
  readonly #detector: Detector;
  readonly #masks: Masks;

  constructor(detector: Detector, masks: Masks) {
    this.#detector = detector;
    this.#masks = masks;
  }

  /** One member of `parent`, with its key and its value masked. */
  member(parent: JsonObject, key: string, item: unknown, outer: Place): [string, unknown] {
    const place: Place = { ...outer, depth: outer.depth + 1 };
    place.hidden = this.#masks.hiddenIn?.(key, item) ?? outer.hidden;
    const safeKey = this.#masks.key(key);
    if (key === 'progressToken' && typeof item !== 'object') return [key, item];

    const holder = this.#holderOf(parent, key, outer);
    const isSchema = /^(input|output|requested)Schema$/.test(key) || (key === 'properties' && parent.type === 'object');
    if (isSchema && isObject(item)) place.described ??= null;
    const isData = SCHEMA_DATA.includes(key);
    // A schema or an input request that is named for a secret describes it, and does not hold it.
    if (isObject(item) && !isData && (outer.described !== undefined || typeof item.method === 'string')) {
      const isHidden = isWriteOnly(item);
      if (outer.described !== undefined && (isHidden || holder))
        place.described = isHidden ? { name: key, kind: 'always' } : holder;
    } else if (outer.holder?.kind === 'always') place.holder = holder ? { ...holder, kind: 'always' } : outer.holder;
    else if (holder && !(holder.kind === 'weak' && outer.holder)) place.holder = holder;
    else if (outer.described && isData) place.holder = outer.described;
    // In `credentials: { user, type, value }`, only the last is the secret.
    else if (outer.holder && this.#detector.kindOf(key) === 'descriptive') place.holder = undefined;
    return [safeKey, this.value(item, key, place)];
  }

  /** The same value if it holds no secret. */
  value(item: unknown, key: string, place: Place): unknown {
    if (Array.isArray(item)) {
      const items = item.map((each, index) => this.value(each, key, this.#placeAfter(item[index - 1], each, place)));
      return items.some((each, index) => each !== item[index]) ? items : item;
    }
    if (isObject(item)) return mapMembers(item, (name, part) => this.member(item, name, part, place));
    const { holder } = place;
    return holder && this.#isSecret(holder, item)
      ? this.#masks.secret(holder.name, item, place)
      : this.#masks.other(item, key, place);
  }

  /** As in `['--api-key', '…']`. */
  #placeAfter(previous: unknown, item: unknown, place: Place): Place {
    const isFlagValue =
      typeof previous === 'string' && typeof item === 'string' && /^--[\w-]+$/.test(previous) && item[0] !== '-';
    const holder = isFlagValue && !place.holder && this.#holderOf({}, previous, place);
    return holder ? { ...place, holder } : place;
  }

  #holderOf(parent: JsonObject, key: string, { hidden }: Place): Place['holder'] {
    if (hidden?.has(key)) return { name: key, kind: 'always' };
    // As in `{ name: 'API_KEY', value: '…' }`.
    const label = key === 'value' ? (parent.name ?? parent.key) : undefined;
    const name = typeof label === 'string' ? label : key;
    if (this.#detector.isAdded(name) || this.#detector.isAdded(key)) return { name, kind: 'always' };
    const kind = this.#detector.kindOf(name);
    return kind === undefined || kind === 'descriptive' ? undefined : { name, kind };
  }

  #isSecret({ name, kind }: NonNullable<Place['holder']>, item: unknown): boolean {
    const digits = this.#masks.digitsOf(item);
    if (digits === undefined && typeof item !== 'string') return false;
    if (kind === 'always') return true;
    if (digits === undefined) return isSecretUnder(kind, item as string);
    // A small number is a count, and so is any number of tests that `pass`.
    return digits.length >= SHORTEST_ECHO && isSecretUnder(/^(pass|secrets)$/.test(name) ? 'ambiguous' : kind, digits);
  }
}
