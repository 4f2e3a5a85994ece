import { request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { expect, test } from 'vitest';
import { selfSigned } from '../client/certificate.js';
import { listen, MODERN_SERVER, mockHttp, probe } from '../client/servers.js';
import { project } from '../support/project.js';

const tls = selfSigned();
const trusting = () => ({ NODE_EXTRA_CA_CERTS: join(project({ 'ca.pem': tls.cert }), 'ca.pem') });

/** A proxy that leads to one server, whatever it is asked for. */
async function proxyTo(url) {
  const { hostname, port } = new URL(url);
  const asked = [];
  const proxy = await listen((incoming, outgoing) => {
    asked.push(incoming.url);
    const onward = request(url, { method: incoming.method, headers: incoming.headers }, (response) =>
      response.pipe(outgoing.writeHead(response.statusCode, response.headers)),
    );
    incoming.pipe(onward);
  });
  proxy.on('connect', (incoming, socket) => {
    asked.push(`CONNECT ${incoming.url}`);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, hostname), socket, () => {});
  });
  return { origin: proxy.origin, asked };
}

test.each([
  ['HTTP_PROXY', (origin) => ({ HTTP_PROXY: origin }), true],
  ['http_proxy with no scheme', (origin) => ({ http_proxy: origin.slice('http://'.length) }), true],
  ['NO_PROXY', (origin) => ({ HTTP_PROXY: origin, NO_PROXY: '127.0.0.1' }), false],
])('%s is honoured', async (_name, envOf, isUsed) => {
  const { url } = await mockHttp(MODERN_SERVER);
  const proxy = await proxyTo(url);
  expect((await probe(url, [], { env: envOf(proxy.origin) })).code).toBe(0);
  expect(proxy.asked.includes(url)).toBe(isUsed);
});

test('credentials for plain HTTP on loopback go through no proxy', async () => {
  const server = await mockHttp(MODERN_SERVER);
  const proxy = await proxyTo(server.url);
  const { code } = await probe(server.url, ['-H', 'X-Api-Key: for-this-machine'], {
    env: { HTTP_PROXY: proxy.origin },
  });
  expect([code, proxy.asked]).toEqual([0, []]);
});

test('HTTPS_PROXY is tunnelled through', async () => {
  const { url } = await mockHttp(MODERN_SERVER, tls);
  const proxy = await proxyTo(url);
  expect((await probe(url, [], { env: { HTTPS_PROXY: proxy.origin, ...trusting() } })).code).toBe(0);
  expect(proxy.asked).toContain(`CONNECT ${new URL(url).host}`);
});

test('a proxy that is down or misspelt is named, without its password', async () => {
  const { url } = await mockHttp(MODERN_SERVER);
  const gone = await listen(() => {});
  gone.stop();
  const down = await probe(url, [], { env: { HTTP_PROXY: gone.origin.replace('//', '//ann:hunter22@') } });
  const misspelt = await probe(url, [], { env: { HTTP_PROXY: 'htp://ann:hunter22@127.0.0.1' } });
  expect([down.code, misspelt.code]).toEqual([4, 2]);
  for (const { stderr } of [down, misspelt]) {
    expect(stderr).toContain('HTTP_PROXY');
    expect(stderr).not.toContain('hunter22');
  }
});

test('TLS failures say what to do', async () => {
  const [secure, plain] = [await mockHttp(MODERN_SERVER, tls), await mockHttp(MODERN_SERVER)];
  const results = await Promise.all([
    probe(secure.url, ['--json']),
    probe(secure.url.replace('127.0.0.1', 'localhost'), ['--json'], { env: trusting() }),
    probe(plain.url.replace('http:', 'https:'), ['--json']),
  ]);
  expect(results.map(({ code, json }) => [code, json.error.fix])).toEqual([
    [4, expect.stringContaining('NODE_EXTRA_CA_CERTS')],
    [4, expect.stringContaining('certificate lists')],
    [4, expect.stringContaining('use http://')],
  ]);
});
