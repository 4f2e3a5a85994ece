// Builders for message shapes. One shape gives the TypeScript type, a validator for each revision, and the conversion
// of a value to an older revision ("fitting").
import { isObject, type JsonObject } from '../common/json.ts';
import { LargeInteger } from '../common/large-integer.ts';
import type { Issue } from '../schema/issue.ts';
import { REVISIONS, type Revision, type RevisionRange, within } from './revisions.ts';

export type { Issue };

type Check = (value: unknown) => Issue | undefined;
type Fit = (value: unknown) => unknown;

interface Rules {
  check: Check;
  /** Absent when the value needs no conversion for this revision. */
  fit?: Fit | undefined;
}

export interface Shape<T = unknown, Optional extends boolean = boolean> {
  at(revision: Revision): Rules;
  readonly span: RevisionRange;
  readonly optional: boolean;
  /** Only carries the types; never set. */
  readonly types?: { value: T; optional: Optional };
}

export type Infer<S> = S extends Shape<infer T> ? T : never;
export type Fields = Record<string, Shape>;
type Required<T> = Shape<T, false>;
type RequiredKeys<F> = { [K in keyof F]: F[K] extends Required<unknown> ? K : never }[keyof F];
type Flat<T> = { [K in keyof T]: T[K] } & {};
type ObjectOf<F> = Flat<
  { [K in RequiredKeys<F>]: Infer<F[K]> } & { [K in Exclude<keyof F, RequiredKeys<F>>]?: Infer<F[K]> }
>;
export type ObjectShape<F extends Fields = Fields> = Required<ObjectOf<F>> & { readonly fields: F };

export const describeIssue = ({ path, problem }: Issue, root: string): string => `${root}${path} ${problem}`;

/** `value` with only what `revision` defines. The value itself is never changed. */
export function fitTo<T>(revision: Revision, shape: Shape, value: T): T {
  const { fit } = shape.at(revision);
  return fit ? (fit(value) as T) : value;
}

function define<T>(build: (revision: Revision) => Rules): Required<T> {
  const built: Partial<Record<Revision, Rules>> = {};
  return { at: (revision) => (built[revision] ??= build(revision)), span: {}, optional: false };
}

const expected = (what: string): Issue => ({ path: '', problem: `must be ${what}` });
const under = (key: string | number, { path, problem }: Issue): Issue => ({ path: `/${key}${path}`, problem });

const scalar = <T>(what: string, accepts: (value: unknown) => boolean): Required<T> =>
  define(() => ({ check: (value) => (accepts(value) ? undefined : expected(what)) }));

const isInteger = (value: unknown): boolean => Number.isInteger(value) || value instanceof LargeInteger;

export const anything = scalar<unknown>('present', (value) => value !== undefined);
export const string = scalar<string>('a string', (value) => typeof value === 'string');
export const boolean = scalar<boolean>('a boolean', (value) => typeof value === 'boolean');
// To a peer, a `LargeInteger` is a number like any other.
export const number = scalar<number>('a number', (n) => Number.isFinite(n) || n instanceof LargeInteger);
export const integer = scalar<number>('an integer', isInteger);
export const safeInteger = scalar<number>('an integer below 2^53', Number.isSafeInteger);
export const naturalNumber = scalar<number>('0 or a positive integer', (n) => isInteger(n) && Number(n) >= 0);
export const fraction = scalar<number>('a number from 0 to 1', (n) => typeof n === 'number' && n >= 0 && n <= 1);
export const anyObject = scalar<JsonObject>('an object', isObject);

export const literal = <const T extends readonly (string | number | null)[]>(...values: T): Required<T[number]> =>
  scalar(values.map((value) => JSON.stringify(value)).join(' or '), (value) => values.includes(value as T[number]));

/** A value of that shape that also passes a test. `what` completes "must be". */
export const where = <T>(shape: Shape<T>, what: string, accepts: (value: T) => boolean): Required<T> =>
  define((revision) => {
    const { check, fit } = shape.at(revision);
    return { check: (value) => check(value) ?? (accepts(value as T) ? undefined : expected(what)), fit };
  });

export const optional = <T>(shape: Shape<T>): Shape<T, true> => ({ at: shape.at, span: shape.span, optional: true });

/** A field or variant that only some revisions define. In the others it is not validated, and fitting removes it. */
export const during = <T>(span: RevisionRange, shape: Shape<T>): Shape<T, true> => ({
  at: shape.at,
  span,
  optional: shape.optional,
});
export const since = <T>(revision: Revision, shape: Shape<T>): Shape<T, true> => during({ since: revision }, shape);

/** A shape that `revision` widened. Fitting drops a value that the older shape cannot carry. */
export const widened = <T>(revision: Revision, before: Shape, after: Shape<T>): Required<T> =>
  define((current) => {
    if (within(current, { since: revision })) return after.at(current);
    const { check, fit = (value) => value } = before.at(current);
    return { check, fit: (value) => (check(value) ? undefined : fit(value)) };
  });

/** A shape that got a new form in `revision`. Fitting to an older one first rewrites the value in the old form. */
export const reworded = <T>(revision: Revision, shape: Shape<T>, oldForm: (value: T) => unknown): Required<T> =>
  define((current) => {
    const rules = shape.at(current);
    if (within(current, { since: revision })) return rules;
    return { check: rules.check, fit: (value) => fitTo(current, shape, oldForm(value as T)) };
  });

/** A field that may be absent in some revisions and must be present in the others. */
export const optionalDuring = <T>(span: RevisionRange, shape: Shape<T>): Shape<T, true> => ({
  at(revision) {
    const { check, fit } = shape.at(revision);
    return { check: (value) => (value === undefined && within(revision, span) ? undefined : check(value)), fit };
  },
  span: shape.span,
  optional: false,
});

export const array = <T>(item: Shape<T>, maxItems = Number.POSITIVE_INFINITY): Required<T[]> =>
  define((revision) => {
    const { check, fit } = item.at(revision);
    return {
      check(value) {
        if (!Array.isArray(value)) return expected('an array');
        if (value.length > maxItems) return expected(`at most ${maxItems} items`);
        for (let index = 0; index < value.length; index++) {
          const issue = check(value[index]);
          if (issue) return under(index, issue);
        }
        return undefined;
      },
      fit: fit && ((value) => (value as unknown[]).map(fit)),
    };
  });

export const record = <T>(entry: Shape<T>): Required<Record<string, T>> =>
  define((revision) => {
    const { check, fit } = entry.at(revision);
    return {
      check(value) {
        if (!isObject(value)) return expected('an object');
        for (const key in value) {
          const issue = check(value[key]);
          if (issue) return under(key, issue);
        }
        return undefined;
      },
      fit:
        fit &&
        ((value) => Object.fromEntries(Object.entries(value as JsonObject).map(([key, item]) => [key, fit(item)]))),
    };
  });

const drop: Fit = () => undefined;

/** Objects are open, as in the specification: keys that are not named here pass and are kept. */
export function object<F extends Fields>(fields: F): ObjectShape<F> {
  const shape = define<ObjectOf<F>>((revision) => {
    const checks: { key: string; optional: boolean; check: Check }[] = [];
    const fits: { key: string; fit: Fit }[] = [];
    for (const [key, field] of Object.entries(fields)) {
      const rules = within(revision, field.span) ? field.at(revision) : undefined;
      if (rules) checks.push({ key, optional: field.optional, check: rules.check });
      const fit = rules ? rules.fit : drop;
      if (fit) fits.push({ key, fit });
    }
    const check: Check = (value) => {
      if (!isObject(value)) return expected('an object');
      for (const field of checks) {
        const item = value[field.key];
        if (item === undefined && field.optional) continue;
        const issue = field.check(item);
        if (issue) return under(field.key, item === undefined ? { path: '', problem: 'is required' } : issue);
      }
      return undefined;
    };
    const fit: Fit = (value) => {
      let fitted = value as JsonObject;
      for (const field of fits) {
        const item = fitted[field.key];
        const replacement = item === undefined ? item : field.fit(item);
        if (replacement !== item) fitted = { ...fitted, [field.key]: replacement };
      }
      return fitted;
    };
    return { check, fit: fits.length > 0 ? fit : undefined };
  });
  return { ...shape, fields };
}

/** A value that has every one of the shapes. */
export const all = (...parts: Shape[]): Required<unknown> =>
  define((revision) => ({
    check: (value) =>
      parts.reduce<Issue | undefined>((issue, part) => issue ?? part.at(revision).check(value), undefined),
  }));

const matchesSomeRevision = (shape: Shape, value: unknown): boolean =>
  REVISIONS.some((revision) => !shape.at(revision).check(value));

export const either = <V extends Shape[]>(...variants: V): Required<Infer<V[number]>> =>
  define((revision) => {
    const present = variants.filter((variant) => within(revision, variant.span));
    const checks = present.map((variant) => variant.at(revision).check);
    const fit: Fit = (value) => {
      const variant = present.find((candidate) => matchesSomeRevision(candidate, value));
      return variant ? fitTo(revision, variant, value) : value;
    };
    return {
      check(value) {
        // The variant that got furthest is most likely the one that was meant.
        let closest: Issue | undefined;
        for (const check of checks) {
          const issue = check(value);
          if (!issue) return undefined;
          if (!closest || issue.path.length > closest.path.length) closest = issue;
          else if (issue.path === closest.path && !closest.problem.split(', or ').includes(issue.problem))
            closest = { path: issue.path, problem: `${closest.problem}, or ${issue.problem}` };
        }
        return closest;
      },
      fit: present.some((variant) => variant.at(revision).fit) ? fit : undefined,
    };
  });

type Tagged<Key extends string, V> = { [Tag in keyof V]: Flat<Record<Key, Tag> & Infer<V[Tag]>> }[keyof V];

/** A discriminated union. `substitute` converts a variant that a revision lacks. */
export const tagged = <Key extends string, V extends Fields>(
  key: Key,
  variants: V,
  substitute?: (value: Tagged<Key, V>) => Tagged<Key, V>,
): Required<Tagged<Key, V>> =>
  define((revision) => {
    const present = new Map<unknown, Rules>();
    for (const [tag, variant] of Object.entries(variants)) {
      if (within(revision, variant.span)) present.set(tag, variant.at(revision));
    }
    const unknownTag = under(key, expected(`one of ${[...present.keys()].join(', ')}`));
    const fit: Fit = (value) => {
      const carried =
        present.has((value as JsonObject)[key]) || !substitute ? value : substitute(value as Tagged<Key, V>);
      return present.get((carried as JsonObject)[key])?.fit?.(carried) ?? carried;
    };
    const complete = present.size === Object.keys(variants).length && ![...present.values()].some((rules) => rules.fit);
    return {
      check(value) {
        if (!isObject(value)) return expected('an object');
        const rules = present.get(value[key]);
        return rules ? rules.check(value) : unknownTag;
      },
      fit: complete ? undefined : fit,
    };
  });
