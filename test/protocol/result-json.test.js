import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from '../../src/common/json.ts';
import { resultJson, SLICE_LENGTH } from '../../src/protocol/result-json.ts';

const awkward = fc.string({
  unit: fc.constantFrom('a', '"', '\\', '\n', '\u2028', '😀', '\ud83d', '\ude00', 'ud8'),
  maxLength: 8,
});

test('a long result reads the same in slices as whole, wherever they are cut', () => {
  const parts = fc.record({
    list: fc.constantFrom('content', 'contents'),
    key: fc.constantFrom('text', 'data', 'blob'),
    shortBy: fc.nat(8),
    atCut: awkward,
    others: fc.dictionary(fc.constantFrom('_meta', 'type', '7'), fc.jsonValue({ maxDepth: 1 })),
  });
  fc.assert(
    fc.property(parts, ({ list, key, shortBy, atCut, others }) => {
      const payload = ('x'.repeat(SLICE_LENGTH - shortBy) + atCut).repeat(2);
      const result = { [list]: [{ text: atCut }, { [key]: payload, ...others }], ...others };
      const pieces = resultJson(result);
      expect(pieces.length).toBeGreaterThan(3);
      const sent = Buffer.concat(pieces.map((piece) => Buffer.from(piece)));
      expect(JSON.parse(sent)).toEqual(JSON.parse(stringify(result)));
    }),
  );
});
