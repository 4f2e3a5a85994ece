import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Masker } from '../../src/features/recording/secrets/masker.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import * as hardCases from './fixtures/hard-cases.js';
import * as heldOut from './fixtures/held-out.js';
import { madeUp } from './fixtures/made-up.js';
import { mistakesIn } from './fixtures/score.js';
import * as tuning from './fixtures/tuning.js';

const SEED = { seed: 7 };

test('no secret of the tuning set leaks, and nothing ordinary in it is masked', () => {
  expect(mistakesIn(tuning, { Redactor, Masker })).toEqual({ leaked: [], masked: [] });
});

test.each([
  ['hard cases', hardCases, 5, 5],
  ['held-out set', heldOut, 15, 6],
])('the score on the %s gets no worse', (_name, set, mostLeaked, mostMasked) => {
  const { leaked, masked } = mistakesIn(set, { Redactor, Masker });
  expect(leaked.length).toBeLessThanOrEqual(mostLeaked);
  expect(masked.length).toBeLessThanOrEqual(mostMasked);
});

test("a vendor's token is masked whatever its random part happens to be", () => {
  const { alnum, b64url, letters } = madeUp(3);
  const redactor = new Redactor();
  const tokens = Array.from({ length: 1_000 }, () => [`glpat-${b64url(20)}`, `hf_${letters(34)}`, `sk-${alnum(20)}`]);
  expect(tokens.flat().filter((token) => redactor.text(`a ${token} b`) !== 'a [redacted] b')).toEqual([]);
});

test('a quoted password is masked whole, however often its JSON was escaped', () => {
  const password = fc.string({ unit: fc.constantFrom(...'ab1 "\\\'&;=:é') }).map((text) => `Zq${text}7Y`);
  fc.assert(
    fc.property(password, fc.nat(2), (value, times) => {
      const printed = (pwd) =>
        Array.from({ length: times }).reduce((text) => JSON.stringify(text), JSON.stringify({ pwd, next: 1 }));
      expect(new Redactor().text(`got ${printed(value)}`)).toBe(`got ${printed('[redacted]')}`);
    }),
    SEED,
  );
});

test('masking a text again changes nothing', () => {
  for (const marked of tuning.SECRETS.filter((item) => typeof item === 'string')) {
    const text = marked.replace(/[«»]/g, '');
    for (const masker of [new Redactor(), new Masker(new Redactor())]) {
      const once = masker.text(text);
      expect(masker.text(once)).toBe(once);
    }
  }
});

test('a placeholder is left as it is', () => {
  const text = 'password={{secret:API_KEY:base64}} and https://ada:{{secret:PASSWORD:url}}@example.com';
  expect([new Redactor().text(text), new Masker(new Redactor()).text(text, true)]).toEqual([text, text]);
});

// A search that read the rest of the text at each repeat would take minutes, and so exceed the test's deadline.
test.each([
  'eyJ-',
  '://a:',
  'Bearer ',
  '?key=',
  'ask-',
  'password',
  'password="',
  'token=x',
  'a',
  '-----BEGIN PRIVATE KEY-----\n',
])('half a megabyte of %j is got through', (piece) => {
  const text = `password=${piece.repeat(2 ** 19 / piece.length)} the end`;
  expect(new Masker(new Redactor()).text(text)).toMatch(/ end$/);
});
