// Stand-ins for the two APIs. Each refuses what its reference refuses, and the last message's text picks the reply.
import { repoPath } from '../support/project.js';
import { listening } from '../telemetry/collector.js';

export const WRITER = repoPath('test/sampling/fixtures/writer.mcp.js');
export const KEY = 'kq7-opensesame-4412';

const APIS = {
  openai: {
    base: '/v1',
    path: '/v1/chat/completions',
    keyOf: (headers) => headers.authorization?.replace('Bearer ', ''),
    error: (message) => ({ error: { message, type: 'invalid_request_error', param: null, code: null } }),
    flaw: ({ json }) =>
      json.model === 'reasoner' &&
      'max_tokens' in json &&
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    reply: (text, how) => ({
      id: 'chatcmpl-1',
      object: 'chat.completion',
      model: 'small-2027',
      choices: [
        {
          index: 0,
          message: { role: 'assistant', content: text || null, refusal: how === 'refusal' ? 'No.' : null },
          finish_reason: how === 'length' ? 'length' : 'stop',
        },
      ],
      usage: { prompt_tokens: 12, completion_tokens: 3, total_tokens: 15 },
    }),
  },
  anthropic: {
    base: '',
    path: '/v1/messages',
    keyOf: (headers) => headers['x-api-key'],
    error: (message) => ({ type: 'error', error: { type: 'invalid_request_error', message } }),
    flaw: ({ json, headers }) =>
      (headers['anthropic-version'] !== '2026-10-21' && 'anthropic-version: header is required') ||
      (!json.max_tokens && 'max_tokens: Field required') ||
      ('temperature' in json && 'temperature: Extra inputs are not permitted'),
    reply: (text, how) => ({
      id: 'msg_1',
      type: 'message',
      role: 'assistant',
      model: 'small-2027',
      content: [{ type: 'thinking', thinking: 'Hm.', signature: 'x' }, ...(text ? [{ type: 'text', text }] : [])],
      stop_reason: { length: 'max_tokens', refusal: 'refusal' }[how] ?? 'end_turn',
      stop_sequence: null,
      usage: { input_tokens: 7, cache_read_input_tokens: 5, cache_creation_input_tokens: null, output_tokens: 3 },
    }),
  },
};

export async function standIn(name) {
  const api = APIS[name];
  const elsewhere = await listening(() => [200, api.reply('elsewhere')]);
  let count = 0;
  const { url, requests } = await listening((request) => {
    if (request.path !== api.path) return [404, api.error('Not found')];
    if (api.keyOf(request.headers) !== KEY) return [401, api.error('Incorrect API key')];
    if (api.flaw(request)) return [400, api.error(api.flaw(request))];
    const { content } = request.json.messages.at(-1);
    const script = {
      count: () => [200, api.reply(`draft ${++count}`)],
      length: () => [200, api.reply('', 'length')],
      refusal: () => [200, api.reply('', 'refusal')],
      revoked: () => [401, api.error(`Incorrect API key provided: ${KEY.slice(0, 14)}***`)],
      busy: () => [429, api.error('Rate limit reached for org-secretive')],
      down: () => [529, '<html>Overloaded</html>'],
      wordy: () => [400, api.error(`Bad ${KEY} ${'blah '.repeat(20_000)}`)],
      huge: () => [200, api.reply('x'.repeat(2_000_000))],
      odd: () => [200, { hello: 'world' }],
      moved: () => [307, '', { location: `${elsewhere.url}${api.path}` }],
      hang: () => new Promise(() => {}),
    }[content[0].text ?? content];
    return script?.() ?? [200, api.reply('Paris')];
  });
  const env = {
    MCPRIG_SAMPLING_PROVIDER: name,
    MCPRIG_SAMPLING_MODEL: 'small',
    MCPRIG_SAMPLING_URL: `${url}${api.base}/`,
    MCPRIG_SAMPLING_API_KEY: KEY,
  };
  return { url, requests, elsewhere, env };
}
