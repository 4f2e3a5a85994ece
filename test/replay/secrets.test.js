import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { Recorder } from '../../src/features/recording/record/recorder.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { targetWords } from '../client/servers.js';
import { cli, serveHttp, startCli, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { runs } from '../support/runs.js';
import { postModern } from '../support/wire.js';
import {
  ALL,
  answer,
  call,
  expectClean,
  findingsOf,
  inputOf,
  linesOf,
  listening,
  newFile,
  pathsOf,
  read,
  recordingOf,
  replay,
  scripted,
} from './support.js';

const frame = (kind) => (message) => ({ kind, frame: JSON.stringify({ jsonrpc: '2.0', ...message }) });
const [sent, received] = [frame('sent'), frame('received')];
const calling = (args, name = 'work') => sent({ id: 1, method: 'tools/call', params: { name, arguments: args } });
const saying = (text) => received({ id: 1, result: { content: [{ type: 'text', text }] } });
const listing = (inputSchema) => received({ id: 0, result: { tools: [{ name: 'work', inputSchema }] } });
const posting = (headers) => ({ kind: 'request', method: 'POST', url: '', headers });
const base64 = (text) => Buffer.from(text).toString('base64');
const turn = () => new Promise(setImmediate);

/** Records the events, each in a turn of its own. `work` is a tool that the server lists, unless `lister` is given. */
async function recorded(events, { env = {}, redact, file = newFile(), lister = listsWork, warn = expect.fail } = {}) {
  const secrets = new Redactor();
  for (const [name, value] of Object.entries(env)) secrets.add(name, value);
  const recorder = new Recorder(file, secrets, redact, warn);
  const watch = recorder.conversation('http', { lister });
  for (const event of events) {
    watch(event);
    await turn();
  }
  await recorder.listed();
  recorder.close();
  return file;
}

const lists = (inputSchema) => async (_host, onMessage) => onMessage(JSON.parse(listing(inputSchema).frame));
const listsWork = lists({});

const HIDDEN = { type: 'string', writeOnly: true };

/** The ways in which a secret first shows itself. */
const SOURCES = {
  env: (secret) => ({ env: { SHOP_SETTING: secret }, events: [] }),
  redact: (secret) => ({ redact: [secret], events: [] }),
  header: (secret) => ({ events: [posting({ 'x-api-key': secret })] }),
  field: (secret) => ({ events: [calling({ deep: [{ password: secret }] })] }),
  namedPair: (secret) => ({ events: [calling({ env: [{ name: 'API_KEY', value: secret }] })] }),
  group: (secret) => ({ events: [calling({ credentials: { blue: [secret] } })] }),
  addedField: (secret) => ({ redact: ['ssn'], events: [calling({ ssn: secret })] }),
  result: (secret) => ({ events: [received({ id: 1, result: { structuredContent: { accessToken: secret } } })] }),
  jsonText: (secret) => ({ events: [saying(JSON.stringify({ inner: JSON.stringify({ client_secret: secret }) }))] }),
  loggedFirst: (secret) => ({
    events: [
      received({ method: 'notifications/message', params: { data: `made ${secret}` } }),
      received({ id: 1, result: { apiKey: secret } }),
    ],
  }),
  writeOnly: (secret) => ({
    events: [
      listing({ properties: { code: HIDDEN } }),
      posting({ 'mcp-param-code': `=?base64?${base64(secret)}?=` }),
      calling({ code: secret }),
    ],
  }),
  writeOnlyByRef: (secret) => ({
    events: [
      listing({ properties: { a: { anyOf: [{ $ref: '#/$defs/b' }] } }, $defs: { b: HIDDEN } }),
      calling({ a: secret }),
    ],
  }),
  listedLate: (secret) => ({
    events: [
      sent({ id: 0, method: 'tools/list' }),
      calling({ code: secret }),
      listing({ properties: { code: HIDDEN } }),
    ],
  }),
  neverListed: (secret) => ({ lister: lists({ properties: { code: HIDDEN } }), events: [calling({ code: secret })] }),
  unlistable: (secret) => ({
    lister: () => Promise.reject(new Error('No.')),
    warn: () => {},
    events: [calling({ deep: [secret] })],
  }),
  form: (secret) => ({
    events: [
      received({
        id: 'q',
        method: 'elicitation/create',
        params: { requestedSchema: { properties: { code: { type: 'string', format: 'password' } } } },
      }),
      sent({ id: 'q', result: { action: 'accept', content: { code: secret } } }),
    ],
  }),
  schemaDefault: (secret) => ({ events: [listing({ properties: { apiKey: { type: 'string', default: secret } } })] }),
};

const ECHOES = [
  (secret) => saying(`Wrong: ${secret}.`),
  (secret) => saying(JSON.stringify({ echoed: [secret] }, null, 2)),
  (secret) => saying(`Got ${JSON.stringify({ echoed: secret })}`),
  (secret) => saying(`https://example.com/?q=${encodeURIComponent(secret)}`),
  (secret) => saying(base64(`a:${secret}`)),
  (secret) => received({ id: 1, error: { code: 1, message: secret, data: { [secret]: 1 } } }),
  (secret) => ({ kind: 'received', frame: `debug: got ${secret}` }),
  (secret) => ({ kind: 'sent', frame: `{"cut": ${JSON.stringify(secret)}` }),
  (secret) => posting({ 'mcp-param-other': `=?base64?${base64(secret)}?=`, 'x-unknown': secret }),
  (secret) => calling({ note: `${secret}${secret}` }),
];

test('no planted secret reaches the file', async () => {
  const noise = fc.string({ unit: 'grapheme', maxLength: 6 });
  const core = fc.stringMatching(/^[G-Zg-z]{9}\d$/);
  await fc.assert(
    fc.asyncProperty(
      noise,
      core,
      noise,
      fc.constantFrom(...Object.keys(SOURCES)),
      fc.shuffledSubarray(ECHOES, { minLength: 1 }),
      fc.nat(ECHOES.length),
      async (before, middle, after, source, echoes, early) => {
        const secret = `s${before}${middle}${after}!`;
        const { events, ...settings } = SOURCES[source](secret);
        // Some of the echoes are on disk before anything shows that they are secret.
        const all = echoes.map((echo) => echo(secret)).toSpliced(early, 0, saying('so far'), ...events);
        const file = await recorded(all, settings);
        const decoded = read(file).replace(
          /[A-Za-z\d+/]{12,}/g,
          (run) => `${run} ${[0, 1, 2, 3].map((skip) => Buffer.from(run.slice(skip), 'base64'))}`,
        );
        expect(decoded.replaceAll('_', '').toLowerCase()).not.toContain(middle.toLowerCase());
        expect(linesOf(file)).toHaveLength(all.length + 1);
      },
    ),
    runs(400),
  );
});

test.each([
  ['a bearer token', [posting({ authorization: 'Bearer plainword' }), saying('got plainword')], 'plainword'],
  [
    'a basic password',
    [posting({ authorization: `Basic ${base64('ada:open sesame')}` }), saying('open sesame')],
    'sesame',
  ],
  ['a cookie', [posting({ cookie: 'a=1; sid=crumbs-123' }), saying('crumbs-123')], 'crumbs'],
  ['a token shape', [saying(`use ghp_${'a1'.repeat(18)}`)], 'a1a1'],
  ['a token as a key', [received({ id: 1, result: { [`ghp_${'a1'.repeat(18)}`]: true } })], 'a1a1'],
  ['a short password', [calling({ password: 'x9' })], 'x9'],
  ['a password in a cut line', [{ kind: 'sent', frame: '{"password": "q7", "a' }], 'q7'],
  ['a password in a stray line', [{ kind: 'received', frame: 'login password: sesame' }], 'sesame'],
  [
    'a write-only number',
    [
      listing({ properties: { pin: { type: 'integer', writeOnly: true } } }),
      calling({ pin: 98765 }),
      saying('pin 98765'),
    ],
    '98765',
  ],
  ['what a pattern finds', [saying('card 4111-1111')], '4111-1111'],
])('%s is masked', async (_name, events, secret) => {
  const text = read(await recorded(events, { redact: ['/\\d{4}-\\d{4}/'] }));
  expect(text).toContain('{{secret:');
  expect(text).not.toContain(secret);
});

describe('a tool that the host has not listed', () => {
  const other = calling({ code: 'sesame' }, 'other');
  const changed = received({ method: 'notifications/tools/list_changed' });

  test('is looked up once, and only its write-only arguments are masked', async () => {
    const lister = vi.fn(lists({ properties: { code: HIDDEN } }));
    const file = await recorded([calling({ code: 'sesame', door: 'front' }), calling({ door: 'back' })], { lister });
    expect(linesOf(file).flatMap(({ client }) => client?.params.arguments ?? [])).toEqual([
      { code: '{{secret:CODE}}', door: 'front' },
      { door: 'back' },
    ]);
    expect(lister).toHaveBeenCalledOnce();
  });

  test('is not looked up if it has no arguments, or the host saw the whole list', async () => {
    const events = [calling({}), sent({ id: 0, method: 'tools/list' }), listing({}), other];
    expect(read(await recorded(events, { lister: expect.fail }))).toContain('sesame');
  });

  test('has all its arguments masked, with a warning, if its session may have tools of its own', async () => {
    const warn = vi.fn();
    expect(read(await recorded([changed, other, other], { warn }))).toContain('{"code":"{{secret:UNLISTED}}"}');
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/"other" may be write-only/)]]);
  });
});

describe('a secret that is learnt late', () => {
  const told = saying('Your key is k-12345, sesame.');
  const shown = calling({ apiKey: 'k-12345', password: 'sesame' });

  test('leaves earlier conversations too, but for common words, and every other byte stays', async () => {
    const file = recordingOf([call(1, 'getKey'), answer(1, 'k-12345 sesame'), call(2, 'getKey'), answer(2, 'sesame')]);
    writeFileSync(file, `\ufeff${read(file).replaceAll('\n', '\r\n')}{ "ignore": "k-1" }\r\n`);
    const [before, link] = [read(file), newFile()];
    symlinkSync(file, link);
    await recorded([told, shown], { file: link });
    expect(read(file).startsWith(before.replace('k-12345', '{{secret:API_KEY}}'))).toBe(true);
    expect(read(file)).toContain('Your key is {{secret:API_KEY}}, {{secret:PASSWORD}}.');
    expect(readdirSync(dirname(file))).toEqual(['talk.jsonl']);
  });

  test('is masked although a crash left a draft', async () => {
    const file = newFile();
    writeFileSync(`${file}.mcprig-draft`, 'half');
    utimesSync(`${file}.mcprig-draft`, 0, 0);
    expect(read(await recorded([told, shown], { file }))).not.toContain('k-12345');
    expect(existsSync(`${file}.mcprig-draft`)).toBe(false);
  });

  test.skipIf(!process.getuid?.())('is an error if the folder is read-only', async () => {
    const file = newFile();
    const recorder = new Recorder(file, new Redactor(), undefined, () => {});
    const watch = recorder.conversation('http');
    watch(told);
    await turn();
    watch(received({ id: 2, result: { apiKey: 'k-12345' } }));
    chmodSync(dirname(file), 0o500);
    expect(() => recorder.close()).toThrow(/may hold a secret/);
    chmodSync(dirname(file), 0o700);
  });
});

test('plain values, protocol fields and schemas are left alone', async () => {
  const events = [
    listing({
      type: 'object',
      properties: { password: { type: 'string', description: 'Your password: keep it safe' } },
      required: ['password'],
    }),
    sent({
      id: 1,
      method: 'tools/call',
      params: {
        name: 'work',
        arguments: { pageToken: 'page-2222', debug: '1' },
        _meta: { progressToken: 'abcd-1234' },
      },
    }),
    received({ id: 2, method: 'sampling/createMessage', params: { maxTokens: 4000 } }),
    saying('{"pass": 12, "passwordSet": true}'),
  ];
  const lines = linesOf(await recorded(events, { env: { DEBUG: '1', MODE: 'text' } })).slice(1);
  expect(lines.map(({ client, server }) => client ?? server)).toEqual(events.map((event) => JSON.parse(event.frame)));
});

test('a password that is a word of the protocol breaks no message', async () => {
  const [, request, reply] = linesOf(await recorded([calling({ password: 'text' }), saying('ok')]));
  expect(request.client.params.arguments).toEqual({ password: '{{secret:PASSWORD}}' });
  expect(reply.server.result).toEqual({ content: [{ type: 'text', text: 'ok' }] });
});

describe.concurrent('through the command line', () => {
  const BANK = scripted(`{
    getIn: ({ password }) => password === 'open sesame' ? JSON.stringify({ accessToken: globalThis.token = 't' + Math.random() }) : 'Wrong',
    getKey: () => 'The key is ' + process.env.BANK_KEY + '.',
    getBalance: ({ accessToken }) => accessToken === globalThis.token ? '12' : 'Stale ' + accessToken,
  }`);
  const login = [
    call(1, 'getIn', { password: '{{secret:PASSWORD}}' }),
    answer(1, '{"accessToken":"{{secret:ACCESS_TOKEN}}"}'),
  ];
  const withPassword = { env: { MCPRIG_SECRET_PASSWORD: 'open sesame' } };

  test('record and probe mask --env, and the recording still matches', async () => {
    const [file, settings] = [newFile(), ['-e', 'BANK_KEY=golden-key']];
    const proxied = await cli(['record', '-o', file, ...settings, ...targetWords(BANK)], {
      input: inputOf([call(1, 'getKey')]),
    });
    await cli(['probe', '--record', file, '--call', 'getKey', ...settings, ...targetWords(BANK)]);
    expect(proxied.stdout).toContain('golden-key');
    expect(read(file).match(/The key is [^.]*/g)).toEqual(Array(2).fill('The key is {{secret:BANK_KEY}}'));
    expectClean(await replay(file, BANK, ['-e', 'BANK_KEY=silver-key']));
  });

  test.each(['stdio', 'HTTP'])('on %s, a write-only field is masked although nobody listed its tool', async (front) => {
    const file = newFile();
    const folder = project({
      'door.mcp.js': `
        const inputSchema = { type: 'object', properties: { knock: { type: 'string', writeOnly: true }, door: { type: 'string' } } };
        export const tools = [{ name: 'open', inputSchema, run: ({ knock }) => 'Heard ' + knock }];`,
    });
    const args = { knock: 'three-raps', door: 'front' };
    if (front === 'stdio') {
      const { stdout } = await cli(['record', '-o', file, folder], { input: inputOf([call(1, 'open', args)]) });
      expect(stdout.trim().split('\n')).toEqual([expect.any(String), expect.stringContaining('Heard three-raps')]);
    } else {
      // The server lists its tools only to the host's own token.
      const token = 'a-token-of-some-length';
      const { url } = await serveHttp(folder, [], { env: { MCPRIG_BEARER_TOKEN: token } });
      const proxy = await listening(['record', '-o', file, url]);
      const headers = { authorization: `Bearer ${token}` };
      await postModern(proxy.url, 'tools/call', { name: 'open', arguments: args }, { headers });
      await until(() => read(file).includes('Heard'));
    }
    expect(read(file)).toContain('{"knock":"{{secret:KNOCK}}","door":"front"}');
    expect(read(file)).not.toMatch(/three-raps|tools\/list/);
  });

  test('recorders that rewrite one file at once lose no line and leave no secret', async () => {
    const file = newFile();
    const server = scripted(`{ getEcho: () => 'ok' }`);
    const ids = Array.from({ length: 100 }, (_, index) => index + 1);
    const recordOne = async (name) => {
      const proxy = startCli(['record', '-o', file, ...targetWords(server)]);
      const say = (id, method, params) => {
        proxy.child.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
        return once(proxy.child.stdout, 'data');
      };
      await say(0, 'tools/list');
      for (const id of ids) {
        const args = { note: `late-${name}${id}-x`, password: `late-${name}${id - 1}-x` };
        await say(id, 'tools/call', {
          name: 'getEcho',
          arguments: id < ids.length ? args : { password: args.password },
        });
      }
      proxy.child.stdin.end();
      return proxy.exited;
    };
    expect(await Promise.all(['a', 'b', 'c'].map(recordOne))).toEqual([0, 0, 0]);
    expect(read(file)).not.toContain('late-');
    const lines = linesOf(file);
    const idsIn = ({ conversation }) =>
      lines.filter((line) => line.in === conversation).map(({ client, server }) => (client ?? server).id);
    expect(lines.filter(({ recording }) => recording).map(idsIn)).toEqual(
      Array(3).fill([0, ...ids].flatMap((id) => [id, id])),
    );
  });

  test('a placeholder is filled from its variable, and a token that the server mints is carried on', async () => {
    const file = recordingOf([
      ...login,
      call(2, 'getBalance', { accessToken: '{{secret:ACCESS_TOKEN}}' }),
      answer(2, '12'),
    ]);
    const run = await replay(file, BANK, [], withPassword);
    expectClean(run);
    expect(run.json.sections[0].facts['Not compared']).toContain('ACCESS_TOKEN');
  });

  test('no other variable fills one, and the report names the one that would', async () => {
    const run = await replay(recordingOf(login), BANK, [], { env: { PASSWORD: 'open sesame' } });
    expect(pathsOf(run)).toEqual(['getIn#result/content/0/text']);
    expect(findingsOf(run).at(-1).fix).toContain('MCPRIG_SECRET_PASSWORD');
  });

  test('neither a report nor an update holds a live secret', async () => {
    const leaky = scripted(
      `{ getIn: ({ password }) => JSON.stringify({ accessToken: 'minted-99', refreshToken: 'fresh-77', hint: 'not ' + password + ' or minted-99' }) }`,
    );
    const [file, html] = [recordingOf(login), newFile('report.html')];
    const { stdout, code } = await replay(file, leaky, ['--report', `html=${html}`], withPassword);
    expect(code).toBe(1);
    expectClean(await replay(file, leaky, [...ALL, '--update'], withPassword));
    expect(read(file)).toContain('not {{secret:PASSWORD}} or {{secret:ACCESS_TOKEN}}');
    expect(stdout + read(html) + read(file)).not.toMatch(/sesame|minted-99|fresh-77/);
  });

  test('an update is refused when a secret can no longer be told from its text', async () => {
    const file = recordingOf([call(1, 'getKey'), answer(1, 'Card: {{secret:REDACTED}}')]);
    const moved = scripted(`{ getKey: () => 'Your number is 4111' }`);
    const [shown, updated] = [await replay(file, moved), await replay(file, moved, ['--update'])];
    expect([shown.code, updated.code]).toEqual([1, 2]);
    expect(shown.stdout + read(file)).not.toContain('4111');
  });
});

test('--update wants the --redact of the recording again', async () => {
  const file = newFile();
  const server = (ssn, page) => scripted(`{ getIt: () => JSON.stringify({ ssn: '${ssn}', page: ${page} }) }`);
  await cli(['record', '-o', file, '--redact', 'ssn', ...targetWords(server('111-11', 1))], {
    input: inputOf([call(1, 'getIt')]),
  });
  const before = read(file);
  expect((await replay(file, server('222-22', 2), ['--update'])).json.error.message).toMatch(/1 --redact flag/);
  expect(read(file)).toBe(before);
  await replay(file, server('222-22', 2), ['--update', '--redact', 'ssn']);
  expect(read(file)).toMatch(/page\\":2/);
  expect(read(file)).not.toMatch(/222-22/);
});
