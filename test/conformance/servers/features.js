// What the reference server offers, apart from any transport. Written from the specification, with none of our code.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { EVENTS, events } from './events.js';
import { SKILLS, skillResult } from './skills.js';

export const MODERN = '2026-07-28';
export const LEGACY = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'];
export const TASKS = 'io.modelcontextprotocol/tasks';
export const meta = (name) => `io.modelcontextprotocol/${name}`;

export const ok = (result = {}) => ({ result });
export const error = (code, status, data) => ({ error: { code, message: 'Refused', data }, status });
export const text = (value, more) => ok({ content: [{ type: 'text', text: value }], ...more });

const LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'];
export const isLevel = (level) => LEVELS.includes(level);

const callerOf = ({ headers }) => headers?.authorization ?? '';

const object = (properties = {}) => ({ type: 'object', properties, required: Object.keys(properties) });
const FORM = {
  method: 'elicitation/create',
  params: { message: 'Who?', requestedSchema: object({ name: { type: 'string' } }) },
};
const routed = {
  region: { type: 'string', 'x-mcp-header': 'Region' },
  shard: { type: 'integer', 'x-mcp-header': 'Shard' },
};

const TOOLS = [
  { name: 'echo', inputSchema: object({ text: { type: 'string' } }), annotations: { readOnlyHint: true } },
  { name: 'route', inputSchema: object(routed) },
  { name: 'show', _meta: { ui: { resourceUri: 'ui://app' } } },
  { name: 'job', execution: { taskSupport: 'required' } },
  ...['ask', 'ask2', 'slow', 'grow', 'poll'].map((name) => ({ name })),
].map((tool) => ({ inputSchema: object(), ...tool }));

export const capabilitiesFor = (modern) => ({
  tools: { listChanged: true },
  resources: { subscribe: true },
  prompts: {},
  completions: {},
  logging: {},
  ...(modern
    ? { extensions: { [TASKS]: {}, [SKILLS]: { directoryRead: true }, [EVENTS]: { listChanged: true } } }
    : { tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } }),
});

/** `c` is one request: its method, params and client, with `notify`, `ask` and `announce` from the transport. */
export function features({ slowMs = 0, jobMs = 40, ...settings } = {}) {
  const { handlers: aboutEvents, publish } = events(settings);
  const tools = [...TOOLS];
  const tasks = new Map();

  const statusOf = (task) => task.status ?? (Date.now() < task.endsAt ? 'working' : 'completed');
  const describe = (task, { modern }) => ({
    taskId: task.taskId,
    status: statusOf(task),
    createdAt: task.createdAt,
    lastUpdatedAt: task.createdAt,
    ...(modern ? { ttlMs: null, ...(statusOf(task) === 'completed' && text('Done')) } : { ttl: null }),
  });
  const withTask = (handle) => (c) => {
    if (c.modern && !c.capabilities.extensions?.[TASKS]) return needs({ extensions: { [TASKS]: {} } });
    const task = tasks.get(c.params.taskId);
    return task?.owner === callerOf(c) ? handle(task, c) : error(-32602);
  };
  const aboutSkill = (c, code = -32602) => (skillResult(c) ? ok(skillResult(c)) : error(code));
  const needs = (requiredCapabilities) => error(-32021, 400, { requiredCapabilities });

  async function ask(c) {
    const { name, requestState, inputResponses } = c.params;
    if (!c.capabilities.elicitation)
      return c.modern ? needs({ elicitation: {} }) : text('Cannot ask', { isError: true });
    if (!c.modern) return text((await c.ask(FORM)).action);
    const sealed = `sealed-for-${name}${callerOf(c)}`;
    if (requestState !== undefined && requestState !== sealed) return error(-32602);
    if (inputResponses?.who?.action) return text(inputResponses.who.action);
    return ok({ resultType: 'input_required', inputRequests: { who: FORM }, requestState: sealed });
  }

  const calls = {
    ask,
    ask2: ask,
    echo({ params }) {
      for (const word of ['Heard', String(params.arguments.text)]) publish(word);
    },
    slow: (c) => sleep(slowMs, text('Done'), { signal: c.signal }).catch(() => ({ silent: true })),
    poll: () => ({ ...text('Polled'), poll: { retry: 5 } }),
    grow(c) {
      if (tools.length === TOOLS.length) tools.push({ name: 'grown', inputSchema: object() });
      c.announce();
      return text('Grown');
    },
    job(c) {
      if (c.modern && !c.capabilities.extensions?.[TASKS]) return needs({ extensions: { [TASKS]: {} } });
      if (!c.modern && !c.params.task) return c.revision === LEGACY[0] ? error(-32601) : text('Done');
      const task = { taskId: randomUUID(), createdAt: new Date().toISOString(), endsAt: Date.now() + jobMs };
      tasks.set(task.taskId, Object.assign(task, { owner: callerOf(c) }));
      const created = { ...describe(task, c), status: 'working', result: undefined };
      return ok(c.modern ? { resultType: 'task', ...created } : { task: created });
    },
  };

  return {
    ...aboutEvents,
    ping: () => ok(),
    'logging/setLevel': ({ params }) => (isLevel(params.level) ? ok() : error(-32602)),
    'tools/list': ({ params: { cursor } }) =>
      cursor === undefined
        ? ok({ tools: tools.slice(0, 2), nextCursor: 'two' })
        : cursor === 'two'
          ? ok({ tools: tools.slice(2) })
          : error(-32602),
    'tools/call'(c) {
      const tool = tools.find(({ name }) => name === c.params.name);
      if (!tool) return error(-32602);
      if (c.params.task && !tool.execution) return error(-32601);
      if (tool.inputSchema.required.some((name) => c.params.arguments?.[name] == null))
        return text('Invalid', { isError: true });
      return calls[tool.name]?.(c) ?? text(String(c.params.arguments?.text));
    },
    'resources/list': () => ok({ resources: [{ uri: 'docs://readme', name: 'readme' }] }),
    'resources/templates/list': () => ok({ resourceTemplates: [] }),
    'resources/read': (c) =>
      ['docs://readme', 'ui://app'].includes(c.params.uri)
        ? ok({ contents: [{ uri: c.params.uri, mimeType: 'text/html;profile=mcp-app', text: '<!doctype html>' }] })
        : aboutSkill(c, c.modern ? -32602 : -32002),
    'skills/list': aboutSkill,
    'skills/get': aboutSkill,
    'resources/directory/read': aboutSkill,
    'resources/subscribe': () => ok(),
    'resources/unsubscribe': () => ok(),
    'prompts/list': () => ok({ prompts: [{ name: 'greet', arguments: [{ name: 'who', required: true }] }] }),
    'prompts/get': ({ params }) =>
      params.name === 'greet' && params.arguments?.who ? ok({ messages: [] }) : error(-32602),
    'completion/complete': ({ params }) =>
      params.ref.name === 'greet' && params.argument ? ok({ completion: { values: ['Ada'] } }) : error(-32602),
    'subscriptions/listen'(c) {
      const { notifications } = c.params;
      if (notifications.taskIds && !c.capabilities.extensions?.[TASKS]) return needs({ extensions: { [TASKS]: {} } });
      const _meta = { [meta('subscriptionId')]: c.id };
      c.notify('notifications/subscriptions/acknowledged', { notifications, _meta });
      if (notifications.toolsListChanged) c.onChange(() => c.notify('notifications/tools/list_changed', { _meta }));
      return { silent: true, open: true };
    },
    'tasks/get': withTask((task, c) => ok(describe(task, c))),
    'tasks/update': withTask(() => ok()),
    'tasks/list': (c) =>
      c.params.cursor
        ? error(-32602)
        : ok({ tasks: [...tasks.values()].flatMap((task) => (task.owner === callerOf(c) ? describe(task, c) : [])) }),
    'tasks/result': withTask(async (task) => {
      while (statusOf(task) === 'working') await sleep(10);
      return text('Done', { _meta: { [meta('related-task')]: { taskId: task.taskId } } });
    }),
    'tasks/cancel': withTask((task, c) => {
      if (statusOf(task) !== 'working') return c.modern ? ok() : error(-32602);
      task.status = 'cancelled';
      return ok(c.modern ? {} : describe(task, c));
    }),
  };
}
