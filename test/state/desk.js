// Instances of one project, and raw clients for them.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nodeOptions, serveHttp, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { legacyRequest, modernHeaders, modernRequest, open, openSession, serveStdio, textOf } from '../support/wire.js';

export const DESK = repoPath('test/state/fixtures');
export const CAN_ANSWER = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
export const TAKES_TASKS = { ...CAN_ANSWER, extensions: { 'io.modelcontextprotocol/tasks': {} } };
export const EFFECTS = project({}, 'effects');

export const newId = () => randomUUID();
export const newStore = () => join(project({}, 'store'), 'state.db');
export const effectsOf = (id) =>
  existsSync(join(EFFECTS, id)) ? readFileSync(join(EFFECTS, id), 'utf8').split('\n').slice(0, -1) : [];
export const acted = (id, what) => until(() => effectsOf(id).includes(what));
export const release = (id) => writeFileSync(join(EFFECTS, `${id}.released`), '');

export const accept = (content) => ({ action: 'accept', content });
export const YES = { confirm: accept({ confirm: true }) };
export const NO = { confirm: { action: 'decline' } };
export const ADA = { name: accept({ value: 'Ada' }) };
export const keyed = (key) => ({ _meta: { 'mcprig/idempotencyKey': key } });

/** What a reply says: its text, or its error's message. */
export const said = ({ result, error }) => error?.message ?? textOf(result);
export const failureOf = ({ result, error }) => error?.data ?? result._meta?.['mcprig/error'];
export const paramsOf = (stream, method) =>
  stream
    .messages()
    .filter((message) => message.method === method)
    .map(({ params }) => params);
export const updatedUris = (stream) => paramsOf(stream, 'notifications/resources/updated').map(({ uri }) => uri);

/** Adds the modern calls to anything that has `modern(method, params, capabilities)`. */
function withCalls(client) {
  const call = (name, args, extra, capabilities = CAN_ANSWER) =>
    client.modern('tools/call', { name, arguments: args, ...extra }, capabilities);
  const task = (method, taskId, extra) => client.modern(`tasks/${method}`, { taskId, ...extra }, TAKES_TASKS);
  return Object.assign(client, {
    call,
    task,
    text: async (...args) => said(await call(...args)),
    /** The params of a round that gives these answers to a new call's first questions. */
    answering: async (name, args, inputResponses, extra) => ({
      requestState: (await call(name, args, extra)).result.requestState,
      inputResponses,
      ...extra,
    }),
    startTask: async (name, args, extra) => (await call(name, args, extra, TAKES_TASKS)).result.taskId,
    taskWhen: (status, taskId) =>
      until(async () => {
        const { result } = await task('get', taskId);
        return result?.status === status && result;
      }, 50),
    async use(what, method, ...args) {
      const reply = await call('use', { what, method, args });
      return reply.result.isError ? { failed: said(reply) } : JSON.parse(said(reply));
    },
  });
}

export function clientOf(url) {
  const send = (method, params, capabilities) => {
    const body = modernRequest(method, params, capabilities);
    return open(url, { body, headers: modernHeaders(body) });
  };
  return withCalls({
    url,
    modern: async (...request) => (await (await send(...request)).ended).body,
    async listen(notifications) {
      const stream = await send('subscriptions/listen', { notifications }, TAKES_TASKS);
      await until(() => stream.messages().length > 0);
      return stream;
    },
  });
}

export async function instance(store, args = [], env = {}) {
  const server = await serveHttp(DESK, ['--store', store, ...args], { env: { EFFECTS, ...env } });
  return Object.assign(server, clientOf(server.url));
}

/** The environment of an instance that first loads one of the `.cjs` fixtures. */
export const preloading = (file) => nodeOptions(`--require ${JSON.stringify(join(DESK, file))}`);

export const instances = (count, ...settings) =>
  Promise.all(Array.from({ length: count }, () => instance(...settings)));

export const onStdio = (store, args = []) =>
  withCalls(serveStdio(DESK, ['--store', store, ...args], { env: { EFFECTS } }));

/** A legacy session. `at(server)` is the same session at another instance. */
export async function sessionAt(server, revision = '2025-11-25', capabilities = CAN_ANSWER) {
  const { headers } = await openSession(server.url, revision, capabilities);
  const at = ({ url }) => {
    const send = (body) => open(url, { body, headers });
    const post = async (body) => (await send(body)).ended;
    const ask = async (method, params) => (await post(legacyRequest(method, params))).body;
    return {
      at,
      post,
      ask,
      id: headers['mcp-session-id'],
      call: (name, args, extra) => ask('tools/call', { name, arguments: args, ...extra }),
      open: (method, params) => send(legacyRequest(method, params)),
      reply: ({ id }, result) => post({ jsonrpc: '2.0', id, result }),
      status: async () => (await post(legacyRequest('ping'))).status,
      stream: (lastEventId) => open(url, { method: 'GET', headers: { ...headers, 'last-event-id': lastEventId } }),
      end: async () => (await open(url, { method: 'DELETE', headers })).status,
    };
  };
  return at(server);
}

export const questionOn = (stream) => until(() => stream.messages().find(({ id, method }) => id && method));
export const lastEventId = (stream) => [...stream.text.matchAll(/^id: (.+)$/gm)].at(-1)?.[1];
