import { join } from 'node:path';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { providerSettings } from '../../src/sampling/settings.ts';
import { cli, until } from '../support/cli.js';
import { project } from '../support/project.js';
import { modernRequest, notification, serveStdio, textOf } from '../support/wire.js';
import { collector } from '../telemetry/collector.js';
import { KEY, standIn, WRITER } from './providers.js';

const write = (server, request) => server.call('write', { request: JSON.stringify(request) });

const SENT = {
  openai: {
    messages: [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } }] },
      { role: 'user', content: 'Where?' },
    ],
    temperature: 0.2,
    stop: ['END'],
  },
  anthropic: {
    system: 'Be brief.',
    messages: [
      { role: 'user', content: [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } }] },
      { role: 'user', content: [{ type: 'text', text: 'Where?' }] },
    ],
    stop_sequences: ['END'],
  },
};

describe.each(['openai', 'anthropic'])('this.sample() with %s', (name) => {
  let provider;
  let otlp;
  let server;
  beforeAll(async () => {
    [provider, otlp] = await Promise.all([standIn(name), collector()]);
    server = serveStdio(WRITER, ['--store', join(project(), 'store.db')], {
      env: { ...provider.env, ...otlp.env, HTTP_PROXY: provider.elsewhere.url },
    });
  });

  test('serves a client that cannot sample, and tells what it cost', async () => {
    const result = await write(server, {
      systemPrompt: 'Be brief.',
      messages: [{ role: 'user', content: { type: 'image', mimeType: 'image/png', data: 'AAAA' } }],
      prompt: 'Where?',
      maxTokens: 50,
      temperature: 0.2,
      stopSequences: ['END'],
      modelPreferences: { hints: [{ name: 'dearest' }] },
    });
    expect(textOf(result)).toBe('Paris');
    expect(provider.requests.at(-1).json).toEqual({ model: 'small', max_tokens: 50, ...SENT[name] });
    await server.logged(/Sampled small-2027: 12 tokens in, 3 out/);
    expect(await otlp.span({ name: 'chat small' })).toMatchObject({
      parentSpanId: (await otlp.span({ name: 'tools/call write' })).spanId,
      attributes: { 'gen_ai.provider.name': name, 'gen_ai.usage.input_tokens': 12, 'gen_ai.usage.output_tokens': 3 },
    });
    expect((await otlp.point('gen_ai.client.inference.usage.input_tokens')).asDouble).toBe(12);
  });

  test('is paid for once by code that runs again, and by a cached tool', async () => {
    const round = async (more) =>
      (await server.modern('tools/call', { name: 'draft', ...more }, { elicitation: {} })).result;
    const { requestState } = await round();
    const inputResponses = { confirm: { action: 'accept', content: { confirm: true } } };
    expect(textOf(await round({ requestState, inputResponses }))).toBe('draft 1');
    for (const _ of [1, 2]) expect(textOf(await server.call('remembered'))).toBe('draft 2');
  });

  test.each([
    ['revoked', 'refused the key', false],
    ['busy', 'HTTP 429', true],
    ['down', 'HTTP 529', true],
    ['wordy', 'HTTP 400', false],
    ['huge', 'limit of 1 MiB', false],
    ['odd', 'other than a completion', false],
    ['length', 'used up maxTokens', false],
    ['refusal', 'declined', false],
    ['moved', 'cannot be reached', false],
  ])('%s fails the call briefly, and the key stays where it belongs', async (prompt, words, retryable) => {
    const result = await write(server, prompt);
    const { correlationId, ...error } = result._meta['mcprig/error'];
    expect(error).toEqual({ code: prompt === 'busy' ? 'RATE_LIMITED' : 'DEPENDENCY_UNAVAILABLE', retryable });
    expect(textOf(result)).toContain(words);
    expect(textOf(result)).not.toMatch(/secretive|blah|127\.0/);
    const [line] = await until(() => new RegExp(`.*${correlationId}.*\n`).exec(server.stderr));
    expect(line.length).toBeLessThan(1_200);
    expect(server.stdout + server.stderr + JSON.stringify(otlp.spans())).not.toContain('opensesame');
    expect(provider.elsewhere.requests).toEqual([]);
  });

  test('a cancelled call hangs up on the provider', async () => {
    const before = provider.requests.length;
    const request = modernRequest('tools/call', { name: 'write', arguments: { request: '"hang"' } });
    server.send(request);
    await expect.poll(() => provider.requests.length).toBe(before + 1);
    server.send(notification('notifications/cancelled', { requestId: request.id }));
    await provider.requests.at(-1).closed;
  });

  test("a request for the host's context still goes to the client", async () => {
    const request = JSON.stringify({ prompt: 'Where?', includeContext: 'thisServer' });
    const { result } = await server.modern(
      'tools/call',
      { name: 'write', arguments: { request } },
      { sampling: { context: {} } },
    );
    expect(result.inputRequests.sample.method).toBe('sampling/createMessage');
  });
});

test('a model that refuses max_tokens gets max_completion_tokens from then on', async () => {
  const { env, requests } = await standIn('openai');
  const server = serveStdio(WRITER, [], { env: { ...env, MCPRIG_SAMPLING_MODEL: 'reasoner' } });
  for (const _ of [1, 2]) expect(textOf(await write(server, 'Where?'))).toBe('Paris');
  expect(requests.map(({ json }) => json.max_completion_tokens)).toEqual([undefined, 1_024, 1_024]);
});

test("a vendor's own variables choose nothing", async () => {
  const { url, requests } = await standIn('openai');
  const env = { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: url, ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: url };
  const { error } = await serveStdio(WRITER, [], { env }).modern('tools/call', { name: 'draft' });
  expect([error.code, requests]).toEqual([-32021, []]);
});

test('a mistake in the settings stops the start', async () => {
  const { code, stderr } = await cli(['serve', WRITER], { env: { MCPRIG_SAMPLING_PROVIDER: KEY } });
  expect([code, stderr]).toEqual([2, expect.stringContaining('MCPRIG_SAMPLING_PROVIDER names no provider')]);
  expect(stderr).not.toContain('opensesame');
});

test.each([
  [{ MODEL: '' }, 'no model'],
  [{ URL: 'localhost:11434' }, 'not an http(s) URL'],
  [{ URL: 'http://me:pw@127.0.0.1' }, 'without credentials'],
  [{ URL: '', API_KEY: '' }, 'no key'],
  [{ API_KEY: 'Bearer abc' }, 'has a space'],
])('%j is refused', (changes, words) => {
  const settings = { PROVIDER: 'openai', MODEL: 'small', URL: 'http://127.0.0.1', API_KEY: KEY, ...changes };
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(`MCPRIG_SAMPLING_${name}`, value);
  expect(providerSettings).toThrow(words);
  vi.unstubAllEnvs();
});
