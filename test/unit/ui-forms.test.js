// The logic of the page's forms that needs no browser.
import { expect, test } from 'vitest';
import { issuesOf } from '../../src/features/ui/use/issues.ts';
import { maskResult, maskStrings, unmask, unmaskFor } from '../../src/features/ui/use/masking.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { initialValue, modelOf, suitability } from '../../ui/form/model.ts';

const SECRET = 'c2VjcmV0LTEyMzQ1Njc4';
const redactor = new Redactor();
redactor.addCredential('token', SECRET);

test.each([
  [{ type: ['string', 'null'] }, 'string', true],
  [{ anyOf: [{ $ref: '#/$defs/size' }, { type: 'null' }] }, 'choice', true],
  [{ anyOf: [{ enum: ['auto'] }, { type: 'integer' }] }, 'union', false],
  [{ allOf: [{ properties: { a: {} } }, { properties: { b: {} } }] }, 'object', false],
  [{ properties: { a: {}, b: {} }, oneOf: [{ required: ['a'] }, { required: ['b'] }] }, 'object', false],
  [{ type: 'boolean' }, 'choice', false],
  [{ $ref: '#/$defs/absent' }, 'json', false],
  [true, 'json', false],
])('%j gets the editor for a %s', (schema, kind, isNullable) => {
  expect(modelOf({ $defs: { size: { enum: ['s', 'm'] } } }, schema)).toMatchObject({ kind, isNullable });
});

test('a form starts with only what is required, even if its schema requires itself', () => {
  const properties = { kind: { const: 'a' }, limit: { default: 5 }, self: { $ref: '#' } };
  const start = (required, withDefaults) => {
    const root = { properties, required };
    return initialValue(root, root, withDefaults);
  };
  expect(start(['kind'])).toEqual({ kind: 'a' });
  expect(start([], true)).toEqual({ limit: 5 });
  expect(start(['self'])).toEqual({ self: { self: { self: {} } } });
});

test("a union's alternative is told by its tag", () => {
  const variant = (tag) => ({ properties: { kind: { const: tag }, size: {} } });
  const value = { kind: 'b', size: 1 };
  expect(suitability({}, variant('b'), value)).toBeGreaterThan(suitability({}, variant('a'), value));
});

test('each property reports its own issue', () => {
  const schema = { properties: { 'a/b': { type: 'integer' }, c: { items: { type: 'string' } } }, required: ['d'] };
  expect(issuesOf(schema, { 'a/b': 'x', c: [1] }).map(({ path }) => path)).toEqual(
    expect.arrayContaining(['/a~1b', '/c/0']),
  );
});

test('masking a result leaves its binary data whole', () => {
  const image = { type: 'image', mimeType: 'image/png', data: SECRET };
  const result = { content: [image, { type: 'text', text: SECRET }], structuredContent: { uri: 'a', blob: SECRET } };
  expect(maskResult(result, redactor)).toEqual({
    content: [image, { type: 'text', text: '[token]' }],
    structuredContent: { uri: 'a', blob: '[token]' },
  });
});

test('a mask is never sent as a value', () => {
  const schema = { properties: { key: { default: SECRET } } };
  expect(unmaskFor(schema, { key: maskStrings(schema, redactor).properties.key.default }, redactor)).toEqual({
    key: SECRET,
  });
  const [masked, real] = [{ pins: ['[pin]', '[pin]'] }, { pins: ['first', 'second'] }];
  expect(unmask({ pins: ['new', '[pin]'] }, masked, real)).toEqual({ pins: ['new', 'second'] });
  expect(() => unmask({ pins: ['[pin]'] }, masked, real)).toThrow(/more than one secret/);
});
