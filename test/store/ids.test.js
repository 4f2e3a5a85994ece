import { hash } from 'node:crypto';
import { expect, test } from 'vitest';
import { digestOf } from '../../src/store/ids.ts';

test('a digest sorts numeric keys as text, as the keys in existing stores were made', () => {
  const json = '{"10":[1,null],"9":true,"a":{"b":1,"c":2}}';
  expect(digestOf({ a: { c: 2, b: 1 }, 9: true, 10: [1, null], absent: undefined })).toBe(
    hash('sha256', json).slice(0, 32),
  );
});
