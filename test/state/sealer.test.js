import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Sealer } from '../../src/server/input/sealer.ts';
import { digestOf } from '../../src/store/ids.ts';
import { runs } from '../support/runs.js';

const sealerOf = (name, secret) => new Sealer({ location: { name } }, () => [secret.repeat(32)]);
const sealer = sealerOf('shop', 'a');
const values = fc.jsonValue().map((value) => JSON.parse(JSON.stringify(value)));

test('a state opens only with its own binding, key and project', () =>
  fc.assert(
    fc.asyncProperty(values, fc.string(), fc.string({ minLength: 1 }), async (value, binding, more) => {
      const state = await sealer.seal(value, binding);
      expect(await sealerOf('shop', 'a').open(state, binding)).toEqual(value);
      expect(await sealer.seal(value, binding)).not.toBe(state);
      expect(await sealer.open(state, binding + more)).toBeUndefined();
      expect(await sealerOf('shop', 'b').open(state, binding)).toBeUndefined();
      expect(await sealerOf('bank', 'a').open(state, binding)).toBeUndefined();
    }),
  ));

test('no edit of a state opens', () =>
  fc.assert(
    fc.asyncProperty(values, fc.nat(), fc.nat(3), fc.string({ maxLength: 3 }), async (value, place, cut, added) => {
      const state = await sealer.seal(value, 'binding');
      const at = place % (state.length + 1);
      const edited = state.slice(0, at) + added + state.slice(at + cut);
      fc.pre(edited !== state);
      expect(await sealer.open(edited, 'binding')).toBeUndefined();
    }),
    runs(1_000),
  ));

test('a state shows nothing of what it holds', async () => {
  const state = await sealer.seal('the answer', 'binding');
  expect(Buffer.from(state.split('.')[2], 'base64url').includes('the answer')).toBe(false);
});

test('a binding ignores the order of keys, and nothing else', () =>
  fc.assert(
    fc.property(fc.dictionary(fc.string(), values), (object) => {
      expect(digestOf(Object.fromEntries(Object.entries(object).reverse()))).toBe(digestOf(object));
      expect(digestOf({ ...object, 'a key longer than the others': 1 })).not.toBe(digestOf(object));
    }),
  ));
