// `serve` as a resource server: which tokens it takes, and how it refuses the rest.
import { generateKeyPair, UnsecuredJWT } from 'jose';
import { beforeAll, describe, expect, test } from 'vitest';
import { serveHttp } from '../support/cli.js';
import { http, initializeRequest, postModern, textOf } from '../support/wire.js';
import { bearer, issuer, VAULT } from './support.js';

let first, second, server, metadataUrl;

beforeAll(async () => {
  [first, second] = await Promise.all([issuer(), issuer()]);
  server = await serveHttp(VAULT, ['--issuer', first.origin, '--issuer', second.origin, '--audience', 'api://vault']);
  metadataUrl = new URL('/.well-known/oauth-protected-resource/mcp', server.url).href;
});

const now = () => Math.floor(Date.now() / 1000);
const token = (claims, key) => first.sign({ aud: server.url, ...claims }, key);
const call = (given, name = 'whoami', url = server.url) =>
  postModern(url, 'tools/call', { name }, { headers: given && bearer(given) });
const callerOf = async (given) => JSON.parse(textOf((await call(given)).body.result));

describe('a bad token gets 401, and no module code runs', () => {
  test.each([
    ['expired', () => token({ exp: now() - 1 }), /expired/],
    ['without an expiry', () => token({ exp: undefined }), /exp claim/],
    ['not valid yet', () => token({ nbf: now() + 300 }), /not valid yet/],
    ['without a subject', () => token({ sub: undefined }), /sub claim/],
    ['without an audience', () => token({ aud: undefined }), /this resource/],
    ['for another resource', () => token({ aud: `${server.url}/other` }), /this resource/],
    ['for the bare origin', () => token({ aud: new URL(server.url).origin }), /this resource/],
    ['from an unknown issuer', () => token({ iss: `${first.origin}/other` }), /trusts/],
    ['from the issuer with a final slash', () => token({ iss: `${first.origin}/` }), /trusts/],
    ["signed with the other issuer's key", () => token({}, second.key), /not signed/],
    [
      "signed with a stranger's key",
      async () => token({}, { ...first.key, ...(await generateKeyPair('ES256')) }),
      /not signed/,
    ],
    [
      'signed with the public key as a secret',
      () => token({}, { ...first.key, alg: 'HS256', privateKey: Buffer.from(JSON.stringify(first.routes['/keys'])) }),
      /not signed/,
    ],
    [
      'unsigned',
      () => new UnsecuredJWT({ iss: first.origin, aud: server.url, sub: 'ann', exp: now() + 60 }).encode(),
      /signed/,
    ],
    [
      'with changed claims',
      async () =>
        (await token())
          .split('.')
          .with(1, (await token({ sub: 'bob' })).split('.')[1])
          .join('.'),
      /not signed/,
    ],
    ['bound to a key', () => token({ cnf: { jkt: 'abc' } }), /bound to a key/],
    ['opaque', () => 'just-some-text', /not a signed JWT/],
  ])('%s', async (_name, make, why) => {
    const { status, headers } = await call(await make());
    expect(status).toBe(401);
    expect(headers['www-authenticate']).toMatch(/^Bearer error="invalid_token", .*resource_metadata=/);
    expect(headers['www-authenticate']).toMatch(why);
    expect(server.stderr).not.toContain('whoami ran');
  });
});

test('the challenge leads to metadata that names the resource, the issuers and the scopes', async () => {
  const { status, headers } = await call();
  expect(status).toBe(401);
  expect(headers['www-authenticate']).toBe(`Bearer scope="vault:read vault:write", resource_metadata="${metadataUrl}"`);
  for (const url of [metadataUrl, metadataUrl.replace(/\/mcp$/, '')]) {
    expect((await http(url, { method: 'GET' })).body).toMatchObject({
      resource: server.url,
      authorization_servers: [first.origin, second.origin],
      scopes_supported: ['vault:read', 'vault:write'],
    });
  }
});

test('every method and era needs a token, but a preflight and the health check do not', async () => {
  expect((await http(server.url, { body: initializeRequest('2025-11-25') })).status).toBe(401);
  expect((await postModern(server.url, 'server/discover')).status).toBe(401);
  for (const method of ['GET', 'DELETE']) expect((await http(server.url, { method })).status).toBe(401);
  expect((await http(server.url, { method: 'OPTIONS' })).status).toBe(204);
  expect((await http(new URL('/health', server.url), { method: 'GET' })).status).toBe(200);
});

test('a good token in the URL is refused', async () => {
  const good = await token();
  expect((await call(undefined, 'whoami', `${server.url}?access_token=${good}`)).status).toBe(401);
  expect((await call(good, 'whoami', `${server.url}?access_token=${good}`)).status).toBe(400);
});

test('the caller is what the verified claims say, and no call can change it for the next', async () => {
  const good = await token({ aud: ['other', server.url], scp: ['a', 'b'], team: 'blue' });
  expect((await call(good, 'promote')).body.result.isError).toBe(true);
  const caller = await callerOf(good);
  expect(caller).toMatchObject({ id: 'ann', anonymous: false, issuer: first.origin, scope: 'a b' });
  expect(caller.claims.team).toBe('blue');
  expect(caller.claims.admin).toBeUndefined();
  expect((await callerOf(await second.sign({ aud: 'api://vault' }))).issuer).toBe(second.origin);
});

test('a token that was verified is not taken past its expiry', async () => {
  const exp = now() + 3;
  const brief = await token({ exp });
  expect((await call(brief)).status).toBe(200);
  await expect.poll(() => Date.now() >= exp * 1000).toBe(true);
  expect((await call(brief)).status).toBe(401);
});

test('keys are followed through a rotation, and through an outage of the issuer', async () => {
  const oldKey = first.key;
  await first.rotate();
  const fresh = await token();
  await expect.poll(async () => (await call(fresh)).status).toBe(200);
  expect((await call(await token({ jti: 'late' }, oldKey))).status).toBe(401);

  first.routes['/keys'] = (_request, response) => void response.writeHead(500).end();
  const unknown = await token({}, { ...first.key, kid: 'next' });
  await expect.poll(async () => (await call(unknown)).status).toBe(503);
  expect((await call(await token({ jti: 'during' }))).status).toBe(200);
});

test('a token that names no key is tried against each', async () => {
  const own = await issuer();
  const { keys } = own.routes['/keys'];
  await own.rotate();
  own.routes['/keys'].keys.unshift(...keys);
  const { url } = await serveHttp(VAULT, ['--issuer', own.origin]);
  const statusWith = async ({ privateKey }) =>
    (await call(await own.sign({ aud: url }, { privateKey }), 'whoami', url)).status;
  expect(await statusWith(own.key)).toBe(200);
  expect(await statusWith(second.key)).toBe(401);
});

test('behind a proxy, the resource is the public URL', async () => {
  const resource = 'https://mcp.example.com/team/mcp';
  const proxied = await serveHttp(VAULT, ['--issuer', second.origin, '--public-url', resource]);
  const refused = await call(await second.sign({ aud: proxied.url }), 'whoami', proxied.url);
  const path = '/.well-known/oauth-protected-resource/team/mcp';
  expect(refused.headers['www-authenticate']).toContain(`resource_metadata="https://mcp.example.com${path}"`);
  expect((await http(new URL(path, proxied.url), { method: 'GET' })).body.resource).toBe(resource);
  expect((await call(await second.sign({ aud: resource }), 'whoami', proxied.url)).status).toBe(200);
});
