// The client against servers and issuers that are unusual or broken.
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { decodeJwt, decodeProtectedHeader } from 'jose';
import { connect, oauth } from 'mcprig/client';
import { beforeEach, describe, expect, test } from 'vitest';
import { BIN, start } from '../support/cli.js';
import { project } from '../support/project.js';
import { consent, EXPIRED, user } from './person.js';
import { site } from './support.js';

const ISSUER_PATH = '/.well-known/oauth-authorization-server';
const RESOURCE_PATH = '/.well-known/oauth-protected-resource/mcp';

let ann;
beforeEach(() => {
  ann = user();
  process.env.MCPRIG_HOME = ann.env.MCPRIG_HOME;
});

const status = (code, json) => (_request, response) => void response.writeHead(code).end(JSON.stringify(json));

/** A server that is its own issuer, and grants whatever it is asked. */
async function protectedServer() {
  const mock = await site();
  const { origin, routes } = mock;
  let count = 0;
  Object.assign(routes, {
    [RESOURCE_PATH]: { resource: `${origin}/mcp`, authorization_servers: [origin] },
    [ISSUER_PATH]: {
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
      code_challenge_methods_supported: ['S256'],
      revocation_endpoint: null,
    },
    '/register': { client_id: `client-of-${origin}` },
    '/authorize'({ query }, response) {
      const answer = new URLSearchParams({ code: 'code', state: query.get('state'), ...mock.answer });
      response.writeHead(302, { location: `${query.get('redirect_uri')}?${answer}` }).end();
    },
    '/token': ({ headers }) => ({
      access_token: `opaque-token-${++count}`,
      refresh_token: `refresh-${count}`,
      token_type: headers.dpop ? 'DPoP' : 'Bearer',
      expires_in: 3600,
    }),
    '/mcp'({ headers, body }, response) {
      if (!mock.takes(headers.authorization)) return void response.writeHead(401, mock.challenge).end();
      const result = { resultType: 'complete', supportedVersions: ['2026-07-28'], capabilities: {} };
      return { jsonrpc: '2.0', id: JSON.parse(body).id, result: { ...result, instructions: headers.authorization } };
    },
  });
  return Object.assign(mock, { url: `${origin}/mcp`, takes: Boolean, challenge: { 'www-authenticate': 'Bearer' } });
}

/** The Authorization header that the server took. */
async function signIn({ url }, options) {
  const client = await connect({ url, authorizer: oauth(url, { browser: (page) => consent(page), ...options }) });
  await client.close();
  return client.instructions;
}

const changing = (path, changes) => (mock) => Object.assign(mock.routes[path], changes);

describe('a broken link is named, and no token is asked for', () => {
  test.each([
    ['no-resource-metadata', (mock) => (mock.challenge['www-authenticate'] = 'Bearer resource_metadata=/nowhere')],
    ['bad-metadata', (mock) => (mock.challenge['www-authenticate'] = 'Bearer resource_metadata="file:///a.json"')],
    ['bad-metadata', changing(RESOURCE_PATH, { authorization_servers: 'one' })],
    ['bad-metadata', changing(ISSUER_PATH, { authorization_endpoint: 'javascript:alert(1)' })],
    ['bad-metadata', changing(ISSUER_PATH, { authorization_endpoint: 'file:///a.html' })],
    ['unavailable', (mock) => (mock.routes[RESOURCE_PATH] = status(503))],
    ['resource-mismatch', (mock) => (mock.routes[RESOURCE_PATH].resource = `${mock.origin}/m`)],
    ['no-issuer', changing(RESOURCE_PATH, { authorization_servers: [] })],
    ['no-issuer-metadata', (mock) => delete mock.routes[ISSUER_PATH]],
    ['issuer-mismatch', (mock) => (mock.routes[ISSUER_PATH].issuer += '/')],
    ['no-pkce', changing(ISSUER_PATH, { code_challenge_methods_supported: ['plain'] })],
    ['no-registration', changing(ISSUER_PATH, { registration_endpoint: undefined })],
    ['registration-refused', (mock) => (mock.routes['/register'] = status(400, { error: 'invalid_redirect_uri' }))],
    ['not-offered', (mock) => [RESOURCE_PATH, ISSUER_PATH, '/register'].map((path) => delete mock.routes[path])],
    ['iss-mismatch', (mock) => (mock.answer = { iss: '' })],
    ['iss-mismatch', (mock) => (mock.answer = { iss: 'other', error: 'NOT TO BE SHOWN' })],
    ['bad-answer', (mock) => (mock.answer = { state: 'other' })],
  ])('%s (%#)', async (code, spoil) => {
    const mock = await protectedServer();
    spoil(mock);
    const error = await signIn(mock).catch((thrown) => thrown);
    expect(error.code).toBe(`auth.${code}`);
    expect(error.message).not.toContain('NOT TO BE SHOWN');
    expect(mock.sentTo('/token')).toEqual([]);
  });
});

test.each([
  ['with metadata', [RESOURCE_PATH]],
  ['with fixed paths', [RESOURCE_PATH, ISSUER_PATH]],
])('a 2025-03-26 server is its own issuer, %s', async (_name, absent) => {
  const mock = await protectedServer();
  for (const path of absent) delete mock.routes[path];
  expect(await signIn(mock)).toBe('Bearer opaque-token-1');
  expect(JSON.parse(mock.sentTo('/register')[0].body).application_type).toBe('native');
});

test('the resource and the scopes go to the issuer untouched, also in a refresh', async () => {
  const mock = await protectedServer();
  mock.routes[RESOURCE_PATH].resource = mock.origin;
  mock.challenge = { 'x-amzn-remapped-www-authenticate': 'Bearer scope="a b"' };
  await signIn(mock);
  ann.editTokens(EXPIRED);
  expect(await signIn(mock, { browser: undefined })).toBe('Bearer opaque-token-2');
  expect(mock.sentTo('/authorize')[0].query.get('resource')).toBe(mock.origin);
  expect(mock.sentTo('/token').map(({ form }) => form)).toMatchObject([
    { resource: mock.origin },
    { resource: mock.origin, refresh_token: 'refresh-1', scope: 'a b' },
  ]);
});

test('one refresh serves every process that needs it, and an outage loses nothing', async () => {
  const mock = await protectedServer();
  await signIn(mock);
  ann.editTokens(EXPIRED);
  const grant = mock.routes['/token'];
  mock.routes['/token'] = status(503);
  await expect(signIn(mock)).rejects.toMatchObject({ code: 'auth.unavailable' });

  // The first to get the lock is held there until all three have found the token expired.
  const discoveries = mock.sentTo(ISSUER_PATH).length;
  mock.routes['/token'] = async (request) => {
    while (mock.sentTo(ISSUER_PATH).length < discoveries + 3) await new Promise((next) => setTimeout(next, 20));
    return grant(request);
  };
  const runs = await Promise.all([1, 2, 3].map(() => ann.run('probe', mock.url)));
  expect(runs.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(mock.sentTo('/token').map(({ form }) => form.refresh_token)).toEqual([undefined, 'refresh-1', 'refresh-1']);
});

test('a token is taken with nulls beside it, and with an ID token that we could not check', async () => {
  const mock = await protectedServer();
  const extras = { refresh_token: null, scope: null, expires_in: null, id_token: 'not.for.us' };
  mock.routes['/token'] = { access_token: 'lone-token', token_type: 'bearer', ...extras };
  expect(await signIn(mock)).toBe('Bearer lone-token');
});

test('scopes that were asked for and not granted are not stored as granted', async () => {
  const mock = await protectedServer();
  mock.routes['/token'] = { access_token: 'bare-token', token_type: 'bearer', scope: '' };
  await signIn(mock, { scopes: ['a'] });
  expect(ann.stored().tokens.scopes).toEqual([]);
});

test.each([
  [0, 'Bearer opaque-token-1'],
  [1, expect.stringContaining('passed the limit of 1 MiB')],
])('a document that is %i bytes over the limit', async (excess, outcome) => {
  const mock = await protectedServer();
  const document = JSON.stringify(mock.routes[ISSUER_PATH]).padEnd(2 ** 20 + excess);
  mock.routes[ISSUER_PATH] = (_request, response) => void response.end(document);
  expect(await signIn(mock).catch((error) => error.message)).toEqual(outcome);
});

test.skipIf(process.platform === 'win32')('no refresh token is spent while the next cannot be stored', async () => {
  const mock = await protectedServer();
  await signIn(mock);
  ann.editTokens(EXPIRED);
  // Unlike a full disk, a size limit also sends a signal.
  const node = [process.execPath, '--import', 'data:text/javascript,process.on("SIGXFSZ",()=>{})'];
  const full = start('sh', ['-c', 'ulimit -f 0; exec "$@"', 'sh', ...node, BIN, 'probe', mock.url]);
  expect([await full.exited, full.stderr]).toEqual([2, expect.stringMatching(/Cannot write .*credentials.*EFBIG/)]);
  // Root writes to a read-only folder all the same.
  if (process.getuid() !== 0) {
    chmodSync(ann.folder, 0o500);
    await expect(signIn(mock)).rejects.toMatchObject({ code: 'credentials.unwritable' });
    chmodSync(ann.folder, 0o700);
  }
  expect(await signIn(mock)).toBe('Bearer opaque-token-2');
});

test('the browser comes back to the callback that was asked for, spelt as it was', async () => {
  const mock = await protectedServer();
  await signIn(mock, { callback: 'http://localhost:0/callback' });
  const [redirect] = JSON.parse(mock.sentTo('/register')[0].body).redirect_uris;
  expect(redirect).toMatch(/^http:\/\/localhost:[1-9]\d*\/callback$/);
  expect(mock.sentTo('/token')[0].form.redirect_uri).toBe(redirect);
});

test('nothing of one issuer goes to the next', async () => {
  const [mock, next] = await Promise.all([protectedServer(), protectedServer()]);
  const preRegistered = { clientId: 'mine', clientSecret: 'my-secret', anyIssuer: true };
  await signIn(mock, preRegistered);
  mock.routes[RESOURCE_PATH].authorization_servers = [next.origin];
  mock.takes = () => next.sentTo('/token').length > 0;
  await expect(signIn(mock, preRegistered)).rejects.toMatchObject({ code: 'auth.other-issuer' });
  await expect(signIn(mock, { issuer: mock.origin })).rejects.toMatchObject({ code: 'auth.other-issuer' });
  await signIn(mock);
  expect(next.sentTo('/register')).toHaveLength(1);
  expect(JSON.stringify(next.requests)).not.toMatch(/mine|refresh-1|Basic/);
  expect(ann.stored().issuer).toBe(next.origin);
});

test.each([
  { clientSecret: 'my-secret' },
  { clientKey: 'my-key' },
  { grant: { type: 'jwt-bearer', assertion: 'mine' } },
])('the library wants an issuer named for %j', (credentials) => {
  expect(() => oauth('http://127.0.0.1:1/mcp', { clientId: 'mine', ...credentials })).toThrow(/issuer that you name/);
});

test("one server's authorizer sends nothing to another", async () => {
  const [mock, other] = await Promise.all([protectedServer(), protectedServer()]);
  await signIn(mock);
  await expect(connect({ url: other.url, authorizer: oauth(mock.url) })).rejects.toThrow(/is not sent to/);
  expect(other.requests).toEqual([]);
});

test('a server that refuses every token costs one sign-in, not a loop', async () => {
  const mock = await protectedServer();
  mock.takes = () => false;
  await expect(signIn(mock)).rejects.toMatchObject({ status: 401, fix: expect.stringMatching(/has just given/) });
  expect(mock.sentTo('/authorize')).toHaveLength(1);
  expect(await ann.login(mock.url)).toMatchObject({ code: 3, json: { error: { code: 'auth.token-refused' } } });
});

test("a person's time is outside the request's deadline, and has a limit of its own", async () => {
  const mock = await protectedServer();
  const never = { browser() {}, signInMs: 50 };
  await expect(signIn(mock, never)).rejects.toThrow(/did not come back to http:\/\/127\.0\.0\.1:\d+\/callback/);
  const browser = (page) => new Promise((later) => setTimeout(later, 3_100)).then(() => consent(page));
  const client = await connect({ url: mock.url, authorizer: oauth(mock.url, { browser }) }, { timeoutMs: 3_000 });
  await client.close();
  expect(client.instructions).toBe('Bearer opaque-token-1');
});

describe('through the command line', () => {
  test('--dpop binds the stored tokens to one key, through a refresh', async () => {
    const mock = await protectedServer();
    expect((await ann.login(mock.url, ['--dpop'])).code).toBe(0);
    ann.editTokens(EXPIRED);
    const { stdout } = await ann.run('probe', mock.url);
    expect(mock.sentTo('/mcp').at(-1).headers.authorization, stdout).toBe('DPoP opaque-token-2');
    const proofs = mock.requests.flatMap(({ headers }) => headers.dpop ?? []);
    expect(new Set(proofs.map((proof) => decodeProtectedHeader(proof).jwk.x)).size).toBe(1);
    expect(new Set(proofs.map((proof) => decodeJwt(proof).jti)).size).toBe(proofs.length);
  });

  test('a JWT from a file, or an ID token from the environment, is exchanged for a token', async () => {
    const [mock, idp] = await Promise.all([protectedServer(), protectedServer()]);
    const flags = ['probe', mock.url, '--client-id', 'ci', '--issuer', mock.origin, '--grant'];
    const path = join(project({ jwt: '\ufeffa.b.c\r\n' }), 'jwt');
    expect((await ann.run(...flags, 'jwt-bearer', '--assertion', path)).code).toBe(0);
    idp.routes['/token'] = { access_token: 'id-jag', token_type: 'N_A' };
    const employee = user({ MCPRIG_ASSERTION: 'id-token' });
    expect((await employee.run(...flags, 'enterprise', '--idp', idp.origin)).code).toBe(0);
    expect(idp.sentTo('/token')[0].form).toMatchObject({ subject_token: 'id-token', audience: mock.origin });
    expect(mock.sentTo('/token').map(({ form }) => form.assertion)).toEqual(['a.b.c', 'id-jag']);
  });

  test('a secret is never sent to an issuer that only the server named', async () => {
    const mock = await protectedServer();
    const ci = user({ MCPRIG_CLIENT_SECRET: 'my-secret' });
    const { code, json } = await ci.run('probe', mock.url, '--grant', 'client-credentials', '--client-id', 'ci');
    expect([code, json.error.fix]).toEqual([2, 'Add --issuer URL.']);
    expect(mock.requests).toEqual([]);
  });

  test("the user's own header replaces the stored sign-in", async () => {
    const mock = await protectedServer();
    await signIn(mock);
    await ann.run('probe', mock.url, '-H', 'Authorization: Bearer by-hand');
    expect(mock.sentTo('/mcp').at(-1).headers.authorization).toBe('Bearer by-hand');
  });
});

test('a credential file that is newer or damaged is refused by name and left as it is', async () => {
  const mock = await protectedServer();
  await signIn(mock);
  const saved = readFileSync(ann.file(), 'utf8');
  writeFileSync(ann.file(), `\ufeff${saved.replaceAll('\n', '\r\n')}`);
  expect(await signIn(mock)).toBe('Bearer opaque-token-1');
  for (const [text, code] of [
    [saved.replace('"version": 1', '"version": 2'), 'credentials.newer'],
    [saved.slice(0, 50), 'credentials.damaged'],
  ]) {
    writeFileSync(ann.file(), text);
    await expect(signIn(mock)).rejects.toMatchObject({ code, message: expect.stringContaining(ann.file()) });
    expect(readFileSync(ann.file(), 'utf8')).toBe(text);
  }
});
