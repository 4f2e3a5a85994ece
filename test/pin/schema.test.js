import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { driftBetween } from '../../src/contract/drift.ts';
import { readLock, updateLock } from '../../src/contract/lock.ts';
import { project } from '../support/project.js';
import { DRAFT_07 } from './schemas.js';
import { classesOf, contractWith, drift } from './support.js';

const object = (properties, more) => ({ type: 'object', properties, ...more });
const said = (was, now, field = 'inputSchema') => drift(field, was, now).map((each) => `${each.class} ${each.what}`);
const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const text = { type: 'string' };
const ref = { $ref: '#/$defs/k' };
const [two, one] = [{ enum: ['a', 'b'] }, { enum: ['a'] }];

test.each([
  ['propertyNames', { propertyNames: ref }],
  ['patternProperties', { patternProperties: { '^x': ref } }],
  ['unevaluatedProperties', { anyOf: [object({ a: text }), object({ b: text })], unevaluatedProperties: ref }],
  ['unevaluatedItems', { anyOf: [{ prefixItems: [text] }, {}], contains: { type: 'null' }, unevaluatedItems: ref }],
  ['additionalItems', { $schema: DRAFT_07, items: [text], additionalItems: ref }],
  ['contains', { contains: ref }],
  ['dependentSchemas', { dependentSchemas: { a: object({ b: ref }) } }],
  ['else', { if: { type: 'null' }, else: ref }],
  ['two nots', { not: { not: ref } }],
  ['an anchor', { items: { $ref: '#k' } }],
  ['$dynamicRef', { items: { $dynamicRef: '#k' } }],
])('an enum behind a reference under %s is followed', (_name, schema) => {
  const [wide, narrow] = [two, one].map((k) => ({ ...schema, $defs: { k: { ...k, $anchor: 'k' } } }));
  expect([classesOf(drift('inputSchema', wide, narrow)), classesOf(drift('inputSchema', narrow, wide))]).toEqual([
    'breaking',
    'compatible',
  ]);
});

test('a change names its place and the values, however many', () => {
  const lost = times(100, (at) => `choice ${at}`);
  const keyed = (...keys) => object({ m: { propertyNames: ref } }, { $defs: { k: { enum: keys } } });
  expect(said(keyed('a', ...lost), keyed('a'))).toEqual([
    `breaking inputSchema/properties/m/propertyNames no longer allows ${JSON.stringify(lost.sort())}`,
  ]);
});

test('an allOf that says the same is no harm', () => {
  const whole = object({ a: text, b: { type: 'integer', minimum: 1 } }, { required: ['a'] });
  const parts = [
    object({ a: text }, { required: ['a'] }),
    object({ b: { allOf: [{ type: 'integer' }, { exclusiveMinimum: 0 }] } }),
  ];
  expect(said(whole, { allOf: parts })).toEqual([
    'compatible inputSchema accepts the same values, but is written differently',
  ]);
});

test('a keyword that a draft-07 validator ignores is no promise', () => {
  const limited = (where) => ({ $schema: DRAFT_07, items: where, $defs: { k: text } });
  const [ignored, inForce] = [limited({ ...ref, maxLength: 3 }), limited({ allOf: [ref], maxLength: 3 })];
  expect(said(ignored, inForce)).toEqual(['breaking inputSchema/items maxLength went from none to 3']);
  const tuple = { prefixItems: [text] };
  expect(classesOf(drift('inputSchema', { $schema: DRAFT_07, ...tuple }, tuple))).toBe('breaking');
});

test.each([
  ['a map gave it a type', { additionalProperties: text }],
  ['a pattern gave it a type', { patternProperties: { '^x': text } }],
  ['it was required', { required: ['x'] }],
  ['a branch declared it', { anyOf: [object({ x: text }), object({ x: { type: 'null' } })] }],
  ['it was a listed key', { propertyNames: { enum: ['x'] } }],
])('a newly declared property is breaking if callers may have sent it, because %s', (_name, rest) => {
  expect(classesOf(drift('inputSchema', object({}, rest), object({ x: { type: 'number' } }, rest)))).toContain(
    'breaking',
  );
});

test('hundreds of definitions that refer to each other are compared to the end', () => {
  const nullable = (at) => ({ anyOf: [{ $ref: `#/$defs/d${at % 200}` }, { type: 'null' }] });
  const models = (maxLength) => ({
    $ref: '#/$defs/d0',
    $defs: Object.fromEntries(
      times(200, (at) => [`d${at}`, object({ next: nullable(at + 1), s: { maxLength: at === 199 ? maxLength : 9 } })]),
    ),
  });
  expect(said(models(5), models(6))).toEqual([expect.stringMatching(/^compatible .*maxLength went from 5 to 6$/)]);
  expect(said(models(6), models(5))).toEqual([expect.stringMatching(/^breaking .*maxLength went from 6 to 5$/)]);
});

describe('texts', () => {
  const texts = (was, now) => drift('inputSchema', was, now).map((each) => [each.class, each.was, each.now]);
  const $defs = { k: { description: 'Keeps.' }, d: { description: 'Deletes.' } };

  test('a reference that now leads to another text is a change', () => {
    const using = (x, y) => object({ x: { $ref: `#/$defs/${x}` }, y: { $ref: `#/$defs/${y}` } }, { $defs });
    expect(texts(using('k', 'd'), using('d', 'd'))).toContainEqual(['trust', 'Keeps.', 'Deletes.']);
  });

  test.each([
    ['constants', { const: 1 }, { const: 2 }],
    ['types', text, { type: 'number' }],
    ['tagged objects', object({ kind: { const: 1 } }), object({ kind: { const: 2 } })],
  ])('two that swap between %s are two changes', (_name, a, b) => {
    const union = (x, y) => ({
      anyOf: [
        { ...a, title: x },
        { ...b, title: y },
      ],
    });
    expect(texts(union('Keep', 'Delete'), union('Delete', 'Keep')).sort()).toEqual([
      ['trust', 'Delete', 'Keep'],
      ['trust', 'Keep', 'Delete'],
    ]);
  });

  test('a new parameter is shown with the definitions that it brings', () => {
    expect(texts(object({}), object({ x: ref }, { $defs: { k: $defs.k } }))).toEqual([
      ['compatible', undefined, [ref, $defs.k]],
    ]);
  });
});

describe('a $ref that counts into a union', () => {
  const pointing = (...anyOf) => object({ a: { anyOf }, b: { $ref: '#/properties/a/anyOf/0' } });
  const [live, sorted] = [pointing(text, { type: 'null' }), pointing({ type: 'null' }, text)];

  test('keeps its target through the lock', async () => {
    const path = join(project(), 'lock.json');
    await updateLock(path, ({ servers }) => servers.set('s', contractWith('inputSchema', sorted)));
    const between = (now) => classesOf(driftBetween(readLock(path).servers.get('s'), contractWith('inputSchema', now)));
    expect([between(sorted), between(live)]).toEqual(['', 'breaking,compatible']);
    expect(JSON.parse(readFileSync(path)).lockVersion).toBe(1);
  });

  test('is no drift from a lock in which the union was sorted', () => {
    const path = join(project(), 'lock.json');
    const s = { revisions: ['2025-11-25'], capabilities: {}, tools: { t: { inputSchema: sorted } } };
    writeFileSync(path, JSON.stringify({ lockVersion: 1, servers: { s } }));
    expect(driftBetween(readLock(path).servers.get('s'), contractWith('inputSchema', live))).toEqual([]);
  });
});
