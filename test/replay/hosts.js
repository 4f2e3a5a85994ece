// The official clients, and what each does with each server. A script gives what its client saw.
import * as sdk2 from '@modelcontextprotocol/client';
import { StdioClientTransport as Stdio2 } from '@modelcontextprotocol/client/stdio';
import { createTaskSessionFromClient, resultFromTaskOutcome } from '@modelcontextprotocol/ext-tasks/client';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as Stdio1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as Http1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import * as types1 from '@modelcontextprotocol/sdk/types.js';
import { vi } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { BIN } from '../support/cli.js';
import { http, legacyRequest, MODERN, modernHeaders, textOf } from '../support/wire.js';

const INFO = { name: 'host', version: '1' };
const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
const FORM_VALUES = { name: 'Ada', interpretation: 'snake' };

function fillIn({ requestedSchema: { properties } }) {
  const values = Object.entries(properties).flatMap(([name, { type }]) =>
    name in FORM_VALUES ? [[name, FORM_VALUES[name]]] : type === 'boolean' ? [[name, true]] : [],
  );
  return { action: 'accept', content: Object.fromEntries(values) };
}

/** `where` is a URL, or the arguments of mcprig. */
export async function host(kind, where) {
  const isOld = kind === 'sdk 1';
  const isModern = kind === 'client 2, modern';
  const client = isOld
    ? new Client1(INFO, { capabilities })
    : new sdk2.Client(INFO, { capabilities, versionNegotiation: { mode: isModern ? 'auto' : 'legacy' } });
  const asked = [];
  const updates = [];
  let earlier;
  async function answerForm(params) {
    asked.push(params.message);
    await earlier;
    return fillIn(params);
  }
  client.setRequestHandler(isOld ? types1.ElicitRequestSchema : 'elicitation/create', ({ params }) =>
    answerForm(params),
  );
  client.setRequestHandler(isOld ? types1.CreateMessageRequestSchema : 'sampling/createMessage', () => ({
    role: 'assistant',
    model: 'none',
    content: { type: 'text', text: 'Paris' },
  }));
  client.setRequestHandler(isOld ? types1.ListRootsRequestSchema : 'roots/list', () => ({
    roots: [{ uri: 'file:///shop' }],
  }));
  client.setNotificationHandler(
    isOld ? types1.ResourceUpdatedNotificationSchema : 'notifications/resources/updated',
    ({ params }) => void updates.push(params.uri),
  );
  const [Stdio, Http] = isOld ? [Stdio1, Http1] : [Stdio2, sdk2.StreamableHTTPClientTransport];
  await client.connect(
    typeof where === 'string'
      ? new Http(new URL(where))
      : new Stdio({ command: process.execPath, args: [BIN, ...where], env: process.env, stderr: 'ignore' }),
  );
  cleanUp(() => client.close());

  const taskSession = () =>
    createTaskSessionFromClient(client, {
      endpointId: 'shop',
      onInputRequest: async ({ params }) => answerForm(params),
      // The SDK cannot carry the extension's messages, so the package has its host send them.
      ...(isModern && {
        v2RequestFraming: {
          protocolVersion: MODERN,
          clientInfo: INFO,
          clientCapabilities: { ...capabilities, extensions: { 'io.modelcontextprotocol/tasks': {} } },
        },
        async rawDispatch({ method, params }) {
          const body = legacyRequest(method, params);
          const { result, error } = (await http(where, { body, headers: modernHeaders(body) })).body;
          return error ? { kind: 'error', error } : { kind: 'result', result };
        },
      }),
    });

  return {
    client,
    isOld,
    asked,
    /** Forms are answered once `work` has ended. */
    answerAfter(work) {
      earlier = work;
    },
    async call(name, args = {}, options = undefined) {
      const params = { name, arguments: args };
      return textOf(await (isOld ? client.callTool(params, undefined, options) : client.callTool(params, options)));
    },
    async task(name, args = {}) {
      if (!isOld) {
        const session = taskSession();
        const { outcome } = await (await session.callTool(name, args, { task: { preference: 'require' } })).settle();
        await session.close();
        return textOf(resultFromTaskOutcome(outcome));
      }
      let last;
      for await (const message of client.experimental.tasks.callToolStream({ name, arguments: args }, undefined, {
        task: {},
      }))
        last = message;
      if (last.error) throw last.error;
      return textOf(last.result);
    },
    /** Subscribes, does `work`, and waits for the update. */
    async watch(uri, work) {
      const subscription = isModern
        ? await client.listen({ resourceSubscriptions: [uri] })
        : await client.subscribeResource({ uri });
      await work();
      await vi.waitUntil(() => updates.includes(uri), { timeout: 20_000, interval: 5 });
      await (isModern ? subscription.close() : client.unsubscribeResource({ uri }));
      return [...new Set(updates)];
    },
    read: async (uri) => (await client.readResource({ uri })).contents[0].text,
    tools: async () => (await client.listTools()).tools.map(({ name }) => name),
  };
}

const withProgress = { onprogress: () => {} };

export const SCRIPTS = {
  async everything({ call, task, watch, tools, client, asked, isOld }) {
    const uri = 'demo://resource/static/document/architecture.md';
    return {
      tools: await tools(),
      overlapping: await Promise.all([
        call('trigger-long-running-operation', { duration: 0.03, steps: 3 }, withProgress),
        call('get-sum', { a: 1, b: 2 }),
        call('get-structured-content', { location: 'Chicago' }),
      ]),
      form: await call('trigger-elicitation-request'),
      sample: await call('trigger-sampling-request', { prompt: 'Capital of France?', maxTokens: 10 }),
      // This server asks only during tasks/result, which ext-tasks does not send while a task waits.
      task: await task('simulate-research-query', { topic: 'python', ambiguous: isOld }),
      updates: await watch(uri, async () => {
        await call('toggle-subscriber-updates');
        await call('toggle-subscriber-updates');
      }),
      prompt: (await client.getPrompt({ name: 'simple-prompt' })).messages,
      asked,
    };
  },

  async sdk2({ call, watch, read, tools, asked }) {
    return {
      tools: await tools(),
      sum: await call('add', { a: 1, b: 2 }),
      route: await call('route', { region: 'Zürich' }),
      interview: await call('interview'),
      updates: await watch('note://a', () => call('write', { value: 'second' })),
      note: await read('note://a'),
      asked,
    };
  },

  async shop({ call, answerAfter, task, watch, read, tools, asked }) {
    const listed = await tools();
    const [, basket] = /basket (\S+)\./.exec(await call('open'));
    const puts = [await call('put', { basket, item: 'kettle' }), await call('put', { basket, item: 'kettle' })];
    const others = [call('weigh', {}, withProgress), call('price', { item: 'kettle' })];
    // On legacy stdio, an elicitation is attributed to the next call that ends after its response.
    answerAfter(Promise.all(others));
    return {
      tools: listed,
      basket: puts,
      overlapping: await Promise.all([...others, call('ship')]),
      failure: await call('fail'),
      task: await task('purge'),
      updates: await watch('shop://stock', () => call('restock', { count: 7 })),
      stock: await read('shop://stock'),
      missing: await read('shop://absent').catch(({ message }) => /not found/.test(message)),
      asked,
    };
  },
};
