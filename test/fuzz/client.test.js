import fc from 'fast-check';
import { connect, ToolkitError } from 'mcprig/client';
import { expect, test } from 'vitest';
import { LEGACY_SERVER, MODERN_SERVER, mockHttp, text, tool } from '../client/servers.js';
import { everywhere, mutated, runs, UNPRINTABLE } from './inputs.js';

const FORM = { message: 'Who?', requestedSchema: { type: 'object', properties: { name: { type: 'string' } } } };
const QUESTIONS = { q: { method: 'elicitation/create', params: FORM } };
const TASK = { taskId: 't', status: 'completed', ttlMs: null, pollIntervalMs: 10 };
const TOOLS = { tools: [tool('work', { region: { type: 'string', 'x-mcp-header': 'Region' } })], ttlMs: 5 };

const SERVERS = {
  modern: {
    'server/discover': MODERN_SERVER['server/discover'],
    'tools/list': TOOLS,
    'tools/call': { resultType: 'input_required', inputRequests: QUESTIONS, requestState: 's' },
    answered: { ...TASK, resultType: 'task' },
    'tasks/get': { ...TASK, result: text('done') },
  },
  legacy: {
    initialize: { ...LEGACY_SERVER.initialize, capabilities: { tasks: { requests: { tools: { call: {} } } } } },
    'tools/list': TOOLS,
    'tools/call': { task: TASK },
    'tasks/get': TASK,
    'tasks/result': text('done'),
  },
};

test.concurrent.for(Object.keys(SERVERS))(
  'a %s server with one part wrong gives a result or a clear error',
  async (era) => {
    let results = SERVERS[era];
    const answer = ({ method, params, reply }) => reply(results[params?.inputResponses ? 'answered' : method]);
    const { url } = await mockHttp(Object.fromEntries(Object.keys(results).map((method) => [method, answer])));
    const call = async () => {
      const client = await connect(
        { url },
        { era, maxRounds: 2, answer: { form: () => ({ action: 'accept', content: {} }) } },
      );
      return client.callTool('work', { region: 'eu' }).finally(() => client.close());
    };
    expect(await call()).toEqual(text('done'));

    const isClear = fc.asyncProperty(mutated(results), async (changed) => {
      results = changed;
      await call().catch((error) => expect(error).toBeInstanceOf(ToolkitError));
    });
    const examples = everywhere(SERVERS[era], UNPRINTABLE).map((changed) => [changed]);
    await fc.assert(isClear, { ...runs(60 + examples.length), examples });
  },
);
