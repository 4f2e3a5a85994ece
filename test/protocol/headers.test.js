import { validateHeaderValue } from 'node:http';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  checkHeader,
  checkParamHeaders,
  decodeHeaderValue,
  encodeHeaderValue,
  mirroredParams,
  mirrorHeaders,
} from '../../src/protocol/headers.ts';
import { METHODS } from '../../src/protocol/methods.ts';
import { TASKS } from '../../src/protocol/tasks.ts';

const texts = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom('=?base64?', '?=', '=', ' ', '\t', 'YQ==', '\ufeff') }),
);
const marked = (name, type = 'string', more = {}) => ({ type, 'x-mcp-header': name, ...more });
const withProperties = (properties) => ({ type: 'object', properties });

describe('a header value', () => {
  test.each([
    ['us-west1', 'us-west1'],
    ['', ''],
    ['two words', 'two words'],
    ['Hello, 世界', '=?base64?SGVsbG8sIOS4lueVjA==?='],
    [' padded ', '=?base64?IHBhZGRlZCA=?='],
    ['line1\nline2', '=?base64?bGluZTEKbGluZTI=?='],
    ['=?base64?literal?=', '=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?='],
    ['=?base64?=', '=?base64?PT9iYXNlNjQ/PQ==?='],
    ['=?base64?YQ==', '=?base64?YQ=='],
    ['=?BASE64?YQ==?=', '=?BASE64?YQ==?='],
  ])('%j travels as %j', (value, header) => {
    expect(encodeHeaderValue(value)).toBe(header);
    expect(decodeHeaderValue(header)).toBe(value);
  });

  test('is always legal in HTTP, survives trimming and decodes to the original', () => {
    fc.assert(
      fc.property(texts, (value) => {
        const header = encodeHeaderValue(value);
        validateHeaderValue('mcp-name', header);
        expect(decodeHeaderValue(header.trim())).toBe(value);
      }),
    );
  });

  test.each(['=?base64?YQ?=', '=?base64?YQ=?=', '=?base64?Y Q==?=', '=?base64?Pz8_?=', '=?base64?/w==?=', 'café'])(
    '%s is malformed',
    (header) => expect(decodeHeaderValue(header)).toBeUndefined(),
  );

  test.each([
    ['42', 42, true],
    ['42.0', 42, true],
    ['0x2a', 42, false],
    ['', 0, false],
    ['42.0', '42', false],
    ['true', true, true],
    ['True', true, false],
    ['', '', true],
    [undefined, undefined, true],
    [undefined, false, false],
    ['a', undefined, false],
  ])('%j against the body value %j agrees: %s', (header, value, agrees) => {
    expect(checkHeader({ name: header }, 'name', value)?.reason).toBe(agrees ? undefined : 'headerMismatch');
  });
});

describe('x-mcp-header marks', () => {
  test.each([
    ['an empty name', withProperties({ a: marked('') }), 'not a valid header name'],
    ['a space', withProperties({ a: marked('My Region') }), 'not a valid header name'],
    ['a newline', withProperties({ a: marked('A\n') }), 'not a valid header name'],
    ['a name that is no string', withProperties({ a: marked(true) }), 'not a valid header name'],
    ['a number', withProperties({ a: marked('A', 'number') }), 'string, integer or boolean'],
    ['an object', withProperties({ a: marked('A', 'object') }), 'string, integer or boolean'],
    ['no type', withProperties({ a: { 'x-mcp-header': 'A' } }), 'string, integer or boolean'],
    ['a repeat in another case', withProperties({ a: marked('Zone'), b: marked('ZONE') }), 'repeats'],
    ['the root', marked('A'), '"properties" alone'],
    ['an item', withProperties({ a: { items: marked('A') } }), '"properties" alone'],
    ['a branch', { anyOf: [withProperties({ a: marked('A') })] }, '"properties" alone'],
    ['a definition', { $defs: { a: withProperties({ a: marked('A') }) } }, '"properties" alone'],
  ])('are invalid with %s', (_, schema, problem) => {
    expect(mirroredParams(schema)).toEqual({ params: [], problem: expect.stringContaining(problem) });
  });

  test('are not looked for in data or among property names', () => {
    const schema = withProperties({ 'x-mcp-header': { type: 'object', default: marked('') } });
    expect(mirroredParams(schema)).toEqual({ params: [] });
  });

  test('give headers that the receiving side accepts, for any arguments', () => {
    const { params } = mirroredParams(
      withProperties({
        text: marked('Text', ['string', 'null']),
        flag: marked('Flag', 'boolean'),
        inner: withProperties({ count: marked('Count', 'integer') }),
      }),
    );
    const args = fc.record(
      { text: fc.option(texts), flag: fc.boolean(), inner: fc.record({ count: fc.maxSafeInteger() }) },
      { requiredKeys: [] },
    );
    fc.assert(
      fc.property(args, (given) => {
        const headers = mirrorHeaders('tools/call', METHODS['tools/call'], { name: 'a', arguments: given }, params);
        expect(checkParamHeaders(headers, params, given)).toBeUndefined();
        expect(headers['mcp-param-count']).toBe(given.inner?.count.toString());
        expect('mcp-param-text' in headers).toBe(typeof given.text === 'string');
        expect(checkParamHeaders(headers, params, { ...given, flag: !given.flag })).toBeDefined();
      }),
    );
  });

  test.each([
    ['write-only', { a: marked('A', 'string', { writeOnly: true }) }, { a: 'x' }],
    ['a password', { a: marked('A', 'string', { format: 'password' }) }, { a: 'x' }],
    ['named like a secret', { apiKey: marked('A') }, { apiKey: 'x' }],
    ['inside a secret', { credentials: withProperties({ a: marked('A') }) }, { credentials: { a: 'x' } }],
    [
      'inside a write-only object',
      { b: { ...withProperties({ a: marked('A') }), writeOnly: true } },
      { b: { a: 'x' } },
    ],
  ])('never put a value that is %s in a header', (_, properties, args) => {
    const { params } = mirroredParams(withProperties(properties));
    expect(params).toHaveLength(1);
    expect(mirrorHeaders('tools/call', undefined, { arguments: args }, params)).toEqual({ 'mcp-method': 'tools/call' });
  });
});

test.each([
  ['tools/call', 'name'],
  ['prompts/get', 'name'],
  ['resources/read', 'uri'],
  ['tasks/get', 'taskId'],
  ['tasks/update', 'taskId'],
  ['tasks/cancel', 'taskId'],
  ['tools/list', undefined],
])('Mcp-Name of %s mirrors %s', (name, mirrored) => {
  const params = { name: 'name', uri: 'uri', taskId: 'taskId' };
  expect(mirrorHeaders(name, TASKS.methods[name] ?? METHODS[name], params, [])['mcp-name']).toBe(mirrored);
});
