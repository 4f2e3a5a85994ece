// Input that is nearly right, which gets much further into a parser than noise does.
import fc from 'fast-check';

export { runs } from '../support/runs.js';

const AWKWARD = ['', '__proto__', 'constructor', '\0', '\ud800', '%', '../..', 'x'.repeat(600), -1, 2 ** 53, 1e308];

/** `String` throws on it. */
export const UNPRINTABLE = { toString: 0 };

export const anyValue = fc.oneof(fc.constantFrom(...AWKWARD, UNPRINTABLE), fc.jsonValue({ maxDepth: 2 }));

/** The text with a stretch of it replaced. */
export const edited = (text, insertion = fc.string({ maxLength: 6 })) =>
  fc
    .tuple(fc.nat(text.length), fc.nat(4), insertion)
    .map(([at, removed, inserted]) => text.slice(0, at) + inserted + text.slice(at + removed))
    .filter((result) => result !== text);

const pathsIn = (value) =>
  typeof value === 'object' && value !== null
    ? Object.entries(value).flatMap(([key, member]) => [[key], ...pathsIn(member).map((path) => [key, ...path])])
    : [];

function replaced(value, path, member) {
  const copy = structuredClone(value);
  path.slice(0, -1).reduce((parent, key) => parent[key], copy)[path.at(-1)] = member;
  return copy;
}

/** The JSON value with one member, at any depth, replaced or removed. */
export const mutated = (value) =>
  fc
    .tuple(fc.constantFrom(...pathsIn(value)), fc.option(anyValue, { nil: undefined }))
    .map(([path, member]) => replaced(value, path, member));

/** Copies of the JSON value, with `member` in each place in turn. */
export const everywhere = (value, member) => pathsIn(value).map((path) => replaced(value, path, member));

export const oneMutated = (values) => fc.oneof(...values.map(mutated));
