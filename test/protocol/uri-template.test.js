import { UriTemplate as OfficialTemplate } from '@modelcontextprotocol/sdk/shared/uriTemplate.js';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UriTemplate } from '../../src/protocol/uri-template.ts';

const match = (template, uri) => new UriTemplate(template).match(uri);

test.each([
  ['a://{id}', 'a://caf%C3%A9%20x', { id: 'café x' }],
  ['a://{id}', 'a://x/y', undefined],
  ['a://{id}', 'a://', undefined],
  ['a://{id}', 'b://x', undefined],
  ['a://{id}', 'a://%zz', undefined],
  ['a://{id}.json', 'a://x.y.json', { id: 'x.y' }],
  ['a://{id}.json', 'a://x-json', undefined],
  ['a://(x)+/{id}', 'a://(x)+/1', { id: '1' }],
  ['a://{x,y}', 'a://1,2', { x: '1', y: '2' }],
  ['a://{name}{.ext}', 'a://notes.txt', { name: 'notes', ext: 'txt' }],
  ['a://x{/one,two}', 'a://x/1/2', { one: '1', two: '2' }],
  ['a://x{/path*}', 'a://x/1/2', { path: '1/2' }],
  ['a://x{#part}', 'a://x#top', { part: 'top' }],
  ['file:///{+path}', 'file:///a/b..c', { path: 'a/b..c' }],
  ['a://{+path}{?q}', 'a://x/y?q=1', { path: 'x/y', q: '1' }],
  ['a://x{?q,n}', 'a://x', {}],
  ['a://x{?q,n}', 'a://x?n=2&other=3&q=a+b%26', { q: 'a+b&', n: '2' }],
  ['a://x?v=1{&q}', 'a://x?v=1&q=2', { q: '2' }],
])('%s reads %s as %j', (template, uri, variables) => {
  expect(match(template, uri)).toEqual(variables);
});

test('reads back what the official SDK expands', () => {
  const value = fc.string({ unit: 'binary', minLength: 1 }).filter((text) => !/\.\.|\0/.test(text));
  const template = 'shop://{shelf}/items{/item}{?q,page}';
  const ours = new UriTemplate(template);
  fc.assert(
    fc.property(fc.record({ shelf: value, item: value, q: value, page: value }), (variables) => {
      expect(ours.match(new OfficialTemplate(template).expand(variables))).toEqual({ ...variables });
    }),
  );
});

test.each(['..', '../x', 'x/..', '%2E%2E%2Fx', 'x%5C..%5Cy', 'x%00'])('a path variable cannot be %s', (path) => {
  expect(match('file:///{+path}', `file:///${path}`)).toBeUndefined();
  expect(match('file:///{name}', `file:///${path}`)).toBeUndefined();
});

test.each([
  ['a://{id', 'braces'],
  ['a://{{id}}', 'braces'],
  ['a://{}', 'not a variable name'],
  ['a://{id:3}', 'not a variable name'],
  ['a://{;id}', 'not a variable name'],
  ['a://{id}/{id}', 'twice'],
  ['a://x{?q}/y', 'come last'],
  ['a://x{?q}{#part}', 'come last'],
])('%s is refused', (template, why) => {
  expect(() => new UriTemplate(template)).toThrow(why);
});

test('variables that compete for the same characters do not backtrack', () => {
  expect(match('a://{+a}-{+b}-{+c}-{+d}-{+e}!', `a://${'-'.repeat(8_000)}`)).toBeUndefined();
});
