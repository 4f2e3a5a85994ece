import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { standIn, WRITER } from './providers.js';

const write = (request, flags, env) =>
  cli(['probe', WRITER, '--call', 'write', '--arg', `request=${JSON.stringify(request)}`, ...flags], { env });

test.each([
  ['openai', 'modern'],
  ['anthropic', 'legacy'],
])('--sample answers with %s (%s), within its own limit, and says what it cost', async (name, era) => {
  const { env, requests } = await standIn(name);
  expect(await write({ prompt: 'Where?', maxTokens: 900_000 }, ['--sample', '--era', era], env)).toMatchObject({
    code: 0,
    stdout: 'Paris\n',
    stderr: 'Sampled small-2027: 12 tokens in, 3 out.\n',
  });
  expect(requests.map(({ json }) => json.max_tokens)).toEqual([4_096]);
});

test('without --sample nothing is spent, by probe or by the server that it starts', async () => {
  const { env, requests } = await standIn('openai');
  expect(await write('Where?', [], env)).toMatchObject({ code: 1, stderr: expect.stringContaining('or --sample') });
  expect(requests).toEqual([]);
});

test('--sample with no provider says how to set one', async () => {
  expect(await write('Where?', ['--sample'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('MCPRIG_SAMPLING_PROVIDER'),
  });
});

test("a provider's refusal is shown, short and without the key", async () => {
  const { code, stderr } = await write('wordy', ['--sample', '--trace'], (await standIn('openai')).env);
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/HTTP 400.*\n.*It said: Bad \[MCPRIG_SAMPLING_API_KEY\] .{0,500}\n$/),
  ]);
  expect(stderr).not.toContain('opensesame');
});

test('a server that asks without end is cut off', async () => {
  const { env, requests } = await standIn('openai');
  const { stderr } = await cli(
    ['probe', WRITER, '--call', 'insist', '--sample', '--max-rounds', '99', '--era', 'legacy'],
    { env },
  );
  expect([stderr, requests.length]).toEqual([expect.stringContaining('limit of 50 replies'), 50]);
});
