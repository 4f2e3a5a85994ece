import { expect, test } from 'vitest';
import { partsOf, resolveRef, standalone } from '../../src/schema/resolve.ts';
import { compileValidator } from '../../src/schema/validator.ts';

const inner = { $id: 'inner.json', $defs: { a: { title: 'inner a' } }, items: { $ref: '#/$defs/a' } };
const $defs = {
  a: { title: 'a' },
  'b/c d': { title: 'escaped' },
  anchored: { $anchor: 'here', title: 'anchored' },
  old: { $id: '#there', title: 'draft-07 anchor' },
  never: false,
  inner,
};

test.each([
  ['#/$defs/a', $defs.a],
  ['#/$defs/b~1c%20d', $defs['b/c d']],
  ['#here', $defs.anchored],
  ['#there', $defs.old],
  ['#/$defs/never', false],
  ['inner.json', inner],
  ['https://shop.example/inner.json#/$defs/a', inner.$defs.a],
  ['https://shop.example/root.json#/$defs/a', $defs.a],
  ['#/$defs/constructor', undefined],
  ['https://other.example/root.json', undefined],
])('%s is resolved', ($ref, target) => {
  const root = { $id: 'https://shop.example/root.json', $defs, items: { $ref } };
  expect(resolveRef(root, root.items)).toBe(target);
});

test('a pointer starts from the nearest $id', () => {
  expect(resolveRef({ $defs }, inner.items)).toBe(inner.$defs.a);
});

test('the parts of a schema come nearest first, and a cycle ends', () => {
  const root = {
    title: 'root',
    allOf: [{ title: 'part', $ref: '#/$defs/a' }, { $ref: '#' }],
    anyOf: [{ title: 'no' }],
    $defs,
  };
  expect(partsOf(root, root).flatMap(({ title }) => title ?? [])).toEqual(['root', 'part', 'a']);
});

test.each(['properties', 'components'])('a part under %s validates alone', (keyword) => {
  const root = { type: 'object', [keyword]: { x: { $ref: '#/$defs/n' } }, $defs: { n: { type: 'number' } } };
  const validate = compileValidator(standalone(root, root[keyword].x));
  expect([validate(1), validate({})?.problem]).toEqual([undefined, 'must be number']);
});
