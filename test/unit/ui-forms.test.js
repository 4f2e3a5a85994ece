// The logic of the page's forms that needs no browser.
import { expect, test } from 'vitest';
import { issuesOf } from '../../src/features/ui/use/issues.ts';
import { maskResult, maskStrings, unmask, unmaskFor } from '../../src/features/ui/use/masking.ts';
import { refuseMasks } from '../../src/secrets/masks.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { isPlainlyMarkdown } from '../../ui/content/is-markdown.ts';
import { initialValue, modelOf, suitability, variantLabel } from '../../ui/form/model.ts';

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

const ONE = 'PORT=1\n[db]\nDB_PASSWORD=madeUp9fK2xyz77\n';
const TWO = `${ONE}API_TOKEN=other7Hq2Lp55xAb9\n`;

function edit(real, change) {
  const masked = redactor.json(real);
  expect(masked).not.toEqual(real);
  const restored = unmask(change(masked), masked, real);
  refuseMasks(restored, {}, redactor);
  return restored;
}

test.each([
  [ONE, (text) => text.replace('PORT=1', 'PORT=2')],
  [ONE, (text) => text.replace('DB_', 'export MAIN_')],
  [TWO, (text) => text.replace('PORT=1', 'PORT=2')],
  [TWO, (text) => text.split('\n').reverse().join('\n')],
  [TWO, (text) => text.replace(/DB_.*\n/, '')],
  [TWO, (text) => text.replace(/DB_.*/, '$& # new')],
  [`Bearer ${SECRET}`, (text) => `${text} and more!`],
])('the secrets in an edited string are restored: %j %s', (text, change) => {
  expect(edit({ text }, (masked) => ({ text: change(masked.text) }))).toEqual({ text: change(text) });
  expect(edit({ list: [{ text }] }, ({ list }) => ({ list: [{}, { text: change(list[0].text) }] })).list[1].text).toBe(
    change(text),
  );
});

test.each([
  [TWO, (text) => ({ text: text.replace(/DB_.*\nAPI_TOKEN/, 'OTHER') })],
  [ONE, (text) => ({ text: `${text}PASTED=[redacted]` })],
  [ONE, (text) => ({ text, other: 'PASTED=[redacted]' })],
  [ONE, () => ({ text: 'Bearer [token]' })],
  [ONE, () => ({ map: { '[redacted]': 1 } })],
])('a mask whose secret is not certain is refused: %j %s', (text, change) => {
  expect(() => edit({ text }, (masked) => change(masked.text))).toThrow(/^Nothing was sent/);
});

test('a value that the schema offers is no mask', () => {
  expect(() => refuseMasks({ with: '[redacted]' }, { enum: ['[redacted]'] }, redactor)).not.toThrow();
});

test.each([
  [false, '# a comment\nclass A:\n    def __init__(self):\n        return a*b*c\n'],
  [false, '# Notes\ndef f():\n    """Is **bold**.\n```\nf()\n```\n    """\n'],
  [false, '#!/bin/sh\n# See [this](http://a.example)\nls **/*\n'],
  [false, '# Settings\nname: app\nabout: is **new**\nsteps:\n  - one\n'],
  [false, '/**\n * | a | b |\n| --- | --- |\n */\nrun();\n'],
  [false, '# Only a comment\nand a line\n'],
  [false, '2 **3** 4'],
  [true, '# Report\r\n\r\nSome **bold** text.\r\n'],
  [true, '| a | b |\n| --- | --- |\n| 1 | 2 |\n'],
  [true, 'Call `__init__`:\n\n```py\ndef f():\n    return a*b\n```\n'],
])('text with no type is Markdown: %s, for %j', (expected, text) => {
  expect(isPlainlyMarkdown(text)).toBe(expected);
});

test('a union within a union is flattened, with each alternative once', () => {
  const id = (name) => ({ type: 'object', properties: { [name]: { type: 'string' } } });
  const root = { $defs: { parent: { oneOf: [id('page_id'), id('database_id'), { $ref: '#/$defs/parent' }] } } };
  const anyOf = [
    { anyOf: [{ $ref: '#/$defs/parent' }, { type: 'null' }] },
    { type: 'string' },
    { type: 'string', description: 'Again' },
  ];
  const { variants, isNullable } = modelOf(root, { anyOf });
  expect(variants.map((variant) => variantLabel(root, variant))).toEqual(['{ page_id }', '{ database_id }', 'string']);
  expect(isNullable).toBe(true);
});
