// What a server says about signing in is only a claim. An `SsrfGuard` sends nothing, and every resolver here is made up.
import { isIP } from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readChallenge, writeChallenge } from '../../src/auth/challenge.ts';
import { OAuthHttpClient } from '../../src/auth/oauth-http-client.ts';
import { SsrfGuard } from '../../src/auth/ssrf-guard.ts';
import { site } from './support.js';

const PUBLIC = '203.0.113.7';

const resolver = (names) => async (name) =>
  [names[name] ?? PUBLIC].flat().map((address) => ({ address, family: isIP(address) }));
const reachOf = (server, names = {}, trusted = []) =>
  new SsrfGuard(new URL(server), { resolve: resolver(names), trusted });
const verdict = (reach, url) =>
  reach.check(new URL(url)).then(
    () => 'admitted',
    (error) => error.code,
  );

describe('a remote server', () => {
  test.each([
    ...['127.0.0.1', '10.1.2.3', '172.31.0.1', '192.168.0.1', '100.64.0.1', '169.254.1.1', '0.0.0.0'],
    ...['::1', '::', 'fd00::1', 'fe80::1', '::ffff:10.0.0.1', '::ffff:7f00:1', '64:ff9b::a00:1'],
  ])('cannot send us to %s, by name or by number', async (address) => {
    const reach = reachOf('https://mcp.test/mcp', { 'id.test': [PUBLIC, address] });
    for (const host of ['id.test', isIP(address) === 6 ? `[${address}]` : address])
      expect(await verdict(reach, `https://${host}/`)).toBe('auth.private-address');
  });

  test.each([
    ['https://id.test/', 'admitted'],
    ['https://[2001:db8::1]/', 'admitted'],
    ['https://0x7f.1/', 'auth.private-address'],
    ['http://localhost:8080/', 'auth.private-address'],
    ['http://id.test/', 'auth.insecure'],
    ['ftp://id.test/', 'auth.insecure'],
  ])('that names %s: %s', async (url, expected) => {
    expect(await verdict(reachOf('https://mcp.test/mcp'), url)).toBe(expected);
  });

  test('cannot change an address after it was judged', async () => {
    const names = {};
    const reach = reachOf('https://mcp.test/mcp', names);
    await reach.check(new URL('https://id.test/'));
    names['id.test'] = '10.0.0.1';
    await reach.check(new URL('https://id.test/token'));
    expect(reach.pinned('id.test')).toEqual([{ address: PUBLIC, family: 4 }]);
  });

  test('may use a private issuer that the user named', async () => {
    const reach = reachOf('https://mcp.test/mcp', { 'id.test': '10.0.0.1' }, ['https://id.test']);
    expect(await verdict(reach, 'https://id.test/token')).toBe('admitted');
    expect(await verdict(reach, 'https://id.test:8443/')).toBe('auth.private-address');
  });
});

test('a server is private only once it has answered there, and even then stays off loopback', async () => {
  const server = new URL('https://mcp.test/mcp');
  const reach = reachOf(server, { 'mcp.test': '10.0.0.1', 'id.test': '10.0.0.2' });
  await reach.check(server);
  expect(await verdict(reach, 'https://id.test/')).toBe('auth.private-address');
  reach.recordResponse(server);
  expect(await verdict(reach, 'https://id.test/')).toBe('admitted');
  expect(await verdict(reach, 'http://localhost/')).toBe('auth.private-address');
});

test('every request and redirect is judged first, and goes to the address that was judged', async () => {
  const [near, far] = await Promise.all([site({ '/': { ok: true } }), site()]);
  const named = near.origin.replace('127.0.0.1', 'made-up.localhost');
  const local = new OAuthHttpClient(reachOf(near.origin, { 'made-up.localhost': '127.0.0.1' }));
  expect((await local.document(new URL(named))).json).toEqual({ ok: true });

  near.routes['/'] = (_request, response) => void response.writeHead(302, { location: far.origin }).end();
  const remote = new OAuthHttpClient(reachOf('https://mcp.test/mcp', {}, [near.origin]));
  await expect(remote.document(new URL(near.origin))).rejects.toMatchObject({ code: 'auth.private-address' });
  expect(far.requests).toEqual([]);

  near.routes['/'] = { padding: 'x'.repeat(2 ** 20) };
  await expect(local.document(new URL(near.origin))).rejects.toThrow(/passed the limit of 1 MiB/);
});

describe('a challenge', () => {
  const read = (header) => readChallenge({ 'www-authenticate': header });

  test.each([
    ['Basic realm="a, scope=no", BEARER Scope="a b" resource_metadata=https://a.test/m?x=1', ['basic', 'bearer']],
    [
      ['Negotiate abc==', 'DPoP scope = "a\\ b", resource_metadata="https://a.test/m?x=1"'],
      ['negotiate', 'dpop'],
    ],
  ])('is read from among others: %s', (header, schemes) => {
    expect(read(header)).toMatchObject({ schemes, scopes: ['a', 'b'], resourceMetadata: 'https://a.test/m?x=1' });
  });

  test('reads back as it was written, whatever its description holds', () => {
    const scopes = fc.array(fc.stringMatching(/^[!#-[\]-~]+$/));
    fc.assert(
      fc.property(scopes, fc.string({ unit: 'binary-ascii' }), (scopes, description) => {
        const challenge = { error: 'invalid_token', scopes, resourceMetadata: 'https://a.test/m' };
        const header = writeChallenge({ ...challenge, description });
        expect(header).toMatch(/^[ -~]+$/);
        expect(read(header)).toMatchObject({ ...challenge, schemes: ['bearer'] });
      }),
    );
  });
});
