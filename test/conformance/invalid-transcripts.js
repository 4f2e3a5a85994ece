// One transcript for each passive check to catch, by the check's id. `[good, bad]` differ only in what the check is about.
import { capabilitiesFor, MODERN, meta, TASKS } from './servers/features.js';
import { skillOf } from './servers/skills.js';

const INFO = { name: 'test', version: '1' };
const EXTRAS = { resultType: 'complete', ttlMs: 0, cacheScope: 'private', _meta: { [meta('serverInfo')]: INFO } };
const CLIENT = { roots: {}, sampling: {}, elicitation: {}, extensions: { [TASKS]: {} } };

const frame = (kind, message) => ({
  kind,
  frame: typeof message === 'string' ? message : JSON.stringify({ jsonrpc: '2.0', ...message }),
});
const sent = (message) => frame('sent', message);
const got = (message) => frame('received', message);
const told = (method, params) => got({ method: `notifications/${method}`, params });

const ask = (method, { _meta, ...params } = {}, client = CLIENT, id = 1) =>
  sent({
    id,
    method,
    params: { ...params, _meta: { [meta('protocolVersion')]: MODERN, [meta('clientCapabilities')]: client, ..._meta } },
  });
const answer = (result, id = 1) => got({ id, result: { ...EXTRAS, ...result } });
const refuse = (code, data) => [ask('tools/list'), got({ id: 1, error: { code, message: 'No', data } })];
const gives = (method, result, params, client) => [ask(method, params, client), answer(result)];
const discovery = (capabilities) => gives('server/discover', { supportedVersions: [MODERN], capabilities });

const handshake = (protocolVersion = '2025-11-25', capabilities = capabilitiesFor(false)) => [
  sent({ id: 0, method: 'initialize', params: { protocolVersion, capabilities: CLIENT, clientInfo: INFO } }),
  got({ id: 0, result: { protocolVersion, capabilities, serverInfo: INFO } }),
];
const READY = sent({ method: 'notifications/initialized' });
const old = (method, result, params, id = 1) => [sent({ id, method, params }), got({ id, result })];

const modern = (...events) => ({ transport: 'stdio', events: [discovery(capabilitiesFor(true)), events].flat(3) });
const legacy = (...events) => ({ transport: 'stdio', events: [handshake(), READY, events].flat(3) });
const bare = (...events) => ({ transport: 'stdio', events: events.flat(3) });
const overHttp = (transcript) => ({ ...transcript, transport: 'http' });

const STREAM = { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' };
const exchange = ([first, ...rest], { method = 'POST', status = 200, headers = STREAM } = {}) =>
  [
    { kind: 'request', method, url: 'http://127.0.0.1/mcp', headers: {} },
    first,
    { kind: 'response', status, headers },
    ...rest,
    { kind: 'end', by: 'server' },
  ]
    .filter(Boolean)
    .map((event) => ({ ...event, exchange: 1 }));

const PNG = 'iVBORw0KGgo=';
const OBJECT = { type: 'object' };
const tool = (more) => gives('tools/list', { tools: [{ name: 'a', inputSchema: OBJECT, ...more }] });
const marked = (name, type) =>
  tool({ inputSchema: { ...OBJECT, properties: { [name]: { type, 'x-mcp-header': 'A' } } } });
const called = (result, params, client) =>
  gives('tools/call', { content: [], ...result }, { name: 'a', ...params }, client);
const block = (content) => called({ content: [content] });
const image = (more) => block({ type: 'image', data: PNG, mimeType: 'image/png', ...more });
const one = { content: [{ type: 'text', text: '{"n":1}' }], structuredContent: { n: 1 } };

const during = (_meta, ...events) => [ask('tools/call', { name: 'a', _meta }), ...events, answer({ content: [] })];
const progress = (value, progressToken = 't') => told('progress', { progressToken, progress: value });
const TOKEN = { progressToken: 't' };
const LOG = told('message', { level: 'info', data: 1 });
const LEVEL = { [meta('logLevel')]: 'debug' };

const TAG = { _meta: { [meta('subscriptionId')]: 9 } };
const LISTEN = ask('subscriptions/listen', { notifications: { toolsListChanged: true } }, CLIENT, 9);
const ACK = told('subscriptions/acknowledged', { notifications: { toolsListChanged: true }, ...TAG });
const CHANGE = told('tools/list_changed', TAG);

const asks = (question, client) => called({ resultType: 'input_required', inputRequests: { q: question } }, {}, client);
const form = (properties) => ({
  method: 'elicitation/create',
  params: { message: 'Hi', requestedSchema: { ...OBJECT, properties } },
});
const page = (url, client = { elicitation: { url: {} } }) =>
  asks({ method: 'elicitation/create', params: { mode: 'url', message: 'Hi', url } }, client);
const sample = (more, sampling) =>
  asks({ method: 'sampling/createMessage', params: { messages: [], maxTokens: 1, ...more } }, { sampling });
const ROOTS = { method: 'roots/list' };
const USE = { role: 'assistant', content: { type: 'tool_use', id: 'u', name: 'a', input: {} } };
const USED = { role: 'user', content: { type: 'tool_result', toolUseId: 'u', content: [] } };

const TIME = '2026-01-31T09:30:00Z';
const TASK = {
  taskId: 'b1946ac92492d234',
  status: 'working',
  createdAt: TIME,
  lastUpdatedAt: TIME,
  ttlMs: null,
  ttl: null,
};
const task = (more, client) => called({ resultType: 'task', ...TASK, ...more }, {}, client);
const poll = (more) => gives('tasks/get', { ...TASK, ...more }, { taskId: TASK.taskId });
const waits = (question) => poll({ status: 'input_required', inputRequests: { q: question } });

const eventType = (more) => gives('events/list', { events: [{ name: 'e', delivery: ['poll'], ...more }] });
const OCCURRENCE = { eventId: '1', name: 'e', timestamp: TIME, data: { n: 1 } };
const polled = (events, params) => gives('events/poll', { events, cursor: 'd' }, { name: 'e', cursor: 'c', ...params });
const onStream = (kind, params) => told(`events/${kind}`, { ...TAG, ...params });
const FOLLOW = ask('events/stream', { name: 'e' }, CLIENT, 9);
const ACTIVE = onStream('active', { heartbeatMs: 100 });
const HEARTBEAT = onStream('heartbeat');
const TERMINATED = onStream('terminated', { error: { code: -32024, message: 'Forbidden' } });

const pair = (make, good, bad) => [make(good), make(bad)];

export const INVALID_TRANSCRIPTS = {
  'jsonrpc.envelope': pair(
    (jsonrpc) => legacy(sent({ id: 1, method: 'ping' }), got({ jsonrpc, id: 1, result: {} })),
    '2.0',
    undefined,
  ),
  'jsonrpc.response-id': pair((id) => legacy(sent({ id: 1, method: 'ping' }), got({ id, result: {} })), 1, '1'),
  'jsonrpc.one-response': pair((again) => legacy(old('ping', {}), again), [], got({ id: 1, result: {} })),
  'jsonrpc.notification-unanswered': pair((extra) => legacy(extra, old('ping', {})), [], got({ id: null, result: {} })),
  'jsonrpc.notification-id': pair(
    (id) => legacy(got({ id, method: 'notifications/tools/list_changed' })),
    undefined,
    null,
  ),
  'jsonrpc.request-id': pair((id) => legacy(got({ id: 1, method: 'ping' }), got({ id, method: 'ping' })), 2, 1),
  'jsonrpc.error-shape': pair((code) => modern(refuse(code)), 1, 'ENOENT'),
  'errors.legacy-range': pair((code) => modern(refuse(code)), -32603, -32000),
  'errors.reserved-range': pair((code) => modern(refuse(code)), -32020, -32050),
  'errors.retired-codes': pair((code) => modern(refuse(code)), -32602, -32002),
  'errors.own-codes': pair((code) => modern(refuse(code)), -31999, -32500),
  'errors.missing-capability': pair(
    (requiredCapabilities) => modern(refuse(-32021, { requiredCapabilities })),
    { roots: {} },
    ['roots'],
  ),
  'result.type': pair((resultType) => modern(called({ resultType })), 'complete', undefined),
  'result.type-known': pair((resultType) => modern(called({ resultType })), 'complete', 'inputRequired'),
  'result.server-info': pair((more) => modern(called(more)), {}, { _meta: {} }),
  'meta.key-syntax': pair((key) => modern(tool({ _meta: { [key]: 1 } })), 'ui/resourceUri', '_private'),
  'versioning.extension-ids': pair((id) => bare(discovery({ extensions: { [id]: {} } })), 'com.example/a', 'a'),
  'caching.hints': pair((ttlMs) => modern(gives('tools/list', { tools: [], ttlMs })), 5, -1),
  'caching.one-scope': pair(
    (cacheScope) =>
      modern(
        gives('tools/list', { tools: [], nextCursor: '' }),
        gives('tools/list', { tools: [], cacheScope }, { cursor: '' }),
      ),
    'private',
    'public',
  ),
  'lifecycle.greeting-shape': pair((tools) => bare(handshake('2025-11-25', { tools })), {}, true),
  'lifecycle.revision-respected': pair(
    (revision) =>
      bare(
        handshake(revision),
        old('tools/call', { content: [{ type: 'resource_link', uri: 'a:b', name: 'b' }] }, { name: 'a' }),
      ),
    '2025-06-18',
    '2025-03-26',
  ),
  'lifecycle.capabilities-respected': pair((kind) => legacy(told(`${kind}/list_changed`)), 'tools', 'prompts'),
  'lifecycle.early-request': pair((ready) => bare(handshake(), ready, got({ id: 1, ...ROOTS })), READY, []),
  'tools.list-shape': pair((inputSchema) => modern(tool({ inputSchema })), OBJECT, null),
  'tools.result-shape': pair((content) => modern(called({ content })), [], 'Hello'),
  'events.shape': pair((delivery) => modern(eventType({ delivery })), ['push'], ['email']),
  'events.delivery': pair((delivery) => modern(eventType({ delivery })), ['push'], []),
  'events.schemas': pair((type) => modern(eventType({ payloadSchema: { type } })), 'object', 'dict'),
  'events.header-marks': pair(
    (type) => modern(eventType({ inputSchema: { ...OBJECT, properties: { a: { type, 'x-mcp-header': 'A' } } } })),
    'string',
    'array',
  ),
  'events.occurrence': pair(
    (name) => modern(eventType({ payloadSchema: { required: [name] } }), polled([OCCURRENCE])),
    'n',
    'm',
  ),
  'events.from-now': pair((events) => modern(polled(events, { cursor: null })), [], [OCCURRENCE]),
  'events.max-events': pair((maxEvents) => modern(polled([OCCURRENCE, OCCURRENCE], { maxEvents })), 2, 1),
  'events.active-first': pair((first) => modern(FOLLOW, first), ACTIVE, HEARTBEAT),
  'events.heartbeat-granted': pair((params) => modern(FOLLOW, onStream('active', params)), { heartbeatMs: 1 }, {}),
  'events.tagged': pair((params) => modern(FOLLOW, ACTIVE, told('events/heartbeat', params)), TAG, {}),
  'events.stream-only': pair((next) => modern(FOLLOW, ACTIVE, next), HEARTBEAT, CHANGE),
  'events.terminated': pair(
    (next) => modern(FOLLOW, ACTIVE, TERMINATED, next),
    answer({ _meta: { ...EXTRAS._meta, ...TAG._meta } }, 9),
    HEARTBEAT,
  ),
  'events.webhook-ttl': pair(
    (ttlMs) => modern(gives('events/subscribe', { id: 's', refreshBefore: null }, { name: 'e', ttlMs })),
    null,
    1000,
  ),
  'skills.shape': pair(
    (resources) => modern(gives('skills/list', { skills: [{ ...skillOf().entry, resources }] })),
    'dynamic',
    undefined,
  ),
  'skills.cache-hints': pair((ttlMs) => modern(gives('skills/get', { skill: skillOf().entry, ttlMs })), 0, undefined),
  'resources.shape': pair(
    (name) => modern(gives('resources/list', { resources: [{ uri: 'a:b', name }] })),
    'b',
    undefined,
  ),
  'prompts.shape': pair(
    (role) => modern(gives('prompts/get', { messages: [{ role, content: one.content[0] }] })),
    'user',
    'system',
  ),
  'completion.shape': pair(
    (count) => modern(gives('completion/complete', { completion: { values: Array(count).fill('a') } })),
    100,
    101,
  ),
  'notifications.shape': pair((level) => legacy(told('message', { level, data: 1 })), 'warning', 'warn'),
  'tasks.shape': pair((ttlMs) => modern(task({ ttlMs })), null, undefined),
  'tools.name-length': pair((length) => modern(tool({ name: 'a'.repeat(length) })), 128, 129),
  'tools.name-characters': pair((name) => modern(tool({ name })), 'a.b-c_d', 'a b'),
  'tools.schema-valid': pair(
    ($schema) =>
      modern(tool({ inputSchema: { $schema, ...OBJECT, properties: { a: { items: [OBJECT], pattern: 'a' } } } })),
    'http://json-schema.org/draft-07/schema#',
    undefined,
  ),
  'tools.output-compiles': pair((pattern) => modern(tool({ outputSchema: { pattern } })), '^a:', '^a\\:'),
  'tools.input-compiles': pair(
    ($ref) => modern(tool({ inputSchema: { ...OBJECT, properties: { a: { $ref } }, $defs: { A: OBJECT } } })),
    '#/$defs/A',
    '#/definitions/A',
  ),
  'tools.output-accepted': pair(
    (at) =>
      modern(
        tool({ outputSchema: { properties: { at: { type: 'string', format: 'date-time' } } } }),
        called({ ...one, structuredContent: { at } }),
      ),
    '2026-01-31T09:30:00Z',
    '2026-01-31T09:30:00',
  ),
  'tools.header-marks': pair((type) => modern(marked('a', type)), 'integer', 'number'),
  'tools.header-secrets': pair((name) => modern(marked(name, 'string')), 'region', 'apiKey'),
  'apps.tool-meta': pair(
    (resourceUri) => modern(tool({ _meta: { ui: { resourceUri } } })),
    'ui://a',
    'https://example.com',
  ),
  'tools.output-schema': pair(
    (type) => modern(tool({ outputSchema: { properties: { n: { type, format: 'int32' } } } }), called(one)),
    'integer',
    'string',
  ),
  'tools.text-copy': pair((content) => modern(called({ ...one, content })), one.content, []),
  'tools.embedded-resources': pair(
    (more) => bare(discovery({ tools: {}, ...more }), block({ type: 'resource', resource: { uri: 'a:b', text: '' } })),
    { resources: {} },
    {},
  ),
  'content.base64': pair((data) => modern(image({ data })), PNG, `data:image/png;base64,${PNG}`),
  'content.mime-type': pair((mimeType) => modern(image({ mimeType })), 'image/png; a=b', 'png'),
  'content.media-type': pair((data) => modern(image({ data })), PNG, '/9j/4AAQ'),
  'content.image-format': pair((more) => modern(image(more)), {}, { data: btoa('<svg/>'), mimeType: 'image/svg+xml' }),
  'content.last-modified': pair(
    (lastModified) =>
      modern(gives('resources/list', { resources: [{ uri: 'a:b', name: 'b', annotations: { lastModified } }] })),
    '2026-01-31T09:30:00.123456+01:00',
    '2026-01-31T09:30:00',
  ),
  'content.well-formed': pair((end) => modern(block({ type: 'text', text: 'a😀'.slice(0, end) })), 3, 2),
  'content.size': pair((length) => modern(block({ type: 'text', text: 'a '.repeat(length) })), 50_000, 50_001),
  'content.secrets': pair(
    (password) => modern(block({ type: 'text', text: `postgres://app:${password}@db/app` })),
    'password',
    'Zk8qLw2xVt9r',
  ),
  'resources.uri': pair(
    (uri) => modern(gives('resources/list', { resources: [{ uri, name: 'b' }] })),
    'file:///a%20b',
    'file:///a b',
  ),
  'resources.template': pair(
    (uriTemplate) => modern(gives('resources/templates/list', { resourceTemplates: [{ uriTemplate, name: 'b' }] })),
    'a:{+b}{?c,d*}',
    'a:{b',
  ),
  'progress.token': pair((token) => modern(during(TOKEN, progress(1, token))), 't', 1),
  'progress.increases': pair((value) => modern(during(TOKEN, progress(1), progress(value))), 1.5, 1),
  'progress.stops': pair((late) => modern(during(TOKEN, progress(1)), late), [], progress(2)),
  'logging.declared': pair((capabilities) => bare(handshake('2025-11-25', capabilities), LOG), { logging: {} }, {}),
  'logging.requested': pair((level) => modern(during(level, LOG)), LEVEL, {}),
  'cancellation.by-server': pair(
    (requestId) => modern(LISTEN, ACK, during({}, told('cancelled', { requestId }))),
    9,
    1,
  ),
  'subscriptions.acknowledged-first': pair((events) => modern(LISTEN, events), [ACK, CHANGE], [CHANGE, ACK]),
  'subscriptions.filter': pair((kind) => modern(LISTEN, ACK, told(`${kind}/list_changed`, TAG)), 'tools', 'prompts'),
  'subscriptions.tagged': pair((tag) => modern(LISTEN, ACK, told('tools/list_changed', tag)), TAG, {}),
  'subscriptions.graceful-end': pair(
    (last) => overHttp(modern(exchange([LISTEN, ACK, last]))),
    answer({ _meta: { ...EXTRAS._meta, ...TAG._meta } }, 9),
    CHANGE,
  ),
  'mrtr.no-server-requests': pair((events) => modern(events), asks(ROOTS), during({}, got({ id: 5, ...ROOTS }))),
  'mrtr.methods': pair(
    (method) => modern(gives(method, { resultType: 'input_required', requestState: 's' })),
    'prompts/get',
    'prompts/list',
  ),
  'mrtr.not-empty': pair(
    (requestState) => modern(called({ resultType: 'input_required', requestState })),
    's',
    undefined,
  ),
  'questions.shape': pair((type) => modern(asks(form({ a: { type } }))), 'string', 'object'),
  'questions.declared': pair((client) => modern(asks(ROOTS, client)), { roots: {} }, {}),
  'elicitation.mode': pair((elicitation) => modern(page('https://example.com', { elicitation })), { url: {} }, {}),
  'elicitation.url': pair((url) => modern(page(url)), 'https://example.com', '/sign-in'),
  'elicitation.https': pair((url) => modern(page(url)), 'http://localhost:3000', 'http://example.com'),
  'elicitation.no-secrets': pair((name) => modern(asks(form({ [name]: { type: 'string' } }))), 'token', 'password'),
  'sampling.tools': pair((sampling) => modern(sample({ tools: [] }, sampling)), { tools: {} }, {}),
  'sampling.context': pair(
    (sampling) => modern(sample({ includeContext: 'thisServer' }, sampling)),
    { context: {} },
    {},
  ),
  'sampling.tool-results': pair((messages) => modern(sample({ messages }, { tools: {} })), [USE, USED], [USE]),
  'tasks.declared-by-client': pair((client) => modern(task({}, client)), CLIENT, {}),
  'tasks.starts-working': pair(
    (status) => legacy(old('tools/call', { task: { ...TASK, status } }, { name: 'a', task: {} })),
    'working',
    'completed',
  ),
  'tasks.stays-finished': pair(
    (status) => modern(poll({ status: 'cancelled' }), poll({ status, result: {} })),
    'cancelled',
    'completed',
  ),
  'tasks.timestamps': pair((createdAt) => modern(task({ createdAt })), '2026-01-31T09:30:00.5+01:00', '1769851800'),
  'tasks.unguessable': pair((taskId) => modern(task({ taskId })), 'task-9f86d081884c7d65', 'task-1'),
  'tasks.tool-errors': pair(
    (status) => modern(poll({ status, result: { isError: true }, error: { code: 1, message: '' } })),
    'completed',
    'failed',
  ),
  'tasks.input-keys': pair((question) => modern(waits(ROOTS), waits(question)), ROOTS, form({})),
  'tasks.related-task': pair(
    (_meta) => legacy(old('tasks/result', { _meta }, { taskId: 't' })),
    { [meta('related-task')]: { taskId: 't' } },
    {},
  ),
  'auth.insufficient-scope': pair(
    (status) =>
      overHttp(
        modern(
          exchange([ask('tools/list')], {
            status,
            headers: { 'www-authenticate': 'Bearer error="insufficient_scope", scope="a"' },
          }),
        ),
      ),
    403,
    401,
  ),
  'http.content-type': pair(
    (type) => overHttp(modern(exchange(tool(), { headers: { 'content-type': type } }))),
    'application/json; charset=utf-8',
    'text/plain',
  ),
  'http.accepted': pair((status) => overHttp(bare(handshake(), exchange([READY], { status, headers: {} }))), 202, 204),
  'http.stream-related': pair(
    (event) => overHttp(modern(exchange(during(TOKEN, event)))),
    progress(1),
    told('tools/list_changed'),
  ),
  'http.no-buffering': pair((headers) => overHttp(modern(exchange(tool(), { headers }))), STREAM, {
    'content-type': 'text/event-stream',
  }),
  'http.get-no-responses': pair(
    (event) => overHttp(legacy(sent({ id: 1, method: 'ping' }), exchange([undefined, event], { method: 'GET' }))),
    LOG,
    got({ id: 1, result: {} }),
  ),
  ...Object.fromEntries(
    Object.entries({ 'session.id-characters': 'my session', 'session.unguessable': '17' }).map(([id, bad]) => [
      id,
      pair(
        (session) => overHttp(bare(exchange(handshake(), { headers: { ...STREAM, 'mcp-session-id': session } }))),
        '9f86d081884c7d65',
        bad,
      ),
    ]),
  ),
};
