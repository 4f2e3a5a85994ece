// Compares a value with what a test expects of it.
import { isObject, type JsonObject, own, valueAt } from '../../../common/json.ts';
import { nearest } from '../../../common/suggest.ts';
import { escapeRegExp, quote, textOf } from '../../../common/text.ts';
import type { Path } from '../file/description.ts';
import { fill, fillText, isReference, keysOf, type LookUp } from '../file/variables.ts';
import { isEqual, isMatcherKey, MATCHERS, type Matching, typeOf } from './matchers.ts';

export interface Mismatch {
  /** Where it is in the value. */
  path: Path;
  /** The part of the pattern that is not met, as it is written. */
  expected: unknown;
  /** `undefined` if it is missing. */
  actual: unknown;
  /** Why, if the two sides do not show it. */
  reason?: string | undefined;
  /** The value is missing or of another type, so `$not` does not make it a match. */
  isIncomparable?: boolean | undefined;
  /** The keys that the value around a missing one does have. */
  siblings?: string[] | undefined;
}

/** Only these can hold for a missing value. */
const SEE_MISSING = ['$absent', '$anyOf', '$allOf'];

export const literalPattern = (value: unknown): string => escapeRegExp(textOf(value));

/** Null goes with any type, so that `$not: null` and a nullable field work. */
const areOfOtherTypes = (a: unknown, b: unknown): boolean => a !== null && b !== null && typeOf(a) !== typeOf(b);

/** The field that an absent key was probably meant to name, other than those that `pattern` names too. */
function lookalikeOf(
  name: string,
  actual: JsonObject,
  pattern: JsonObject,
): [keys: string[], reason: string] | undefined {
  const keys = keysOf(name);
  if (keys.length > 1 && valueAt(actual, keys) !== undefined)
    return [keys, `it is there, and ${quote(name)} is one key, not a path. Nest the keys`];
  const others = Object.keys(actual).filter((key) => !Object.hasOwn(pattern, key[0] === '$' ? `$${key}` : key));
  // Any two short keys are within two edits of each other.
  const near = nearest(name, others, Math.min(2, name.length / 2.5));
  if (near === undefined) return undefined;
  return [[near], `it is there, and ${quote(name)} looks like a typo for it. If it is not, expect both keys`];
}

/** Every way in which `value` does not meet `pattern`. An object may have more keys, but a list no more items. */
export function mismatchesOf(pattern: unknown, value: unknown, lookUp: LookUp, at: Path = []): Mismatch[] {
  const found: Mismatch[] = [];

  function applyMatcher(name: string, operand: unknown, actual: unknown, path: Path): void {
    const expected = { [name]: operand };
    const { types, holds } = MATCHERS[name] as (typeof MATCHERS)[string];
    if (actual === undefined ? !SEE_MISSING.includes(name) : types && !types.includes(typeOf(actual))) {
      const reason = types && `${name} needs the type ${types.join(' or ')}`;
      found.push({ path, expected, actual, reason, isIncomparable: true });
      return;
    }
    const matching: Matching = {
      meets: (inner, item) => mismatchesOf(inner, item, lookUp).length === 0,
      require(inner, item, key) {
        compare(inner, item, key === undefined ? path : [...path, key]);
        return true;
      },
      differs(inner, item) {
        const mismatches = mismatchesOf(inner, item, lookUp, path);
        const incomparable = mismatches.find(({ isIncomparable }) => isIncomparable);
        if (incomparable) {
          const {
            expected,
            actual,
            reason = `$not cannot compare it, as its type is ${typeOf(actual)}`,
          } = incomparable;
          found.push({ ...incomparable, expected: { $not: expected }, reason });
        }
        return mismatches.length > 0;
      },
      fill: (inner) => fill(inner, lookUp),
      fillPattern(source) {
        const filled = fillText(source, lookUp, literalPattern);
        return isReference(source) ? literalPattern(filled) : String(filled);
      },
    };
    const verdict = holds(actual as never, operand as never, matching);
    if (verdict === true) return;
    // A length is a real difference. Any other reason, such as a pattern that ran out of time, leaves the answer open.
    const isOpen = verdict !== false && !/^\$(length|unordered|schema)$/.test(name);
    const choices = name === '$anyOf' ? (operand as unknown[]) : name === '$exact' ? [operand] : [];
    const isOtherType =
      choices.length > 0 && choices.every((each) => !isObject(each) && areOfOtherTypes(fill(each, lookUp), actual));
    const isIncomparable = actual === undefined || isOpen || isOtherType;
    found.push({ path, expected, actual, reason: verdict || undefined, isIncomparable });
  }

  function compare(expected: unknown, actual: unknown, path: Path): void {
    const differ = (reason?: string): void => {
      const isIncomparable =
        actual === undefined || areOfOtherTypes(isReference(expected) ? fill(expected, lookUp) : expected, actual);
      found.push({ path, expected, actual, reason, isIncomparable });
    };
    if (Array.isArray(expected)) {
      if (!Array.isArray(actual)) differ();
      else if (actual.length !== expected.length) differ(`its length is ${actual.length}, not ${expected.length}`);
      else for (const [index, item] of expected.entries()) compare(item, actual[index], [...path, index]);
      return;
    }
    const keys = isObject(expected) ? Object.keys(expected) : [];
    // As a partial match, `{}` would accept every object.
    if (!isObject(expected) || keys.length === 0) {
      if (!isEqual(fill(expected, lookUp), actual)) differ();
      return;
    }
    if (!isObject(actual) && !keys.every(isMatcherKey)) {
      differ();
      return;
    }
    for (const key of keys) {
      if (isMatcherKey(key)) applyMatcher(key, expected[key], actual, path);
      else if (isObject(actual)) {
        const name = key[0] === '$' ? key.slice(1) : key;
        const [item, first] = [own(actual, name), found.length];
        compare(expected[key], item, [...path, name]);
        if (item !== undefined) continue;
        for (const each of found.slice(first)) each.siblings = Object.keys(actual);
        const [inner, reason] = (found.length === first && lookalikeOf(name, actual, expected)) || [];
        if (inner)
          found.push({
            path: [...path, ...inner],
            expected: expected[key],
            actual: valueAt(actual, inner),
            reason,
            isIncomparable: true,
          });
      }
    }
  }

  compare(pattern, value, at);
  return found;
}
