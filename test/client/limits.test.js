// Each of the client's limits, at its edge. The source is imported, so that the large ones can be made small.
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/connect.ts';
import { limits } from '../../src/common/limits.ts';
import { LEGACY_SERVER, MODERN_SERVER, mockHttp, mockStdio, text, tool } from './servers.js';

function lower(name, value) {
  const before = limits[name];
  limits[name] = value;
  onTestFinished(() => {
    limits[name] = before;
  });
}

async function clientOf(target, options) {
  const client = await connect(target.url ? { url: target.url } : { command: process.execPath, args: target }, options);
  onTestFinished(() => client.close());
  return client;
}

describe('one message', () => {
  const reply = (id, bytes) => JSON.stringify({ jsonrpc: '2.0', id, result: {} }).padEnd(bytes);
  const overHttp = (send) => () => mockHttp({ ...LEGACY_SERVER, sized: send });

  test.each([
    ['a line', () => mockStdio(`on.sized = ({ id, params }) => console.log((${reply})(id, params.bytes));`)],
    ['a body', overHttp(({ id, params, status }) => status(200, {}, reply(id, params.bytes)))],
    ['an event', overHttp(({ id, params, event }) => event(`data:${reply(id, params.bytes - 7)}\n\n`))],
  ])('as %s', async (_how, serve) => {
    lower('replyBytes', 4096);
    const client = await clientOf(await serve());
    expect(await client.send('sized', { bytes: 4096 })).toEqual({});
    await expect(client.send('sized', { bytes: 4097 })).rejects.toThrow('over the limit of 4 KiB');
  });
});

describe('a list whose cursor never repeats', () => {
  // With its brackets and its cursor, a page is 1 KiB.
  const item = tool('x'.repeat(1024 - 3 - JSON.stringify(tool('')).length));
  const listOf = async (pages) => {
    const page = ({ params: { cursor = 1 } }) => ({
      tools: [item],
      nextCursor: cursor < pages ? `${+cursor + 1}` : null,
    });
    return (await clientOf(await mockHttp({ ...MODERN_SERVER, 'tools/list': page }))).list('tools');
  };

  test.each([
    ['listPages', 4, '4 pages'],
    ['listBytes', 3 * 1024, '3 KiB'],
  ])('ends at %s', async (name, value, words) => {
    lower(name, value);
    expect(await listOf(4)).toHaveLength(4);
    await expect(listOf(5)).rejects.toThrow(`never ends: it passed the limit of ${words}`);
  });
});

test('the questions of one round', async () => {
  const client = await clientOf(
    await mockHttp({
      ...MODERN_SERVER,
      'tools/call'({ params }) {
        const asked = Array.from({ length: params.arguments.count }, (_, key) => [key, { method: 'roots/list' }]);
        return params.inputResponses
          ? text('done')
          : { resultType: 'input_required', inputRequests: Object.fromEntries(asked) };
      },
    }),
    { answer: { roots: () => ({ roots: [] }) } },
  );
  expect(await client.callTool('work', { count: 50 })).toEqual(text('done'));
  await expect(client.callTool('work', { count: 51 })).rejects.toThrow('limit of 50 input requests');
});

describe('a server that asks and takes no answer', () => {
  test.each([
    [55, []],
    [56, [expect.stringContaining('limit of 5 open requests')]],
  ])('%i times during one call, over HTTP', async (count, expected) => {
    lower('owedAnswers', 5);
    const warnings = [];
    const server = await mockHttp({
      ...LEGACY_SERVER,
      reply() {},
      'tools/call'({ event, id }) {
        for (let sent = 0; sent < count; sent++) event({ id: `ping ${sent}`, method: 'ping' });
        event({ id, result: text('done') });
      },
    });
    const client = await clientOf(server, { onWarning: (message) => warnings.push(message) });
    expect(await client.callTool('work')).toEqual(text('done'));
    await expect.poll(() => server.seen('reply').length).toBe(55);
    expect(warnings).toEqual(expected);
    server.stop();
  });

  test('gets only what its pipe holds and the limit allows, on stdio', async () => {
    let answers = 0;
    const server = mockStdio(`on['tools/call'] = async () => {
      process.stdin.pause();
      for (let id = 0; id < 3000; id++) {
        send({ id: String(id).padEnd(1000), method: 'ping' });
        if (id % 50 === 0) await new Promise((next) => setTimeout(next, 2));
      }
      return { content: [] };
    };`);
    const client = await clientOf(server, { onWire: ({ kind }) => kind === 'sent' && answers++ });
    await client.callTool('work');
    expect(answers).toBeLessThan(1_000);
  });
});
