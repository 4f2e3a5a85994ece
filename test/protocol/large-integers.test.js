import fc from 'fast-check';
import { parse as parseLossless } from 'lossless-json';
import { describe, expect, test } from 'vitest';
import { exactJson, parseExact, stringify } from '../../src/common/json.ts';
import { asNumberIfSame, findLargeInteger, LargeInteger } from '../../src/common/large-integer.ts';
import { parseFrame } from '../../src/protocol/jsonrpc.ts';
import { compileExactValidator } from '../../src/schema/exact-validator.ts';
import { compileValidator } from '../../src/schema/validator.ts';

const SEEDED = { seed: 53, numRuns: 300 };
const integers = fc.oneof(
  fc.bigInt(),
  fc.tuple(fc.constantFrom(2n ** 53n, -(2n ** 53n), 2n ** 64n, 10n ** 21n), fc.bigInt(-5n, 5n)).map(([a, b]) => a + b),
);
const key = fc.oneof(fc.string(), fc.constantFrom('__proto__', 'toJSON', 'text', 'isLosslessNumber', '0'));

/** JSON texts, written without the code under test. */
const { json: texts } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    integers.map(String),
    integers.map((integer) => JSON.stringify(`a":${integer},"${integer}n`)),
    fc.jsonValue({ maxDepth: 0 }).map((value) => JSON.stringify(value)),
    fc.array(tie('json')).map((items) => `[${items}]`),
    fc
      .dictionary(key, tie('json'))
      .map((members) => `{${Object.entries(members).map(([name, text]) => `${JSON.stringify(name)}:${text}`)}}`),
  ),
}));

describe('reading and writing', () => {
  test('any JSON text comes back the same, in any layout', () => {
    fc.assert(
      fc.property(texts, (text) => {
        expect(exactJson(parseExact(text))).toBe(text);
        expect(exactJson(parseExact(exactJson(parseExact(text), 2)))).toBe(text);
        const { params } = parseFrame(Buffer.from(`{"jsonrpc":"2.0","method":"m","params":{"a":${text}}}`));
        expect(parseLossless(stringify(params.a))).toEqual(parseLossless(text));
      }),
      SEEDED,
    );
  });

  test('every number that JavaScript writes is read as that number', () => {
    fc.assert(
      fc.property(fc.oneof(fc.double({ min: 1e15, max: 1e22, noNaN: true }), fc.jsonValue()), (value) => {
        const text = JSON.stringify([value, 1e21]);
        expect(parseExact(text)).toStrictEqual(JSON.parse(text));
      }),
      SEEDED,
    );
  });

  test.each([
    '1e21',
    '0.1',
    '1.0',
    '9007199254740992',
    '6.02214076E+23',
    '9007199254740993.5',
    '1152921504606846976.000',
  ])('%s stays a number', (text) => expect(parseExact(text)).toBe(Number(text)));

  test.each([
    ['-9007199254740993', '-9007199254740993'],
    ['9007199254740993.0', '9007199254740993'],
    ['9.007199254740993e15', '9007199254740993'],
    ['18446744073709551616', '18446744073709551616'],
    ['1e999', '1e999'],
  ])('%s is the large integer %s', (text, digits) => expect(parseExact(text)).toBe(LargeInteger.of(digits)));

  test.each([
    ['{"a":9007199254740993,"a":9007199254740992}', '{"a":9007199254740992}'],
    ['{"a":9007199254740992,"a":9007199254740993}', '{"a":9007199254740993}'],
    ['{"a":{"b":[9007199254740993]},"a":null,"c":1e21}', '{"a":null,"c":1e+21}'],
  ])('of a repeated key, the last counts: %s', (text, last) => expect(exactJson(parseExact(text))).toBe(last));

  test('a bigint is sent as an integer, and a long string beside one is whole', () => {
    const text = stringify({ id: 2n ** 64n, at: new Date(0), gone: undefined, text: '"\n'.repeat(1e6) });
    expect(text.slice(0, 58)).toBe('{"id":18446744073709551616,"at":"1970-01-01T00:00:00.000Z"');
    expect(stringify(parseExact(text)) === text).toBe(true);
  });

  test('only an integer that prints as the same value becomes a number', () => {
    expect(asNumberIfSame(parseExact('-1200000000000000000000000'))).toBe(-1.2e24);
    for (const text of ['1000000000000000000001', '18446744073709551616', '1e999'])
      expect(asNumberIfSame(parseExact(text))).toBe(LargeInteger.of(text));
    expect(findLargeInteger(parseExact('{"a":[1,{"b":9007199254740993}]}'))).toBe('/a/1/b');
  });
});

describe('validation', () => {
  const problem = (schema, value) => compileExactValidator(parseExact(schema))(parseExact(value))?.problem;

  test('numeric keywords agree with bigint arithmetic', () => {
    const near = fc.bigInt(-3n, 3n).map((offset) => 2n ** 53n + offset);
    const rules = {
      minimum: (a, b) => a >= b,
      maximum: (a, b) => a <= b,
      exclusiveMinimum: (a, b) => a > b,
      exclusiveMaximum: (a, b) => a < b,
      multipleOf: (a, b) => a % b === 0n,
      const: (a, b) => a === b,
    };
    fc.assert(
      fc.property(fc.constantFrom(...Object.keys(rules)), near, near, (keyword, value, limit) => {
        const schema = `{"properties":{"a":{"$ref":"#/$defs/id"}},"$defs":{"id":{"type":"integer","${keyword}":${limit}}}}`;
        expect(problem(schema, `{"a":${value}}`) === undefined).toBe(rules[keyword](value, limit));
      }),
      { seed: 53, numRuns: 60 },
    );
  });

  test.each([
    ['{"enum":[9007199254740993]}', '9007199254740993', undefined],
    ['{"enum":[9007199254740993]}', '9007199254740992', 'must be one of [9007199254740993]'],
    ['{"maximum":9223372036854775807}', '9223372036854775808', 'must be <= 9223372036854775807'],
    ['{"maximum":9223372036854775807,"multipleOf":0.01}', '1234567.89', undefined],
    ['{"multipleOf":3}', '9007199254740993', undefined],
    ['{"uniqueItems":true}', '[{"a":9007199254740992},{"a":9007199254740993}]', undefined],
    ['{"uniqueItems":true}', '[1e21,1000000000000000000000]', 'must NOT have duplicate items'],
    ['{"propertyNames":{"enum":["a"]}}', '{"a":9007199254740993}', undefined],
    ['{"type":"string"}', '9007199254740993', 'must be string'],
    ['{"type":"object"}', '9007199254740993', 'must be object'],
  ])('%s on %s', (schema, value, expected) => expect(problem(schema, value)).toBe(expected));

  test('a value for code is refused, whatever the schema', () => {
    expect(compileValidator({})(parseExact('{"a":[9007199254740993]}'))).toEqual({
      path: '/a/0',
      problem: expect.stringContaining('cannot hold exactly'),
    });
  });
});
