// Which keywords of JSON Schema restrict values, and what each must hold.
import { isObject } from '../../common/json.ts';
import { isNumeric, LargeInteger } from '../../common/large-integer.ts';

export const KINDS = ['array', 'boolean', 'fraction', 'integer', 'null', 'object', 'string'] as const;

/** The JSON types, with numbers divided so that no two kinds overlap. */
export type Kind = (typeof KINDS)[number];

export const kindsOfType = (type: unknown): Kind[] =>
  type === 'number' ? ['fraction', 'integer'] : KINDS.filter((kind) => kind === type && kind !== 'fraction');

export function kindOf(value: unknown): Kind {
  if (value instanceof LargeInteger) return 'integer';
  if (typeof value === 'number') return Number.isInteger(value) ? 'integer' : 'fraction';
  return value === null ? 'null' : Array.isArray(value) ? 'array' : (typeof value as Kind);
}

/** A bound limits a number, or the size of one of the other types. */
export type Measured = 'number' | 'string' | 'array' | 'object';

/** 1 for a lower bound, and -1 for an upper one. */
export type Sign = 1 | -1;

export const BOUNDS: Readonly<Record<string, [Measured, Sign]>> = {
  minimum: ['number', 1],
  exclusiveMinimum: ['number', 1],
  maximum: ['number', -1],
  exclusiveMaximum: ['number', -1],
  minLength: ['string', 1],
  maxLength: ['string', -1],
  minItems: ['array', 1],
  maxItems: ['array', -1],
  minProperties: ['object', 1],
  maxProperties: ['object', -1],
};

type Test = (value: unknown) => boolean;

const isSchema: Test = (value) => isObject(value) || typeof value === 'boolean';
const isText: Test = (value) => typeof value === 'string';
const isType: Test = (value) => kindsOfType(value).length > 0;
const listOf = (test: Test) => (value: unknown) => Array.isArray(value) && value.every(test);
const mapOf = (test: Test) => (value: unknown) => isObject(value) && Object.values(value).every(test);
const either = (a: Test, b: Test) => (value: unknown) => a(value) || b(value);
const each = (test: Test, ...keywords: string[]) => keywords.map((keyword): [string, Test] => [keyword, test]);

/** Each keyword that restricts values, with a test of whether it is well formed. */
export const ASSERTIONS: ReadonlyMap<string, Test> = new Map([
  ...each(isNumeric, ...Object.keys(BOUNDS), 'multipleOf', 'minContains', 'maxContains'),
  ...each(isText, 'pattern', 'format', '$ref', '$dynamicRef', '$recursiveRef'),
  ...each((value) => typeof value === 'boolean', 'uniqueItems', 'nullable'),
  ...each(isSchema, 'additionalProperties', 'unevaluatedProperties', 'propertyNames', 'not', 'if', 'then', 'else'),
  ...each(isSchema, 'additionalItems', 'unevaluatedItems', 'contains'),
  ...each(listOf(isSchema), 'allOf', 'anyOf', 'oneOf', 'prefixItems'),
  ...each(mapOf(isSchema), 'properties', 'patternProperties', 'dependentSchemas'),
  ['type', either(isType, listOf(isType))],
  ['const', () => true],
  ['enum', Array.isArray],
  ['required', listOf(isText)],
  ['items', either(isSchema, listOf(isSchema))],
  ['dependentRequired', mapOf(listOf(isText))],
  ['dependencies', mapOf(either(isSchema, listOf(isText)))],
]);

/** Keywords that say which values are allowed, or where a schema is. All others are for the model or the host to read. */
export const STRUCTURAL: ReadonlySet<string> = new Set([
  ...ASSERTIONS.keys(),
  ...['$schema', '$id', '$anchor', '$dynamicAnchor', '$recursiveAnchor', '$defs', 'definitions'],
]);
