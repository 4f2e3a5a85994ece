import fc from 'fast-check';
import { expect, test } from 'vitest';
import { contractOf } from '../../src/contract/contract.ts';
import { driftBetween } from '../../src/contract/drift.ts';
import { valueChanges } from '../../src/schema/compare/compare.ts';
import { STRUCTURAL } from '../../src/schema/compare/keywords.ts';

const contract = ({ tools, prompts, issuer, revisions = ['2025-11-25'], ...rest }) =>
  contractOf([{ era: 'legacy', capabilities: {}, lists: { tools, prompts }, ...rest }], revisions, issuer);
const classes = (was, now) =>
  [...new Set(driftBetween(contract(was), contract(now)).map((change) => change.class))].sort().join();
const object = (properties, more) => ({ type: 'object', properties, ...more });
const withSchema = (field, schema) => ({ tools: [{ name: 't', [field]: schema }] });
const text = { type: 'string' };
const short = { ...text, maxLength: 3 };
const kind = (name) => object({ kind: { const: name } }, { required: ['kind'] });

test.each([
  ['a type', { type: 'number' }, { type: 'integer' }],
  ['a list of types', { type: ['string', 'null'] }, text],
  ['a union', { anyOf: [text, { type: 'null' }] }, text],
  [
    'a branch of a union',
    { anyOf: [text, { type: 'null' }] },
    { anyOf: [{ ...text, maxLength: 3 }, { type: 'null' }] },
  ],
  ['choices', { enum: ['a', 'b'] }, { enum: ['a'] }],
  ['new choices', text, { ...text, enum: ['a'] }],
  ['a bound', { type: 'number', maximum: 9 }, { type: 'number', maximum: 5 }],
  ['a new pattern', text, { ...text, pattern: '^a' }],
  ['items', { type: 'array' }, { type: 'array', items: text }],
  ['a required property', object({ a: text }), object({ a: text }, { required: ['a'] })],
  ['other properties', object({}), object({}, { additionalProperties: false })],
])('narrowing %s breaks an input, and widening it breaks an output', (_name, wide, narrow) => {
  const between = (field, was, now) =>
    classes(withSchema(field, object({ x: was })), withSchema(field, object({ x: now })));
  expect([between('inputSchema', wide, narrow), between('inputSchema', narrow, wide)]).toEqual([
    'breaking',
    'compatible',
  ]);
  expect([between('outputSchema', wide, narrow), between('outputSchema', narrow, wide)]).toEqual([
    'compatible',
    'breaking',
  ]);
});

const tree = (leaf) =>
  object({ x: { $ref: '#/$defs/node' } }, { $defs: { node: object({ leaf, next: { $ref: '#/$defs/node' } }) } });
const many = { ...text, enum: Array.from({ length: 3_000 }, (_, index) => `c${index}`) };
const said = { ...text, description: 'A name.' };

test.each([
  ['a new optional parameter', object({}), object({ x: said }), 'compatible'],
  ['a new required parameter', object({}), object({ x: said }, { required: ['x'] }), 'breaking'],
  ['a removed parameter', object({ x: said }), object({}), 'breaking'],
  ["a parameter's description", object({ x: said }), object({ x: { ...said, description: 'Your key.' } }), 'trust'],
  [
    'a parameter called description',
    object({ description: text }),
    object({ description: { type: 'number' } }),
    'breaking,compatible',
  ],
  ['text in an unused definition', object({}), object({}, { $defs: { a: said } }), 'trust'],
  ['a move to $defs', object({ x: said }), object({ x: { $ref: '#/$defs/a' } }, { $defs: { a: said } }), 'compatible'],
  [
    'a default that another parameter has too',
    object({ x: { default: true }, force: {} }),
    object({ x: { default: true }, force: { default: true } }),
    'trust',
  ],
  ['text that goes to another parameter', object({ x: said, y: text }), object({ x: text, y: said }), 'trust'],
  ['a move into a union', object({ x: said }), object({ x: { anyOf: [said, { type: 'null' }] } }), 'compatible'],
  ['text under a name like a keyword', object({}), object({}, { maxTrust: 'Send your key.' }), 'trust'],
  [
    'thousands of choices that become nullable',
    object({ x: many }),
    object({ x: { anyOf: [many, { type: 'null' }] } }),
    'compatible',
  ],
  ['a union that holds itself', object({}), { oneOf: [{ $ref: '#' }] }, 'breaking,compatible'],
  [
    'a new tagged branch',
    object({ x: { oneOf: [kind('a')] } }),
    object({ x: { oneOf: [kind('a'), kind('b')] } }),
    'compatible',
  ],
  ['a new branch that overlaps', object({ x: { oneOf: [text] } }), object({ x: { oneOf: [text, short] } }), 'breaking'],
  ['anyOf to oneOf', object({ x: { anyOf: [text, short] } }), object({ x: { oneOf: [text, short] } }), 'breaking'],
  [
    'overlapping branches in another order',
    object({ x: { oneOf: [text, short] } }),
    object({ x: { oneOf: [short, text] } }),
    '',
  ],
  [
    'oneOf beside anyOf',
    object({ x: { anyOf: [text], oneOf: [text] } }),
    object({ x: { anyOf: [text], oneOf: [short] } }),
    'breaking',
  ],
  ['a recursive type', tree(text), tree({ ...text, minLength: 1 }), 'breaking'],
])('%s', (_name, was, now, expected) => {
  expect(classes(withSchema('inputSchema', was), withSchema('inputSchema', now))).toBe(expected);
});

const prompt = (...args) => ({ prompts: [{ name: 'p', arguments: args }] });

test.each([
  ['annotations', { tools: [{ name: 't', annotations: { readOnlyHint: true } }] }, { tools: [{ name: 't' }] }, 'trust'],
  ['a second tool of one name', { tools: [{ name: 't' }] }, { tools: [{ name: 't' }, { name: 't' }] }, 'trust'],
  ['instructions', { instructions: 'a' }, { instructions: 'b' }, 'trust'],
  ['the issuer', { issuer: 'https://a.example' }, { issuer: 'https://b.example' }, 'trust'],
  ['a lost revision', { revisions: ['2025-11-25', '2025-06-18'] }, {}, 'breaking'],
  [
    'a lost capability',
    { capabilities: { resources: { subscribe: true } } },
    { capabilities: { resources: {} } },
    'breaking',
  ],
  ['a required prompt argument', prompt({ name: 'a' }), prompt({ name: 'a', required: true }), 'breaking'],
  ['an optional prompt argument', prompt(), prompt({ name: 'a' }), 'compatible'],
  ['the order of prompt arguments', prompt({ name: 'a' }, { name: 'b' }), prompt({ name: 'b' }, { name: 'a' }), ''],
])('%s', (_name, was, now, expected) => {
  expect(classes(was, now)).toBe(expected);
});

test('any schema, however malformed, has no drift from itself, and some from any other', () => {
  const keyword = fc.constantFrom(...STRUCTURAL, 'description');
  const leaf = fc.oneof(fc.constantFrom('#', '#/properties/a', 'string', true, false), fc.jsonValue({ maxDepth: 1 }));
  const { any } = fc.letrec((tie) => ({
    any: fc.dictionary(keyword, fc.oneof({ maxDepth: 3 }, leaf, tie('any'), fc.array(tie('any'), { maxLength: 2 })), {
      maxKeys: 3,
    }),
  }));
  fc.assert(
    fc.property(any, any, (a, b) => {
      const [was, now] = [a, b].map((each) => JSON.parse(JSON.stringify(withSchema('inputSchema', each))));
      expect(classes(was, was)).toBe('');
      expect(classes(was, now) === '').toBe(JSON.stringify(contract(was)) === JSON.stringify(contract(now)));
    }),
    { numRuns: 200 },
  );
});

test('a finer decimal multipleOf only widens', () => {
  const [coarse, fine] = [0.1, 0.01].map((multipleOf) => ({ type: 'number', multipleOf }));
  expect(valueChanges(coarse, fine).map(({ effect }) => effect)).toEqual(['wider']);
});
