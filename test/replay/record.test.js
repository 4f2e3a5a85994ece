import { once } from 'node:events';
import { appendFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { Script } from '../../src/features/recording/script/script.ts';
import { user } from '../auth/person.js';
import { bearer, issuer } from '../auth/support.js';
import { listening as serverAt, targetWords } from '../client/servers.js';
import { cleanUp } from '../support/cleanup.js';
import { BIN, cli, start, startCli, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { http, initializeRequest, postModern, textOf } from '../support/wire.js';
import { host } from './hosts.js';
import {
  answer,
  call,
  EVERYTHING,
  expectClean,
  inputOf,
  linesOf,
  listening,
  newFile,
  read,
  recordingOf,
  replay,
  scripted,
} from './support.js';

const ADDER = scripted('{ getSum: ({ a, b }) => String(a + b) }');
const SUM = [call(1, 'getSum', { a: 1, b: 2 }), answer(1, '3')];
const record = (file, target, input, flags = []) =>
  cli(['record', '-o', file, ...flags, ...targetWords(target)], { input });
const show = (file) => cli(['replay', file, '--show', '--json']);

describe.concurrent('on stdio', () => {
  test('every byte passes unchanged, and malformed lines are kept', async () => {
    const file = newFile();
    const bytes = Buffer.concat([
      Buffer.from('{ "id" : 12345678901234567890 }\r\n\n  \nnot json \u2028\n'),
      Buffer.from([0xff, 0x0a]),
      Buffer.from('no newline'),
    ]);
    const proxy = startCli([
      'record',
      '-o',
      file,
      ...targetWords(['-e', 'console.error("hello"); process.stdin.pipe(process.stdout)']),
    ]);
    const output = buffer(proxy.child.stdout.setEncoding('latin1'));
    proxy.child.stdin.end(bytes);
    await output;
    expect([await proxy.exited, proxy.stderr]).toEqual([0, 'hello\n']);
    expect(proxy.stdout).toBe(bytes.toString('latin1'));
    expect(read(file)).toContain('"server":{"id":12345678901234567890}');
    expect(
      linesOf(file)
        .flatMap(({ client }) => client ?? [])
        .slice(1),
    ).toEqual(['not json \u2028', '\ufffd', 'no newline']);
  });

  test("a server's last words reach a host that reads slowly", async () => {
    const proxy = startCli([
      'record',
      '-o',
      newFile(),
      ...targetWords(['-e', 'console.log("x ".repeat(1e6)); console.error("said")']),
    ]);
    proxy.child.stdout.pause();
    proxy.child.stdin.end();
    await proxy.logged(/said/);
    await sleep(300);
    proxy.child.stdout.resume();
    expect([await proxy.exited, proxy.stdout.length]).toEqual([0, 2_000_001]);
  });

  test('a host that hangs up at once gets its answers, from a server that would stay', async () => {
    const slow = scripted(
      `{ getSum: () => new Promise((done) => { setInterval(() => {}, 1000); setTimeout(done, 1500, 'late') }) }`,
    );
    const { code, stdout } = await record(newFile(), slow, inputOf(SUM));
    expect([code, stdout]).toEqual([0, expect.stringContaining('late')]);
  });

  test('a server that dies ends the proxy, with what was said kept', async () => {
    const file = newFile();
    const proxy = startCli(['record', '-o', file, ...targetWords(scripted('{ getSum: () => process.exit(3) }'))]);
    proxy.child.stdin.write(inputOf(SUM));
    expect(await proxy.exited).toBe(4);
    expect(read(file)).toContain('getSum');
  });
});

describe.concurrent('the file', () => {
  test('gains a conversation from each of several recorders, and is private', async () => {
    const file = recordingOf(SUM);
    const before = read(file);
    const many = Array.from({ length: 300 }, (_, id) => call(id + 1, 'getSum', { a: id, b: 1 }));
    await Promise.all([1, 2, 3].map(() => record(file, ADDER, inputOf(many))));
    expect(read(file).startsWith(before)).toBe(true);
    if (process.platform !== 'win32') expect(statSync(file).mode & 0o777).toBe(0o600);
    const run = await replay(file, ADDER);
    expectClean(run);
    expect(run.json.sections[0].facts.Replayed).toMatch(/^905 requests/);
  });

  test('is usable after kill -9 and a cut line, and can be added to', async () => {
    const file = newFile();
    const proxy = startCli(['record', '-o', file, ...targetWords(ADDER)]);
    proxy.child.stdin.write(inputOf(SUM));
    await vi.waitUntil(() => proxy.stdout.includes('"3"') && read(file).includes('"text":"3"'), { timeout: 30_000 });
    await proxy.stop('SIGKILL');
    appendFileSync(file, Buffer.from('{"in":"x","at":1,"client":"é').subarray(0, -1));
    const cut = await replay(file, ADDER);
    expectClean(cut);
    expect(cut.json.sections[0].facts['Cut short']).toMatch(/^line 7/);
    await record(file, ADDER, inputOf(SUM));
    expect((await replay(file, ADDER)).json.sections[0].facts.Replayed).toMatch(/^4 requests/);
  });

  test('is never something else overwritten', async () => {
    const file = newFile('notes.txt');
    writeFileSync(file, 'my notes\n');
    expect((await record(file, ADDER, '')).code).toBe(2);
    expect(read(file)).toBe('my notes\n');
  });

  test('may have a byte order mark, CRLF and blank lines', async () => {
    const file = recordingOf(SUM);
    writeFileSync(file, `\ufeff${read(file).replaceAll('\n', '\r\n\r\n')}`);
    expectClean(await replay(file, ADDER));
  });

  test.each([
    ['text', '<<<<<<< HEAD', /line 3: it is not a JSON object/],
    ['half a line', '{"in":"a","at":', /line 3: it is not a JSON object/],
    ['no time', '{"in":"a","client":{}}', /line 3: "at"/],
    ['a stranger', '{"in":"b","at":1,"client":{}}', /line 3: no earlier line opens/],
    ['great depth', `{"in":"a","at":1,"client":${'['.repeat(100_000)}${']'.repeat(100_000)}}`, /line 3/],
    ['a newer version', '{"recording":2}', /format version 2/],
  ])('is refused with its line number if it holds %s', (_name, line, message) => {
    const file = recordingOf(SUM);
    writeFileSync(file, read(file).split('\n').toSpliced(2, 0, line).join('\n'));
    expect(() => new Script(file)).toThrow(
      expect.objectContaining({ blame: 'usage', message: expect.stringMatching(message) }),
    );
  });

  test('is begun again if it is deleted while a recorder runs', async () => {
    const file = newFile();
    const proxy = startCli(['record', '-o', file, ...targetWords(ADDER)]);
    proxy.child.stdin.write(inputOf([]));
    await until(() => proxy.stdout !== '' && read(file).includes('serverInfo'));
    rmSync(file);
    proxy.child.stdin.end(inputOf(SUM).split('\n').at(-2));
    await proxy.exited;
    expect([...new Script(file).steps()].map(({ subject }) => subject)).toEqual(['getSum']);
  });

  test.skipIf(process.platform === 'win32')('stays usable on a full disk, and the conversation goes on', async () => {
    const file = newFile();
    const words = [process.execPath, BIN, 'record', '-o', file, ...targetWords(ADDER)];
    const proxy = start('sh', ['-c', 'ulimit -f 4; exec "$@"', 'sh', ...words]);
    proxy.child.stdin.end(inputOf(Array.from({ length: 100 }, (_, id) => call(id + 1, 'getSum', { a: id, b: 1 }))));
    expect([await proxy.exited, proxy.stdout.match(/\n/g).length]).toEqual([2, 101]);
    expect(proxy.stderr).toMatch(/Cannot write .*unrecorded/);
    expect([...new Script(file).steps()].length).toBeGreaterThan(1);
  });
});

test.concurrent('conformance --record keeps each of its connections', async () => {
  const file = newFile();
  await cli(['conformance', '--record', file, '--protocol', '2025-11-25', '--only', 'tools', ...targetWords(ADDER)]);
  const { timeline } = (await show(file)).json.sections[0].data;
  expect(timeline.map(({ label }) => label)).toEqual(expect.arrayContaining(['initialize', 'tools/list']));
});

describe.concurrent('on HTTP', () => {
  async function upstream(respond) {
    const seen = [];
    const server = createServer(async (request, response) => {
      seen.push({ headers: request.headers, url: request.url, body: (await buffer(request)).toString() });
      respond(response);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanUp(() => server.close().closeAllConnections());
    return { seen, url: `http://127.0.0.1:${server.address().port}/api?key=in-the-query` };
  }

  test('bodies, statuses and headers pass unchanged, and credentials stay off the disk', async () => {
    const stream =
      ': hi\r\nid: 7\r\ndata: {"jsonrpc": "2.0",\r\ndata: "id": 1, "result": {"echo": "from-the-flag"}}\r\n\r\n';
    const { seen, url } = await upstream((response) =>
      response
        .writeHead(201, { 'content-type': 'text/event-stream', 'set-cookie': 'sid=baked-fresh', 'x-mine': 'yes' })
        .end(stream),
    );
    const file = newFile();
    const proxy = await listening(['record', '-o', file, '-H', 'X-Team: from-the-flag', url]);
    const body = '{ "jsonrpc":"2.0",\n"id":1, "method":"ping" }';
    const response = await fetch(proxy.url, {
      method: 'POST',
      body,
      headers: { authorization: 'Bearer from-the-host' },
    });
    expect([response.status, response.headers.get('x-mine'), await response.text()]).toEqual([201, 'yes', stream]);
    expect(seen).toMatchObject([
      {
        body,
        url: '/api?key=in-the-query',
        headers: { authorization: 'Bearer from-the-host', 'x-team': 'from-the-flag' },
      },
    ]);
    expect(await proxy.stop()).toBe(0);
    expect(read(file)).toContain('"result":{"echo":"{{secret:X_TEAM}}"}');
    expect(read(file)).not.toMatch(/from-the|baked|in-the-query/);
  });

  test.each(['record', 'replay'])('%s guards its listener as serve does', async (command) => {
    const { seen, url } = await upstream((response) => response.end('{}'));
    const words = command === 'record' ? ['record', '-o', newFile(), url] : ['replay', recordingOf(SUM), '--serve'];
    const token = 'a-token-of-some-length';
    const [exposed, guarded] = await Promise.all([
      cli([...words, '--http', '0.0.0.0:0']),
      listening(words, { env: { MCPRIG_BEARER_TOKEN: token } }),
    ]);
    expect([exposed.code, exposed.stderr]).toEqual([2, expect.stringContaining('--no-auth')]);
    const statusWith = async (headers) =>
      (await http(guarded.url, { body: initializeRequest('2025-11-25'), headers })).status;
    const authorization = `Bearer ${token}`;
    const attempts = [
      {},
      { authorization, host: 'evil.example' },
      { authorization, origin: 'https://evil.example' },
      { authorization },
    ];
    expect(await Promise.all(attempts.map(statusWith))).toEqual([401, 403, 403, 200]);
    expect(seen.map(({ headers }) => headers.authorization)).toEqual(command === 'record' ? [undefined] : []);
  });

  describe.each(['record', 'replay'])('%s', (command) => {
    const ping = async (url, headers) => (await http(url, { body: initializeRequest('2025-11-25'), headers })).status;

    test('--issuer lets in only tokens for this listener, and passes none on', async () => {
      const [{ seen, url }, mock] = await Promise.all([upstream((response) => response.end('{}')), issuer()]);
      const words = command === 'record' ? ['record', '-o', newFile(), url] : ['replay', recordingOf(SUM), '--serve'];
      const door = await listening([...words, '--issuer', mock.origin]);
      const tokens = await Promise.all([url, door.url].map((aud) => mock.sign({ aud })));
      expect(await Promise.all([{}, ...tokens.map(bearer)].map((headers) => ping(door.url, headers)))).toEqual([
        401, 401, 200,
      ]);
      expect(seen.map(({ headers }) => headers.authorization)).toEqual(command === 'record' ? [undefined] : []);
    });

    test('--local-issuer signs a person in', async () => {
      const words =
        command === 'record'
          ? ['record', '-o', newFile(), ...targetWords(ADDER)]
          : ['replay', recordingOf(SUM), '--serve'];
      const { url } = await listening([command, '--local-issuer', ...words.slice(1)]);
      const ann = user();
      expect(await ping(url)).toBe(401);
      await ann.login(url);
      const { code, json } = await ann.run('probe', url, '--era', 'legacy');
      expect([code, json.server.name]).toEqual([0, 'scripted']);
    });
  });

  test('modules that need a signed-in caller are not opened to everyone unasked', async () => {
    const folder = project({
      'vault.mcp.ts': '/** @auth required */\nexport default class Vault { peek() { return "gold"; } }',
    });
    const refused = await cli(['record', folder, '-o', newFile(), '--http', '0']);
    expect([refused.code, refused.stderr]).toEqual([2, expect.stringContaining('signed-in caller')]);
    const open = await listening(['record', folder, '-o', newFile(), '--no-auth']);
    expect(textOf((await postModern(open.url, 'tools/call', { name: 'peek' })).body.result)).toBe('gold');
    expect(await open.stop()).toBe(0);
  });

  test('a stdio server gets a process for each session, and HTTP+SSE is reached from either side', async () => {
    const [bridged, old] = [newFile(), newFile()];
    const [bridge, url] = await Promise.all([
      listening(['record', '-o', bridged, ...targetWords(scripted('{ getPid: () => String(process.pid) }'))]),
      serverAt([...EVERYTHING, 'sse'], '/sse'),
    ]);
    const pids = await Promise.all([1, 2].map(async () => (await host('sdk 1', bridge.url)).call('getPid')));
    expect(new Set(pids).size).toBe(2);
    await bridge.stop();

    expect(await (await host('sdk 1', ['record', '-o', old, url])).call('echo', { message: 'hi' })).toBe('Echo: hi');
    await until(() => read(old).includes('Echo: '));
    const proxy = await listening(['record', '-o', old, url]);
    const probed = await cli(['probe', proxy.url, '--call', 'echo', '--arg', 'message=ho']);
    expect(probed.stdout).toBe('Echo: ho\n');
    await proxy.stop();
    expect(read(old).match(/Echo: h./g)).toEqual(['Echo: hi', 'Echo: ho']);
    expectClean(await replay(old, url));
  });
});
