// Each feature as the host uses it. One crosses if its function resolves. `folder` is where the server makes its notes.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BIG, ERROR, INPUT, META, NOTE, PAGE, SCHEMA } from './wire.js';

const WAIT_MS = 3_000;

export async function until(holds, what, ms = WAIT_MS) {
  for (const end = performance.now() + ms; !holds(); await sleep(20)) assert(performance.now() < end, `No ${what}`);
}

const call = (host, name, more, signal) => host.request('tools/call', { name, arguments: {}, ...more }, signal);
const said = ({ content }) => JSON.parse(content[0].text);
const toolNamed = async (host, name) => (await host.request('tools/list')).tools.find((tool) => tool.name === name);

const notified = (host, name, fits) =>
  until(
    () => host.notifications.some(({ method, params }) => method === `notifications/${name}` && fits(params)),
    name,
  );

const input = (kind) => async (host) => assert.deepEqual(said(await call(host, kind)), INPUT[kind].response);

/** The tool runs only as a task. A bridge may pass the task on, or follow it by itself and return the result. */
async function resultOfTask(host) {
  const isOffered = !host.isModern && host.capabilities.tasks && (await toolNamed(host, 'task')).execution?.taskSupport;
  const created = await call(host, 'task', isOffered ? { task: {} } : {});
  if (created.task) return host.request('tasks/result', { taskId: created.task.taskId });
  let state = created;
  while (state.status === 'working')
    state = await sleep(50).then(() => host.request('tasks/get', { taskId: created.taskId }));
  return state.result ?? state;
}

export const FEATURES = {
  async Tools(host) {
    assert(await toolNamed(host, 'echo'));
    assert.equal(said(await call(host, 'echo', { arguments: { text: 'Hello' } })), 'Hello');
  },
  async Resources(host) {
    assert.equal((await host.request('resources/list')).resources[0].uri, NOTE);
    assert.equal((await host.request('resources/read', { uri: NOTE })).contents[0].text, 'A note');
  },
  async Prompts(host) {
    const { messages } = await host.request('prompts/get', { name: 'greet', arguments: { who: 'Ada' } });
    assert.equal(messages[0].content.text, '"Ada"');
  },
  async Completion(host) {
    const params = { ref: { type: 'ref/prompt', name: 'greet' }, argument: { name: 'who', value: 'A' } };
    assert.deepEqual((await host.request('completion/complete', params)).completion.values, ['Ada']);
  },
  async Progress(host) {
    await call(host, 'progress', { _meta: { progressToken: 'mine' } });
    await notified(host, 'progress', ({ progressToken }) => progressToken === 'mine');
  },
  async Logs(host) {
    if (!host.isModern) await host.request('logging/setLevel', { level: 'debug' });
    await call(host, 'log');
    await notified(host, 'message', ({ data }) => data === 'Logged');
  },
  async Cancellation(host, folder) {
    const stop = new AbortController();
    call(host, 'wait', {}, stop.signal).catch(() => {});
    await until(() => existsSync(join(folder, 'waiting')), 'call');
    stop.abort();
    // A bridge that starts a process for each request may end that process instead.
    const hasEnded = () => !existsSync(`/proc/${readFileSync(join(folder, 'waiting'), 'utf8').trim()}`);
    await until(() => existsSync(join(folder, 'cancelled')) || hasEnded(), 'cancellation');
  },
  Elicitation: input('elicitation'),
  Sampling: input('sampling'),
  Roots: input('roots'),
  Tasks: async (host) => assert.equal(said(await resultOfTask(host)), 'finished'),
  async Subscriptions(host) {
    if (host.isModern)
      host.request('subscriptions/listen', { notifications: { resourceSubscriptions: [NOTE] } }).catch(() => {});
    else await host.request('resources/subscribe', { uri: NOTE });
    await notified(host, 'resources/updated', ({ uri }) => uri === NOTE);
  },
  async Apps(host) {
    const uri = (await toolNamed(host, 'app'))._meta.ui.resourceUri;
    assert.deepEqual((await host.request('resources/read', { uri })).contents, [PAGE]);
  },
  'Schemas unchanged': async (host) => assert.deepEqual((await toolNamed(host, 'echo')).inputSchema, SCHEMA),
  'Errors unchanged': async (host) => assert.deepEqual(await call(host, 'fail').catch(({ cause }) => cause), ERROR),
  async '`_meta`, both ways'(host) {
    const result = await call(host, 'meta', { _meta: META });
    for (const meta of [said(result), result._meta]) assert.deepEqual({ ...meta, ...META }, meta);
  },
  async 'Big integers, both ways'(host) {
    assert.deepEqual((await call(host, 'big', { arguments: { big: BIG } })).structuredContent, {
      isExact: true,
      big: BIG,
    });
  },
  'Unknown methods': async (host) =>
    assert.equal((await host.request('example/unknown', { word: 'kept' })).word, 'kept'),
};
