import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { beforeEach, describe, expect, test } from 'vitest';
import { http, initializeRequest, legacyRequest, modernRequest, textOf } from '../support/wire.js';
import { failureOf, labOnHttp, labOnStdio } from './lab.js';

const MiB = 2 ** 20;
const measure = (length) => ({ name: 'length', arguments: { text: 'x'.repeat(length) } });

const labs = {};
beforeEach(async () => {
  labs.stdio ??= labOnStdio();
  labs.HTTP ??= await labOnHttp();
});

describe.each(['stdio', 'HTTP'])('over %s', (transport) => {
  test('a request of 16 MiB is served', async () => {
    expect(textOf((await labs[transport].modern('tools/call', measure(16 * MiB))).result)).toBe(String(16 * MiB));
  });

  test('one over 32 MiB is refused by that limit, and the next is served', async () => {
    expect((await labs[transport].modern('tools/call', measure(32 * MiB))).error.message).toContain('limit of 32 MiB');
    expect(textOf((await labs[transport].modern('tools/call', measure(1))).result)).toBe('1');
  });

  test('one that nests too deeply is refused by that limit', async () => {
    const value = JSON.parse(`${'['.repeat(300)}${']'.repeat(300)}`);
    const { error } = await labs[transport].modern('tools/call', { name: 'echo', arguments: { value } });
    expect(error).toMatchObject({ code: -32600, message: expect.stringContaining('256 levels') });
  });
});

test('a declared length over the limit gets 413 before the body is sent', async () => {
  const socket = connect(new URL(labs.HTTP.url).port, '127.0.0.1');
  socket.write(
    `POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${33 * MiB}\r\n\r\n`,
  );
  expect(String(await once(socket, 'data'))).toMatch(/^HTTP\/1.1 413/);
  socket.resetAndDestroy();
  expect((await labs.HTTP.post('tools/list')).status).toBe(200);
});

test('a refusal reaches a client that sends everything before it reads, and then closes', async () => {
  const socket = connect(new URL(labs.HTTP.url).port, '127.0.0.1').pause();
  socket.write(`POST /mcp HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: ${20 * MiB}\r\n\r\n`);
  await Promise.race([promisify(socket.write).call(socket, Buffer.alloc(20 * MiB)), once(socket, 'close')]);
  expect(await text(socket)).toMatch(/^HTTP\/1.1 415/);
});

test('a chunked body is held to the same limit', async () => {
  const headers = { 'transfer-encoding': 'chunked' };
  expect((await http(labs.HTTP.url, { body: Buffer.alloc(33 * MiB, ' '), headers })).status).toBe(413);
});

test('10,000 legacy sessions are held at once', async () => {
  const agent = new Agent({ keepAlive: true });
  const body = JSON.stringify(initializeRequest('2025-11-25'));
  const sessions = [];
  const greetMany = async () => {
    while (sessions.length < 10_000) {
      const sent = request(labs.HTTP.url, { method: 'POST', agent, headers: { 'content-type': 'application/json' } });
      const [response] = await once(sent.end(body), 'response');
      sessions.push(response.resume().headers['mcp-session-id']);
    }
  };
  await Promise.all(Array.from({ length: 16 }, greetMany));
  agent.destroy();
  expect(new Set(sessions).size).toBe(sessions.length);
  for (const id of [sessions[0], sessions.at(-1)]) {
    expect((await http(labs.HTTP.url, { body: legacyRequest('ping'), headers: { 'mcp-session-id': id } })).status).toBe(
      200,
    );
  }
});

test('the call after 10,000 running ones is told to try again', async () => {
  const server = labOnStdio();
  const calls = Array.from({ length: 10_001 }, () => modernRequest('tools/call', { name: 'forever' }));
  server.send(calls.map((call) => JSON.stringify(call)).join('\n'));
  const { id, result } = await server.next(() => true);
  expect(id).toBe(calls.at(-1).id);
  expect(failureOf(result)).toMatchObject({ code: 'RATE_LIMITED', retryable: true });
  expect(textOf(result)).toContain('limit of 10000');
});
