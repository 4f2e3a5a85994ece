// One way to break the reference server for each active check, by the check's id.

import { randomUUID } from 'node:crypto';
import { selfSigned } from '../client/certificate.js';
import { isForCard, withCard } from './servers/card.js';
import { EVENTS } from './servers/events.js';
import { error, LEGACY, MODERN, meta, ok, text } from './servers/features.js';
import { guard, SIGNED_IN } from './servers/guard.js';
import { SKILL_URI, skillOf, skillResult } from './servers/skills.js';

const [NEWEST, , BATCHING] = LEGACY;

/** Gives `outcome` in place of the correct one wherever `test` holds. */
const when = (test, outcome) => (c, next) =>
  test(c) ? (typeof outcome === 'function' ? outcome(c, next) : outcome) : next();
const on = (method, outcome, test = () => true) => when((c) => c.method === method && test(c), outcome);
const calling = (name, outcome, test = () => true) =>
  on('tools/call', outcome, (c) => c.params.name === name && test(c));

/** Changes the correct outcome. */
const altered = (change) => async (c, next) => {
  const outcome = await next();
  return change(outcome, c) ?? outcome;
};
const result = (change) => altered((outcome, c) => void (outcome.result && change(outcome.result, c)));
const recoded = (code, outcome) => altered((correct) => (correct.error?.code === code ? outcome : undefined));
const insteadOfError = (method, outcome) =>
  on(
    method,
    altered((correct) => correct.error && outcome),
  );
const undeclared = (name) => result(({ capabilities }) => delete capabilities?.[name]);

/** Serves the request as if the client had sent it differently. */
const rewriting = (change) => (c, next) => {
  change(c);
  return next();
};
const header = (name, value) => rewriting((c) => Object.assign(c.headers, { [name]: value(c) }));
const has = (name, pattern) => (c) => pattern.test(c.headers[name] ?? '');
const isAbsent = (c) => JSON.stringify(c.params).includes('absent');
const isRetry = (c) => c.params.requestState !== undefined;
const counted = (make) => make({ count: 0 });

/** Lets only its users in, and then takes them all for the first. */
const asOneUser = (method) => (c) =>
  guard()(c) ?? void (c.method === method && Object.assign(c.headers, SIGNED_IN.headers));

/** Declares that no list can change, and leaves the rest to `fault`. */
export const unchanging = (fault) => (c, next) =>
  c.method === 'server/discover'
    ? result(({ capabilities }) => Object.assign(capabilities, { tools: {}, resources: {} }))(c, next)
    : fault(c, next);

export const untagged = on('subscriptions/listen', (c, next) => {
  const { notify } = c;
  c.notify = (method, { _meta, ...params }) => notify(method, params);
  return next();
});

/** Serves this skill in place of the correct one, after `change` has had it. */
function withSkill(change, skill = skillOf()) {
  change?.(skill);
  return (c, next) => (skillResult(c, skill) ? ok(structuredClone(skillResult(c, skill))) : next());
}

const modern = (fault, more) => ({ protocol: MODERN, fault, ...more });
const legacy = (fault, more) => ({ protocol: NEWEST, fault, ...more });
const onStdio = (more) => ({ protocol: NEWEST, stdio: true, ...more });
/** For a fault that shows only as silence, or in timing. */
const alone = { alone: true, timeoutMs: 2_000 };

const { cert, key } = selfSigned();

/** A server that delivers to the check's listener. */
export const WEBHOOKS = { ...SIGNED_IN, trusted: cert, webhookCert: `${key}\n${cert}` };

const ofEvents = (fault, more) => modern(fault, { allowCalls: ['echo'], only: ['events'], ...more });
const ofWebhooks = (fault = (_c, next) => next(), more = {}) =>
  ofEvents((c, next) => guard()(c) ?? fault(c, next), { ...WEBHOOKS, ...more });
const flawed = (flaw) => ofWebhooks(undefined, { flaws: { [flaw]: true } });
const without = (method, param) =>
  on(
    method,
    rewriting(({ params }) => delete params[param]),
  );
const subscribing = (change) =>
  on(
    'events/subscribe',
    rewriting(({ params }) => change(params.delivery)),
  );

/** `deliver` gets each event of a stream, with the function that sends it. */
export const streaming = (deliver) =>
  rewriting((c) => {
    const { notify } = c;
    c.notify = (method, params) =>
      method.endsWith('/events/event') ? deliver(params, (event) => notify(method, event)) : notify(method, params);
  });
export const polling = (change) => on('events/poll', result(change));

const withOneId = (event) => ({ ...event, eventId: 'same', data: { text: event.eventId } });

const EVENT_FAULTS = {
  'events.modes-agree': ofEvents(
    streaming(() => {}),
    alone,
  ),
  'events.distinct-ids': ofEvents((c, next) =>
    streaming((event, send) => send(withOneId(event)))(c, () =>
      polling((polled) => Object.assign(polled, { events: polled.events.map(withOneId) }))(c, next),
    ),
  ),
  'events.declared': ofEvents(result(({ capabilities }) => delete capabilities?.extensions?.[EVENTS])),
  'events.listed': ofEvents(on('events/list', error(-32603))),
  'events.list-changed': ofEvents(result(({ capabilities }) => delete capabilities?.extensions?.[EVENTS].listChanged)),
  'events.unknown': ofEvents(on('events/stream', recoded(-32023, error(-32602)))),
  'events.invalid-arguments': ofEvents(on('events/poll', recoded(-32602, error(-32603)))),
  'events.unsupported-mode': ofEvents(recoded(-32026, error(-32602))),
  'events.absent-cursor': ofEvents(
    on('events/stream', (c, next) => ('cursor' in c.params ? next() : error(-32602))),
    { alone: true },
  ),
  'events.name-header': ofEvents(
    on(
      'events/stream',
      header('mcp-name', (c) => c.params.name),
    ),
  ),
  'events.param-headers': ofEvents(header('mcp-param-zone', (c) => c.params.arguments?.zone)),
  'events.poll': ofEvents(on('events/poll', error(-32603), (c) => c.params.name === 'moon.fell')),
  'events.stream': ofEvents(on('events/stream', ok()), { alone: true }),
  'events.heartbeat': ofEvents(
    rewriting((c) => {
      const { notify } = c;
      c.notify = (method, params) => method.endsWith('/heartbeat') || notify(method, params);
    }),
  ),
  'events.cancel': onStdio({ protocol: MODERN, alone: true }),
  'events.concurrent': ofEvents(
    counted((state) => on('events/stream', error(-32603), () => ++state.count > 16)),
    { alone: true },
  ),
  'events.poll-replay': ofEvents(
    counted((state) =>
      on(
        'events/poll',
        result((polled) => polled.events.length > 0 && state.count++ > 0 && Object.assign(polled, { events: [] })),
      ),
    ),
  ),
  'events.max-age': ofEvents(without('events/poll', 'maxAgeMs')),
  'events.stream-replay': ofEvents(without('events/stream', 'cursor'), alone),
  'events.webhook-auth': ofEvents(header('authorization', () => 'Bearer anyone')),
  'events.webhook-private': ofWebhooks(undefined, { webhookCert: undefined }),
  'events.webhook-subscribe': ofWebhooks(
    on(
      'events/subscribe',
      result((granted) => Object.assign(granted, { id: randomUUID() })),
    ),
  ),
  'events.webhook-https': ofWebhooks(subscribing((to) => (to.url = to.url.replace('http:', 'https:')))),
  'events.webhook-secret': ofWebhooks(subscribing((to) => (to.secret ??= `whsec_${'A'.repeat(32)}`))),
  'events.webhook-delivered': ofWebhooks(undefined, { flaws: { postsNothing: true }, timeoutMs: 5_000 }),
  'events.webhook-verified': flawed('ignoresEcho'),
  'events.webhook-reason': flawed('repeatsResponse'),
  'events.webhook-redirect': flawed('followsRedirects'),
  'events.webhook-bound-to-caller': ofWebhooks(asOneUser('events/unsubscribe')),
  'events.unsubscribe': ofWebhooks(insteadOfError('events/unsubscribe', ok())),
  'events.webhook-signed': flawed('undecodedSecret'),
  'events.webhook-event': flawed('eventIdAsMessageId'),
  'events.webhook-retries': flawed('retriesGone'),
};

export const FAULTS = {
  ...EVENT_FAULTS,
  'discover.served': modern(
    on(
      'server/discover',
      recoded(undefined, error(-32601, 404)),
      (c) => c.params._meta[meta('protocolVersion')] === MODERN,
    ),
    { alone: true },
  ),
  'lifecycle.ping': legacy(
    on(
      'ping',
      result((pong) => Object.assign(pong, { pong: true })),
    ),
  ),
  'lifecycle.version-negotiation': legacy(
    on(
      'initialize',
      result((greeting, c) => Object.assign(greeting, { protocolVersion: c.params.protocolVersion })),
    ),
  ),
  'jsonrpc.any-id': legacy(when((c) => c.id === 0, error(-32600))),
  'jsonrpc.unknown-method': modern(recoded(-32601, error(-32601, 200))),
  'cancellation.unknown-ignored': legacy(
    counted((state) => (c, next) => {
      if (c.method === 'notifications/cancelled' && isAbsent(c)) state.count++;
      return c.method === 'ping' && state.count > 0 && state.count-- ? error(-32603) : next();
    }),
  ),
  'versioning.unsupported': modern(recoded(-32022, error(-32022, 400))),
  'versioning.initialize-refusal': modern(on('initialize', error(-32601, 400)), { modernOnly: true }),
  'versioning.unshared-extension': modern(
    when((c) => JSON.stringify(c.params).includes('invalid.example'), error(-32602)),
  ),
  'meta.required': modern(
    rewriting(
      ({ params }) =>
        params._meta && Object.assign(params, { _meta: { [meta('clientCapabilities')]: {}, ...params._meta } }),
    ),
  ),
  'meta.client-info-optional': modern(
    on('server/discover', error(-32602, 400), (c) => !c.params._meta[meta('clientInfo')]),
  ),
  'meta.client-info-neutral': modern(
    on('tools/list', ok({ tools: [] }), (c) => !c.params._meta[meta('clientInfo')].name.startsWith('mcprig')),
  ),

  ...Object.fromEntries(
    ['tools', 'resources', 'prompts'].flatMap((kind) => [
      [`${kind}.listed`, modern(on(`${kind}/list`, error(-32601, 404)))],
      [`${kind}.declared`, modern(undeclared(kind))],
    ]),
  ),
  'tools.unique-names': legacy(
    on(
      'tools/list',
      result(({ tools }) => tools.push(tools[0])),
    ),
  ),
  'tools.stable-order': modern(
    counted((state) =>
      on(
        'tools/list',
        result(({ tools }, c) => c.params.cursor && state.count++ > 0 && tools.reverse()),
      ),
    ),
  ),
  'pagination.ends': legacy(
    on(
      'tools/list',
      result((page) => Object.assign(page, { nextCursor: 'two' })),
    ),
  ),
  'pagination.stable': legacy(
    counted((state) => on('tools/list', error(-32602), (c) => c.params.cursor && state.count++ === 1)),
    { alone: true },
  ),
  'pagination.bad-cursor': legacy(insteadOfError('tools/list', ok({ tools: [] }))),
  'stateless.first-request': onStdio({ protocol: MODERN, alone: true }),
  'stateless.any-connection': onStdio({ protocol: MODERN, alone: true }),
  'stateless.same-lists': onStdio({ protocol: MODERN, alone: true }),
  'subscriptions.listen': modern(on('subscriptions/listen', error(-32601, 404))),
  'subscriptions.tagged': modern(unchanging(untagged)),
  'lists.change-announced': modern(rewriting((c) => Object.assign(c, { announce() {} }))),

  'tools.unknown': legacy(on('tools/call', text('No such tool', { isError: true }), isAbsent)),
  'resources.read': legacy(on('resources/read', error(-32002), (c) => c.params.uri === 'docs://readme')),
  'resources.not-found': modern(on('resources/read', ok({ contents: [] }), isAbsent)),
  'resources.subscribe': legacy(on('resources/subscribe', error(-32601))),
  'prompts.get': legacy(on('prompts/get', error(-32601), (c) => c.params.arguments?.who)),
  'prompts.string-arguments': legacy(
    on(
      'prompts/get',
      { error: { code: -32602, message: 'Invalid input: expected number, received string at who' } },
      (c) => c.params.arguments?.who,
    ),
    { allowCalls: [] },
  ),
  'prompts.unknown': legacy(on('prompts/get', error(-32603), isAbsent)),
  'prompts.missing-argument': legacy(on('prompts/get', ok({ messages: [] }), (c) => !isAbsent(c))),
  'completion.declared': legacy(undeclared('completions')),
  'completion.unsupported': legacy(on('completion/complete', error(-32601))),
  'completion.bad-request': legacy(insteadOfError('completion/complete', error(-32603))),
  'logging.set-level': legacy(on('logging/setLevel', error(-32601))),
  'logging.bad-level': legacy(on('logging/setLevel', ok())),
  'skills.needs-resources': modern(undeclared('resources'), { alone: true }),
  'skills.listed': modern(on('skills/list', error(-32603))),
  'skills.format': modern(withSkill(undefined, skillOf({ description: 'x'.repeat(1025) }))),
  'skills.uri': modern(withSkill(undefined, skillOf({ name: 'other' }))),
  'skills.manifest': modern(withSkill(({ entry }) => entry.resources.shift())),
  'skills.digest-format': modern(withSkill(({ entry }) => Object.assign(entry.resources[1], { digest: 'md5:0' }))),
  'skills.limits': modern(
    withSkill(({ entry }) => Object.assign(entry.resources[1], { size: 2 ** 24 })),
    { alone: true },
  ),
  'skills.get': modern(
    on(
      'skills/get',
      result(({ skill }) => skill.resources.pop()),
    ),
  ),
  'skills.unknown': modern(insteadOfError('skills/get', error(-32603))),
  'skills.readable': modern(on('resources/read', error(-32602), (c) => c.params.uri.endsWith('en.txt'))),
  'skills.digests': modern(withSkill(({ files }) => (files[SKILL_URI] = files[SKILL_URI].replace('hello', 'howdy')))),
  'skills.frontmatter': modern(withSkill(({ entry }) => Object.assign(entry.frontmatter, { license: 'MIT' }))),
  'skills.missing-file': modern(on('resources/read', error(-32603), (c) => /^skill:.*absent/.test(c.params.uri))),
  'skills.directory': modern(withSkill(({ folders }) => delete folders['skill://greet'][1].mimeType)),
  'skills.not-directory': modern(insteadOfError('resources/directory/read', ok({ resources: [] }))),
  'card.schema': modern(withCard(({ json }) => delete json.description)),
  'card.public': modern(
    withCard(({ json }) => (json.remotes[0].headers = [{ name: 'X-API-Key', value: 'Zq81hTk20sPwX' }])),
  ),
  'card.https': modern(when(isForCard, { status: 307, headers: { location: 'http://example.com/mcp/server-card/' } })),
  'card.cors': modern(withCard(({ headers }) => delete headers['access-control-allow-origin'])),
  'card.media-type': modern(withCard(({ headers }) => (headers['content-type'] = 'application/json'))),
  'card.caching': modern(
    when(
      isForCard,
      rewriting((c) => delete c.headers['if-none-match']),
    ),
  ),
  'apps.resource-exists': legacy(on('resources/read', error(-32002), (c) => c.params.uri === 'ui://app')),
  'apps.mime-type': legacy(
    on(
      'resources/read',
      result(({ contents }) => Object.assign(contents[0], { mimeType: 'text/html' })),
    ),
  ),
  'apps.csp': legacy(
    on(
      'resources/read',
      result(({ contents }) => Object.assign(contents[0], { _meta: { ui: { csp: { connectDomains: '*' } } } })),
    ),
  ),

  // Several of these wait for silence, so they are not last.
  'jsonrpc.batch': { protocol: BATCHING, fault: when((c) => c.batched, error(-32600)) },
  'jsonrpc.parse-error': legacy(recoded(-32700, { status: 500 })),
  'jsonrpc.invalid-request': legacy(recoded(-32600, ok())),
  'jsonrpc.survives-malformed': onStdio(),
  'stdio.split-writes': onStdio({ ...alone, timeoutMs: 5_000 }),
  'stdio.joined-writes': onStdio(alone),
  'stdio.exits-on-eof': onStdio({ ...alone, protocol: MODERN }),
  'stdio.clean-stdout': onStdio(),
  'stdio.utf8': onStdio(),
  'server.answers': legacy(on('prompts/list', { status: 202 })),
  'server.survives': onStdio(),
  'server.rate-limit': onStdio({ timeoutMs: 120_000 }),

  'http.origin': legacy(header('origin', () => undefined)),
  'http.stream-ends': legacy(
    on(
      'tools/list',
      altered((outcome) => ({ ...outcome, open: true })),
    ),
  ),
  'http.event-terminated': legacy(altered((outcome) => ({ ...outcome, ending: '' }))),
  'http.stream-primed': legacy(altered((outcome) => ({ ...outcome, unprimed: true }))),
  'http.retry-before-close': legacy(
    calling(
      'poll',
      altered((outcome) => ({ ...outcome, poll: {} })),
    ),
  ),
  'http.post-only': modern(
    when((c) => c.verb === 'GET', { status: 404 }),
    { modernOnly: true },
  ),
  'http.legacy-headers-ignored': modern(
    when((c) => c.session, { status: 404 }),
    { modernOnly: true },
  ),
  'session.not-minted': modern(
    altered((outcome, c) => (c.method === 'server/discover' ? { ...outcome, session: randomUUID() } : outcome)),
    { modernOnly: true },
  ),
  'http.get-stream': legacy(when((c) => c.verb === 'GET', { status: 404 })),
  'headers.version': modern(header('mcp-protocol-version', (c) => c.params._meta?.[meta('protocolVersion')])),
  'headers.version-unsupported': legacy(header('mcp-protocol-version', () => undefined)),
  'headers.method': modern(header('mcp-method', (c) => c.method)),
  'headers.name': modern(header('mcp-name', ({ params }) => params.name ?? params.uri ?? params.taskId)),
  'headers.name-decoded': modern(when(has('mcp-name', /base64/), error(-32020, 400))),
  'headers.case': modern(when((c) => c.rawHeaders.includes('MCP-METHOD'), error(-32020, 400))),
  'headers.param': modern(
    calling(
      'route',
      rewriting((c) => Object.assign(c, { trusted: true })),
    ),
  ),
  'headers.param-decoded': modern(when(has('mcp-param-region', /base64/), error(-32020, 400))),
  'headers.param-characters': modern(when(has('mcp-param-region', /^caf/), text('Routed'))),
  'headers.param-null': modern(calling('route', error(-32020, 400), (c) => c.params.arguments.region === null)),
  'headers.param-numeric': modern(when(has('mcp-param-shard', /\./), error(-32020, 400))),
  'session.kept': legacy(
    counted((state) => on('ping', { status: 404 }, () => ++state.count % 5 === 0)),
    { alone: true },
  ),
  'session.event-ids': legacy(
    on(
      'ping',
      altered((outcome) => ({ ...outcome, eventId: 'same' })),
    ),
  ),
  'session.required': legacy(on('ping', { status: 404 }, (c) => !c.session)),
  'session.ended': legacy(altered(({ status }) => (status === 404 ? { status: 400 } : undefined))),
  'session.isolated': legacy(
    counted(({ streams = [] }) => async (c, next) => {
      if (c.verb === 'GET') streams.push(c);
      const outcome = await next();
      const others = streams.filter(({ session }) => outcome.result && session !== c.session);
      for (const { emit } of others) emit({ jsonrpc: '2.0', id: c.id, result: outcome.result });
      return outcome;
    }),
    { alone: true },
  ),
  'session.many-clients': legacy(
    counted((state) => (c, next) => {
      if (c.verb === 'DELETE') state.count = 0;
      return c.method === 'initialize' && state.count++ > 0 ? { status: 500 } : next();
    }),
  ),

  'auth.resource-metadata': legacy(guard({ metadata: null }), SIGNED_IN),
  'auth.status': legacy(guard({ accepts: Boolean }), SIGNED_IN),
  'auth.audience': legacy(guard({ accepts: (header) => header?.startsWith('Bearer token-') }), SIGNED_IN),
  'mrtr.bound-to-caller': modern(asOneUser('tools/call'), SIGNED_IN),
  'tasks.bound-to-caller': legacy(asOneUser('tasks/get'), SIGNED_IN),
  'auth.challenge': { ...legacy(guard({ challenge: () => 'Bearer scope="read"' }), SIGNED_IN), protocol: '2025-06-18' },
  'auth.resource': legacy(guard({ metadata: (origin) => ({ resource: `${origin}/other` }) }), SIGNED_IN),
  'auth.issuer-listed': legacy(guard({ metadata: () => ({ authorization_servers: [] }) }), SIGNED_IN),
  'auth.issuer-discoverable': legacy(
    guard({ metadata: (origin) => ({ authorization_servers: [`${origin}/`] }) }),
    SIGNED_IN,
  ),
  'auth.challenge-scope': legacy(guard({ challenge: () => 'Bearer realm="mcp"' }), SIGNED_IN),
  'auth.no-offline-access': modern(guard({ metadata: () => ({ scopes_supported: ['offline_access'] }) }), SIGNED_IN),

  'cases.expected': modern(
    calling('echo', text('Something else'), (c) => c.params.arguments.text),
    {
      cases: [{ tool: 'echo', arguments: { text: 'Hello' }, expect: { content: [{ text: 'Hello' }] } }],
    },
  ),
  'tools.call': legacy(on('tools/call', error(-32601))),
  'tools.answers': modern(calling('slow', { silent: true }), { alone: true, callMs: 200, allowCalls: ['slow'] }),
  'tools.works': legacy(
    calling('slow', text('rows.map is not a function', { isError: true }), (c) => !c.params.task),
    {
      allowCalls: ['slow'],
    },
  ),
  'tools.explains-errors': legacy(
    calling('slow', text('Oops', { isError: true }), (c) => !c.params.task),
    {
      allowCalls: ['slow'],
    },
  ),
  'tools.validates-input': legacy(
    calling('echo', ok({ content: [{ type: 'text' }] }), (c) => !c.params.arguments.text && !c.params.task),
  ),
  'tools.argument-errors': legacy(calling('echo', error(-32602), (c) => !c.params.arguments.text)),
  'tools.malformed-call': legacy(on('tools/call', text('Done'), (c) => c.params.name === 7)),
  'tools.modest-client': modern(
    calling('ask', { silent: true }, (c) => !c.params._meta[meta('clientCapabilities')].elicitation),
    { alone: true, callMs: 4_000, allowCalls: ['ask'] },
  ),
  'cancellation.stops': legacy(on('notifications/cancelled', { status: 202 }), {
    alone: true,
    slowMs: 1_500,
    allowCalls: ['slow'],
  }),
  'elicitation.refusal-handled': modern(
    calling('ask', error(-32603), (c) => c.params.inputResponses?.who?.action === 'cancel'),
  ),
  'mrtr.tampering': modern(
    rewriting(({ params }) => /^sealed-for-/.test(params.requestState) || delete params.requestState),
  ),
  'mrtr.bound-to-request': modern(
    rewriting(({ params }) => /^sealed-for-ask2?$/.test(params.requestState) && delete params.requestState),
  ),
  'mrtr.any-connection': modern(
    counted((state) => calling('ask', error(-32602), (c) => isRetry(c) && ++state.count > 1)),
    { alone: true, allowCalls: ['ask'] },
  ),
  'mrtr.missing-answers': modern(calling('ask', error(-32602), (c) => isRetry(c) && !c.params.inputResponses.who)),
  'mrtr.extra-answers': modern(
    calling('ask', error(-32602), (c) => isRetry(c) && Object.keys(c.params.inputResponses).length > 1),
  ),
  'mrtr.invalid-answers': modern(calling('ask', text('Hello, undefined'), (c) => c.params.inputResponses?.who === 7)),

  'tasks.unknown-id': legacy(insteadOfError('tasks/get', error(-32603))),
  'tasks.needs-extension': modern(on('tasks/get', recoded(-32021, error(-32601, 404)))),
  'tasks.readable': modern(on('tasks/get', recoded(undefined, error(-32602)))),
  'tasks.update-ignores-unknown': modern(on('tasks/update', error(-32602)), {
    alone: true,
    jobMs: 1_500,
    allowCalls: ['job'],
  }),
  'tasks.cancel': legacy(on('tasks/cancel', error(-32603)), { alone: true, jobMs: 1_500, allowCalls: ['job'] }),
  'tasks.cancel-finished': legacy(on('tasks/cancel', recoded(-32602, error(-32603)), (c) => !isAbsent(c))),
  'tasks.result-waits': legacy(on('tasks/result', error(-32602)), { jobMs: 60_000 }),
  'tasks.listed': legacy(on('tasks/list', ok({ tasks: [] }), (c) => !c.params.cursor)),
  'tasks.bad-cursor': legacy(on('tasks/list', ok({ tasks: [] }), (c) => c.params.cursor)),
  'tasks.required': legacy(calling('job', text('Done'), (c) => !c.params.task)),
  'tasks.forbidden': legacy(
    calling(
      'echo',
      rewriting((c) => delete c.params.task),
    ),
  ),
  'tasks.param-ignored': legacy(undeclared('tasks')),
};
