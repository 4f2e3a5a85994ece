// A server of one era with every feature: `node server.js ERA FOLDER [PORT]`. It notes its process id and cancellations
// in FOLDER. No request depends on an earlier one, since a bridge may start a process for each.
import { appendFileSync, existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIG, decode, ERROR, encode, INPUT, META, NOTE, NS, PAGE, REVISIONS, SCHEMA } from './wire.js';

const [era, folder, port] = process.argv.slice(2);
const isModern = era === 'modern';
const UPDATE_MS = 100;

const serverInfo = { name: 'crossing', version: '1.0.0' };
const capabilities = {
  ...{ tools: {}, prompts: {}, resources: { subscribe: true }, completions: {}, logging: {} },
  ...(isModern ? { extensions: { [`${NS}/tasks`]: {} } } : { tasks: { requests: { tools: { call: {} } } } }),
};
const cacheable = isModern ? { ttlMs: 0, cacheScope: 'private' } : {};
const say = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });
const fail = (code, message, data) => Promise.reject({ code, message, data });
const note = (file, value) => appendFileSync(join(folder, file), `${value}\n`);

const now = new Date().toISOString();
const task = (status) => ({
  ...{ taskId: 'task-1', status, createdAt: now, lastUpdatedAt: now },
  ...(isModern ? { ttlMs: null, pollIntervalMs: 50 } : { ttl: null, pollInterval: 50 }),
});

const session = { capabilities: {}, send() {} };
const running = new Map();
const asked = new Map();

const clientOf = (params) => (isModern ? params._meta[`${NS}/clientCapabilities`] : session.capabilities);

const ask =
  (kind) =>
  async (params, { send }) => {
    const { method, params: question } = INPUT[kind];
    if (!clientOf(params)[kind]) return { ...say(`The client has no ${kind}.`), isError: true };
    if (isModern)
      return params.inputResponses
        ? say(params.inputResponses.question)
        : { resultType: 'input_required', inputRequests: { question: { method, params: question } } };
    const id = `ask-${asked.size}`;
    send({ id, method, params: question });
    return say(await new Promise((resolve) => asked.set(id, resolve)));
  };

/** The pause keeps a client from seeing the result first. */
const notifying =
  (notificationFor) =>
  async (params, { send }) => {
    const notification = notificationFor(params._meta ?? {});
    if (notification) send(notification);
    return sleep(100, say('done'));
  };

const tools = {
  echo: (params) => say(params.arguments.text),
  meta: ({ _meta }) => ({ ...say(_meta), _meta: META }),
  big: (params) => ({ content: [], structuredContent: { isExact: params.arguments.big === BIG, big: BIG } }),
  fail: () => Promise.reject(ERROR),
  app: () => say('shown'),
  progress: notifying(
    ({ progressToken }) =>
      progressToken !== undefined && { method: 'notifications/progress', params: { progressToken, progress: 1 } },
  ),
  log: notifying(
    (meta) =>
      (!isModern || meta[`${NS}/logLevel`]) && {
        method: 'notifications/message',
        params: { level: 'error', data: 'Logged' },
      },
  ),
  wait(_params, { cancelled }) {
    note('waiting', process.pid);
    return cancelled.then(() => note('cancelled', true));
  },
  task(params) {
    if (!isModern) return params.task ? { task: task('working') } : fail(-32601, 'This tool runs only as a task.');
    if (clientOf(params).extensions?.[`${NS}/tasks`]) return { resultType: 'task', ...task('working') };
    return { ...say('This tool runs only as a task.'), isError: true };
  },
  ...Object.fromEntries(Object.keys(INPUT).map((kind) => [kind, ask(kind)])),
};

const extras = {
  echo: { inputSchema: SCHEMA },
  app: { _meta: { ui: { resourceUri: PAGE.uri } } },
  task: isModern ? {} : { execution: { taskSupport: 'required' } },
};

const updated = (_meta) => ({ method: 'notifications/resources/updated', params: { uri: NOTE, _meta } });

const legacyMethods = {
  initialize(params) {
    session.capabilities = params.capabilities;
    return { protocolVersion: REVISIONS.legacy, capabilities, serverInfo };
  },
  ping: () => ({}),
  'logging/setLevel': () => ({}),
  'resources/subscribe': () => setInterval(() => session.send(updated()), UPDATE_MS).unref() && {},
  'resources/unsubscribe': () => ({}),
  'tasks/get': () => task('completed'),
  'tasks/result': () => ({ ...say('finished'), _meta: { [`${NS}/related-task`]: { taskId: 'task-1' } } }),
};

const modernMethods = {
  'server/discover': () => ({
    ...{ supportedVersions: [REVISIONS.modern], capabilities, ...cacheable },
    _meta: { [`${NS}/serverInfo`]: serverInfo },
  }),
  async 'subscriptions/listen'({ notifications: { resourceSubscriptions } }, { id, send, cancelled }) {
    const _meta = { [`${NS}/subscriptionId`]: id };
    send({
      method: 'notifications/subscriptions/acknowledged',
      params: { notifications: { resourceSubscriptions }, _meta },
    });
    const timer = setInterval(() => resourceSubscriptions?.includes(NOTE) && send(updated(_meta)), UPDATE_MS).unref();
    await cancelled;
    clearInterval(timer);
  },
  'tasks/get': () => ({ ...task('completed'), result: { ...say('finished'), resultType: 'complete' } }),
};

const methods = {
  ...(isModern ? modernMethods : legacyMethods),
  'tools/list': () => ({
    tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: 'object' }, ...extras[name] })),
    ...cacheable,
  }),
  'tools/call': (params, context) => tools[params.name](params, context),
  'resources/list': () => ({ resources: [NOTE, PAGE.uri].map((uri) => ({ uri, name: uri })), ...cacheable }),
  'resources/templates/list': () => ({ resourceTemplates: [], ...cacheable }),
  'resources/read': ({ uri }) => ({ contents: [uri === PAGE.uri ? PAGE : { uri, text: 'A note' }], ...cacheable }),
  'prompts/list': () => ({ prompts: [{ name: 'greet', arguments: [{ name: 'who' }] }], ...cacheable }),
  'prompts/get': (params) => ({ messages: [{ role: 'user', content: say(params.arguments.who).content[0] }] }),
  'completion/complete': ({ argument }) => ({ completion: { values: [`${argument.value}da`] } }),
  'example/unknown': ({ word }) => ({ word }),
};

async function resultOf({ id, method, params = {} }, send) {
  if (isModern && !params._meta?.[`${NS}/protocolVersion`])
    return fail(-32022, 'Unsupported protocol version', {
      supported: [REVISIONS.modern],
      requested: params.protocolVersion,
    });
  if (!methods[method]) return fail(-32601, 'Method not found');
  const cancelled = new Promise((resolve) => running.set(id, resolve));
  return methods[method](params, { id, send, cancelled });
}

/** A request that was cancelled has no result, and gets no response. */
async function receive(message, send) {
  const { id, method, params } = message;
  if (method === undefined) return asked.get(id)?.(message.result ?? message.error);
  if (id === undefined) return method === 'notifications/cancelled' && running.get(params.requestId)?.();
  await resultOf(message, send).then(
    (result) => result && send({ id, result: isModern ? { resultType: 'complete', ...result } : result }),
    (error) => send({ id, error }),
  );
}

async function onRequest(request, response) {
  const head = { 'content-type': 'text/event-stream', ...(!isModern && { 'mcp-session-id': 'only' }) };
  const send = (message) => {
    if (!response.headersSent) response.writeHead(200, head);
    response.write(`data: ${encode(message)}\n\n`);
  };
  if (request.url !== '/mcp') return response.writeHead(404).end();
  if (request.method === 'GET' && !isModern) {
    session.send = send;
    return response.writeHead(200, head).flushHeaders();
  }
  if (request.method !== 'POST') return response.writeHead(405).end();
  const message = decode(await readText(request));
  if (isModern) response.on('close', () => response.writableFinished || running.get(message.id)?.());
  await receive(message, (reply) => {
    const status = isModern && { '-32022': 400, '-32601': 404 }[reply.error?.code];
    if (status) response.writeHead(status, { 'content-type': 'application/json' }).write(encode(reply));
    else send(reply);
  });
  if (!response.headersSent) response.writeHead(202);
  response.end();
}

if (port) createServer(onRequest).listen(Number(port), '127.0.0.1');
else {
  note('pids', process.pid);
  session.send = (message) => console.log(encode(message));
  process.stdout.on('error', () => {});
  createInterface(process.stdin).on('line', (line) => receive(decode(line), session.send));
  // Like a server with a timer or a connection pool, which the end of its input does not stop.
  if (existsSync(join(folder, 'linger'))) setTimeout(() => {}, 20_000);
}
