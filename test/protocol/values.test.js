import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LargeInteger } from '../../src/common/large-integer.ts';
import { fromText, propertiesFromText } from '../../src/schema/from-text.ts';
import { defaultsFiller } from '../../src/schema/transform.ts';

describe('text becomes the type that the schema wants', () => {
  const read = (schema, text) => fromText(schema, schema, text);

  test.each([
    [{ type: 'integer' }, '12', 12],
    [{ type: 'integer' }, '', ''],
    [{ type: 'integer' }, '0x10', '0x10'],
    [{ type: 'integer' }, '9007199254740993', LargeInteger.of('9007199254740993')],
    [{ type: 'number' }, '1e999', LargeInteger.of('1e999')],
    [{ type: 'number' }, 'true', 'true'],
    [{ type: 'boolean' }, 'false', false],
    [{ type: 'boolean' }, 'no', 'no'],
    [{ type: ['number', 'null'] }, 'null', null],
    [{ type: ['number', 'string'] }, '007', '007'],
    [{ enum: ['1', 2] }, '1', '1'],
    [{ enum: ['1', 2] }, '2', 2],
    [{ anyOf: [{ type: 'string', const: 'all' }, { type: 'integer' }] }, '5', 5],
    [{ type: 'array' }, '[1]', [1]],
    [{ type: 'object' }, '[1]', '[1]'],
    [{ $ref: '#/$defs/a b', $defs: { 'a b': { type: 'string' } } }, '1', '1'],
    [{ $ref: '#/$defs/a%20b', $defs: { 'a b': { type: 'string' } } }, '1', '1'],
    [{ $ref: '#/$defs/100%', type: 'integer' }, '1', 1],
    [{ anyOf: [{ $ref: '#' }, { type: 'integer' }] }, '1', 1],
    [{}, '1', 1],
    [{}, 'word', 'word'],
  ])('%j reads %j as %j', (schema, text, value) => {
    expect(read(schema, text)).toEqual(value);
  });

  test('a string stays as it was typed', () => {
    fc.assert(fc.property(fc.oneof(fc.string(), fc.json()), (text) => read({ type: 'string' }, text) === text));
  });

  test('a number reads back from its own text', () => {
    const numbers = fc.double({ min: -1e15, max: 1e15, noNaN: true });
    fc.assert(fc.property(numbers, (value) => read({ type: 'number' }, String(value)) === value));
  });

  test('properties are found behind allOf, and inherited names are not properties', () => {
    const schema = { allOf: [{ properties: { n: { type: 'integer' } } }], additionalProperties: { type: 'string' } };
    expect(propertiesFromText(schema, { n: '1', constructor: '2' })).toEqual({ n: 1, constructor: '2' });
  });
});

describe('defaults', () => {
  const sized = { type: 'object', properties: { size: { default: 1 } } };
  const kind = (name, size) => ({ properties: { kind: { const: name }, size: { default: size } } });
  const list = {
    type: 'object',
    properties: { size: { default: 1 }, next: { anyOf: [{ type: 'null' }, { $ref: '#' }] } },
  };

  test.each([
    ['an absent property', sized, {}, { size: 1 }],
    ['falsy values', { properties: { a: { default: null }, b: { default: false } } }, {}, { a: null, b: false }],
    ['no absent parent', { properties: { box: sized } }, {}, {}],
    ['a parent with a default', { properties: { box: { ...sized, default: {} } } }, {}, { box: { size: 1 } }],
    ['items', { prefixItems: [{}], items: sized }, [{}, {}], [{}, { size: 1 }]],
    ['a record', { additionalProperties: sized }, { a: {} }, { a: { size: 1 } }],
    ['$ref and allOf', { allOf: [{ $ref: '#/$defs/a' }], $defs: { a: sized } }, {}, { size: 1 }],
    ['only the branch that matches', { oneOf: [kind('a', 1), kind('b', 2)] }, { kind: 'b' }, { kind: 'b', size: 2 }],
    ['a branch that refers to the root', list, { next: { next: null } }, { size: 1, next: { size: 1, next: null } }],
    [
      'such a branch in draft-07',
      { $schema: 'http://json-schema.org/draft-07/schema#', ...list },
      { next: {} },
      { size: 1, next: { size: 1 } },
    ],
    [
      'such a branch under an $id',
      { $id: 'https://example.com/list', ...list },
      { next: {} },
      { size: 1, next: { size: 1 } },
    ],
    [
      'a branch that refers to another property',
      { properties: { a: sized, '50% b': { anyOf: [{ $ref: '#/properties/a' }] } } },
      { '50% b': {} },
      { '50% b': { size: 1 } },
    ],
  ])('reach %s', (_, schema, value, filled) => {
    expect(defaultsFiller(schema)(value)).toEqual(filled);
  });

  test('never replace a given value', () => {
    const fill = defaultsFiller(sized);
    fc.assert(fc.property(fc.jsonValue(), (size) => Object.is(fill({ size }).size, size)));
  });

  test('are not shared between calls', () => {
    const fill = defaultsFiller({ properties: { tags: { default: [] } } });
    fill({}).tags.push('mine');
    expect(fill({})).toEqual({ tags: [] });
  });

  test('leave prototypes alone', () => {
    const fill = defaultsFiller(JSON.parse('{"properties":{"__proto__":{"default":{"admin":true}}}}'));
    for (const value of [{}, JSON.parse('{"__proto__":{"admin":true}}')]) expect(fill(value).admin).toBeUndefined();
  });

  test('cost nothing when the schema has none', () => {
    expect(defaultsFiller({ properties: { default: { type: 'string' } } })).toBeUndefined();
  });
});
