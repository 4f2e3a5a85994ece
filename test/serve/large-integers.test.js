import { beforeAll, describe, expect, test } from 'vitest';
import { clientOf } from '../client/servers.js';
import { startFiles } from '../modules/support.js';
import { BIN, serveHttp } from '../support/cli.js';
import { repoPath } from '../support/project.js';
import { textOf } from '../support/wire.js';

const NUMBERS = repoPath('test/serve/fixtures/numbers.mcp.js');
const ID = 9007199254740993n;
const REFUSAL = 'is an integer that a JavaScript number cannot hold exactly';

describe.each([
  ['modern', 'http'],
  ['legacy', 'stdio'],
])('%s, over %s', (era, transport) => {
  let client;
  beforeAll(async () => {
    const target = transport === 'http' ? (await serveHttp(NUMBERS)).url : [BIN, 'serve', NUMBERS];
    client = await clientOf(target, { era, answer: { form: () => ({ action: 'accept', content: { id: ID } }) } });
  });
  const said = (calling) => calling.then(textOf, (error) => error.message);

  test.each([
    ['plain', { a: [1, { b: -ID }] }, '/a/1/b'],
    ['locked', { id: 2n ** 64n }, '/id'],
    ['zod', { id: ID }, '/id'],
  ])('the tool %s is not run on a rounded integer', async (name, args, path) => {
    const result = await client.callTool(name, args);
    expect(result._meta['mcprig/error'].code).toBe('INPUT_INVALID');
    expect(textOf(result)).toContain(`arguments${path} ${REFUSAL}`);
  });

  test.runIf(era === 'legacy')('a task may ask to be kept for 2^63 - 1 ms', async () => {
    const result = await client.send('tools/call', { name: 'later', task: { ttl: 2n ** 63n - 1n } });
    expect(textOf(result)).toBe('{}');
  });

  test('floats, digits in strings and integers that a number holds pass', async () => {
    const args = { a: 1e21, b: 0.1, c: 7.3e19, d: String(ID), e: 2 ** 53, f: 10n ** 22n };
    expect(JSON.parse(await said(client.callTool('plain', args)))).toEqual({ ...args, f: 1e22 });
  });

  test('nor is a prompt or a resource, or code that asked', async () => {
    await expect(client.getPrompt('prompt', { id: String(ID) })).rejects.toThrow(`arguments/id ${REFUSAL}`);
    await expect(client.getPrompt('prompt', { any: `[${ID}]` })).rejects.toThrow(`arguments/any/0 ${REFUSAL}`);
    await expect(client.readResource(`row://${ID}`)).rejects.toThrow(`arguments/id ${REFUSAL}`);
    expect(await said(client.callTool('ask'))).toContain(`/content/id ${REFUSAL}`);
    const { messages } = await client.getPrompt('prompt', { any: String(ID) });
    expect(messages[0].content.text).toBe(`{"any":"${ID}"}`);
  });
});

test('a setting that would be rounded stops the start', async () => {
  const files = { 'chat.mcp.ts': 'export default class { constructor(private rooms: number[]) {} go() {} }' };
  const { code, stderr } = await startFiles(files, [], { env: { CHAT_ROOMS: `[1,${ID}]` } });
  expect([code, stderr]).toEqual([2, expect.stringContaining(`CHAT_ROOMS/1 ${REFUSAL}`)]);
});
