import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { LargeInteger, stringify } from 'mcprig/client';
import { beforeAll, describe, expect, test } from 'vitest';
import { atStep, press } from '../../commands/terminal/forms/state.ts';
import { parseExact } from '../../src/common/json.ts';
import { argumentFields } from '../../src/features/probe/callables.ts';
import { commandLine } from '../../src/features/probe/command-line.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { cli } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { clientOf, listening, probe, targetWords } from './servers.js';

const SERVER = repoPath('test/client/fixtures/large-integers.js');
const ID = '9007199254740993';

describe.each(['stdio', 'http'])('over %s', (transport) => {
  let target = [SERVER];
  beforeAll(async () => {
    if (transport === 'http') target = await listening([SERVER, 'http']);
  });

  test('arguments, results, logs, the trace and the recording are exact', async () => {
    const folder = project({ 'args.json': '{"more":[-18446744073709551617, 1e21, 0.1, "9007199254740993"]}' });
    const recording = join(folder, 'r.jsonl');
    const { stdout, stderr } = await probe(target, [
      ...['--call', 'echo', '--json', '--trace', '--log-level', 'info', '--record', recording],
      ...[`--arg=id=${ID}`, `--arg=ids=[${ID}]`, `--arg=any=${ID}`, `--arg=kind=${ID}`, `--args=@${folder}/args.json`],
    ]);
    const sent = `{"more":[-18446744073709551617,1e+21,0.1,"${ID}"],"id":${ID},"ids":[${ID}],"any":${ID},"kind":${ID}}`;
    expect(stdout).toBe(`{"resultType":"complete","content":[],"structuredContent":${sent}}\n`);
    for (const wire of [stderr, readFileSync(recording, 'utf8')])
      for (const part of [`"arguments":${sent}`, `"structuredContent":${sent}`]) expect(wire).toContain(part);
    expect(stderr).toContain(`info: {"logged":${ID}}`);
    expect(await cli(['replay', recording, '--allow-calls', 'all', ...targetWords(target)])).toMatchObject({ code: 0 });
  });

  test('a program gets a LargeInteger, and sends one back or a bigint', async () => {
    const logged = [];
    const client = await clientOf(target, { onNotification: (_method, { data }) => logged.push(data.logged) });
    const { structuredContent } = await client.callTool('echo', { id: BigInt(ID), small: 5n });
    const { id } = structuredContent;
    expect(id).toBeInstanceOf(LargeInteger);
    expect([`${id}`, BigInt(id), id > 1, logged[0] === id]).toEqual([ID, BigInt(ID), true, true]);
    expect(JSON.stringify(structuredContent)).toBe(`{"id":"${ID}","small":5}`);
    expect(stringify((await client.callTool('echo', { id })).structuredContent)).toBe(`{"id":${ID}}`);
    expect((await client.callTool('fail').catch((error) => error)).rpc.data.id).toBe(id);
    if (transport === 'http') expect((await client.callTool('header', { id })).structuredContent.header).toBe(ID);
  });
});

describe.concurrent('probe', () => {
  test.each([
    [['--json'], `"maximum":9223372036854775807,"default":${ID}`],
    [[], `kind?: ${ID} | 9007199254740995`],
    [['--call', 'echo', '--arg', `id=${ID}`], `"id": ${ID}\n`],
    [['--call', 'fail', '--json'], `"data":{"id":${ID}}`],
    [['--call', 'typed', '--args', `{"id":${ID}}`], 'structuredContent/id must be <= 9007199254740992'],
    [['--call', 'typed', '--args', `{"id":${ID}}`, '--load', '100ms'], 'must be <= 9007199254740992'],
    [['--call', 'ask', '--answer', 'id=9223372036854775807'], '"id": 9223372036854775807\n'],
    [['--call', 'ask', '--answer', 'id=9223372036854775808'], 'must be <= 9223372036854775807'],
    [['--call', 'ask', '--answer', 'which={"id":9007199254740995}'], '"id": 9007199254740995\n'],
    [['--call', 'ask', '--answer', 'which={}'], `"id": ${ID}\n`],
  ])('%j shows %j', async (flags, shown) => {
    const { stdout, stderr } = await probe([SERVER], flags);
    expect(stdout + stderr).toContain(shown);
  });
});

test("a program can give a tool's schema to a validator or an API, from the cache too", async () => {
  const form = ({ requestedSchema }) => ({
    action: 'accept',
    content: { id: BigInt(requestedSchema.properties.id.maximum) - 1n },
  });
  const client = await clientOf([SERVER], { answer: { form } });
  for (const [{ inputSchema }] of [await client.list('tools'), await client.list('tools')]) {
    expect(inputSchema.properties.id).toEqual({ type: 'integer', maximum: 2 ** 63, default: LargeInteger.of(ID) });
    expect(new Ajv2020().validateSchema(JSON.parse(JSON.stringify(inputSchema)))).toBe(true);
  }
  expect(stringify((await client.callTool('ask')).structuredContent)).toBe('{"id":9223372036854775807}');
});

test("the explorer's form takes a default, a choice and a list exactly, and so does its copied command", () => {
  const inputSchema = parseExact(
    `{"properties":{"id":{"$ref":"#/$defs/id","default":${ID}},"kind":{"enum":[${ID},9007199254740995]},"ids":{"type":"array"}},
      "required":["kind"],"$defs":{"id":{"type":"integer"}}}`,
  );
  const keys = ['enter', 'down', 'enter', ...[...`[${ID}]`].map((typed) => ({ typed })), 'enter'];
  const { values } = keys.reduce(press, atStep(argumentFields(inputSchema), {}, 0));
  const action = { kind: 'call', name: 'echo', args: { ...values, other: values.id }, tool: { inputSchema } };
  expect(commandLine(['probe', 'shop'], action, [], new Redactor()).text).toBe(
    `mcprig probe shop --call echo --arg id=${ID} --arg kind=9007199254740995 --arg 'ids=[${ID}]' --args '{"other":${ID}}'`,
  );
});
