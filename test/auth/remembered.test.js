// What a server keeps of keys and tokens, and for how long.
import { afterEach, expect, test, vi } from 'vitest';
import { OAuthHttpClient } from '../../src/auth/oauth-http-client.ts';
import { IssuerKeys } from '../../src/auth/resource-server/issuer-keys.ts';
import { TokenCache } from '../../src/auth/resource-server/token-cache.ts';
import { verifyToken } from '../../src/auth/resource-server/verify.ts';
import { limits } from '../../src/common/limits.ts';
import { issuer } from './support.js';

afterEach(() => vi.useRealTimers());

const later = (ms) => vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ms });

test('old keys are read again, and an issuer that hangs meanwhile holds up no caller', async () => {
  const from = await issuer();
  const keys = await IssuerKeys.discover(new OAuthHttpClient(), from.origin);
  const token = await from.sign({ aud: 'mine' });
  const hung = new Promise((resolve) => {
    from.routes['/keys'] = (_request, response) => new Promise(() => resolve(response));
  });
  later(limits.issuerKeysMs + 1);
  expect(await verifyToken(token, [keys], ['mine'])).toMatchObject({ subject: 'ann' });
  expect((await hung).destroyed).toBe(false);
});

test('10,000 verified tokens are remembered, for a minute', async () => {
  const tokens = new TokenCache(async () => ({ subject: 'ann', scopes: [], expiresAt: Number.POSITIVE_INFINITY }));
  later(0);
  for (let count = 1; count <= 10_000; count++) await tokens.verify(`Bearer ${count}`, String(count));
  expect(tokens.get('Bearer 1')).toMatchObject({ id: 'ann' });
  await tokens.verify('Bearer last', 'last');
  expect(tokens.get('Bearer 1')).toBeUndefined();
  vi.setSystemTime(Date.now() + 59_999);
  expect(tokens.get('Bearer last')).toMatchObject({ id: 'ann' });
  vi.setSystemTime(Date.now() + 1);
  expect(tokens.get('Bearer last')).toBeUndefined();
});

test('after a quiet spell, a withdrawn key is refused even if the issuer is slow to say so', async () => {
  const from = await issuer();
  const keys = await IssuerKeys.discover(new OAuthHttpClient(), from.origin);
  const token = await from.sign({ aud: 'mine', exp: 2 ** 32 });
  await from.rotate();
  const rotated = from.routes['/keys'];
  from.routes['/keys'] = () => new Promise((resolve) => setTimeout(resolve, 1_200, rotated));
  later(3 * limits.issuerKeysMs);
  expect(await verifyToken(token, [keys], ['mine'])).toMatch(/not signed by a key/);
});
