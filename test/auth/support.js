import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { cleanUp } from '../support/cleanup.js';
import { repoPath } from '../support/project.js';

export const VAULT = repoPath('test/auth/fixtures/vault.mcp.ts');
export const ALL_MODULES = repoPath('test/auth/fixtures');

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

/** A loopback site. A route is a JSON value, or a function that gives one or answers by itself. */
export async function site(routes = {}, create = createServer) {
  const requests = [];
  const server = create(async (request, response) => {
    const url = new URL(request.url, origin);
    const seen = { path: url.pathname, query: url.searchParams, headers: request.headers, body: await text(request) };
    requests.push(Object.assign(seen, { form: Object.fromEntries(new URLSearchParams(seen.body)) }));
    const route = routes[seen.path];
    const json = typeof route === 'function' ? await route(seen, response) : route;
    if (response.headersSent) return;
    if (json === undefined) response.statusCode = 404;
    response.setHeader('content-type', 'application/json').end(JSON.stringify(json));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `${create === createServer ? 'http' : 'https'}://127.0.0.1:${server.address().port}`;
  cleanUp(() => server.close().closeAllConnections());
  return { origin, routes, requests, sentTo: (path) => requests.filter((request) => request.path === path) };
}

/** An issuer that signs whatever a test asks it to. */
export async function issuer(metadata = {}) {
  const mock = await site();
  const { origin, routes } = mock;
  mock.metadata = { issuer: origin, jwks_uri: `${origin}/keys`, ...metadata };
  routes['/.well-known/oauth-authorization-server'] = () => mock.metadata;
  let keys = 0;
  mock.rotate = async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    mock.key = { kid: `key-${++keys}`, privateKey };
    routes['/keys'] = { keys: [{ ...(await exportJWK(publicKey)), kid: mock.key.kid }] };
  };
  mock.sign = (claims, { kid, privateKey, alg = 'ES256' } = mock.key) =>
    new SignJWT({ iss: origin, sub: 'ann', exp: Math.floor(Date.now() / 1000) + 600, ...claims })
      .setProtectedHeader({ alg, kid })
      .sign(privateKey);
  await mock.rotate();
  return mock;
}
