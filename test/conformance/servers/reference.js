// A correct server for both eras, and the means to break it. A fault is `(c, next) => outcome`, around every message.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readAll } from 'node:stream/consumers';
import { cardOutcome, isForCard } from './card.js';
import { capabilitiesFor, error, features, isLevel, LEGACY, MODERN, meta, ok } from './features.js';

const INFO = { name: 'reference', version: '1.0.0' };
const decoded = (value) =>
  value?.toString().replace(/^=\?base64\?(.*)\?=$/, (_, digits) => Buffer.from(digits, 'base64').toString());

function headersAgree({ headers, method, params }, version) {
  const { region, shard } = params.name === 'route' ? params.arguments : {};
  const zone = method.startsWith('events/') && params.arguments?.zone;
  return (
    headers['mcp-protocol-version'] === version &&
    headers['mcp-method'] === method &&
    decoded(headers['mcp-name']) === (params.name ?? params.uri ?? params.taskId) &&
    !/[^ -~]/.test(headers['mcp-param-region'] ?? '') &&
    decoded(headers['mcp-param-region']) === (region ?? undefined) &&
    (typeof zone !== 'string' || decoded(headers['mcp-param-zone']) === zone) &&
    Number(headers['mcp-param-shard'] ?? 0) === (shard ?? 0)
  );
}

/** Gives what takes one frame or HTTP request, with the transport's own parts of `c`. */
export function core({ fault = (_c, next) => next(), modernOnly, ...settings } = {}) {
  const handlers = features(settings);
  const sessions = new Map();
  const listeners = new Set();
  const running = new Map();
  const questions = new Map();
  const serve = (c) =>
    Object.hasOwn(handlers, c.method) ? handlers[c.method](c) : error(-32601, c.modern ? 404 : 200);

  function modern(c) {
    const { [meta('protocolVersion')]: version, [meta('logLevel')]: level = 'info' } = c.params._meta ?? {};
    c.capabilities = c.params._meta?.[meta('clientCapabilities')];
    if (c.method === 'initialize')
      return error(-32022, 400, { supported: [MODERN], requested: c.params.protocolVersion });
    if (!version || !c.capabilities) return error(-32602, 400);
    if (c.headers && !c.trusted && !headersAgree(c, version)) return error(-32020, 400);
    if (version !== MODERN) return error(-32022, 400, { supported: [MODERN], requested: version });
    if (!isLevel(level)) return error(-32602);
    return c.method === 'server/discover'
      ? ok({ supportedVersions: [MODERN], capabilities: capabilitiesFor(true) })
      : serve(c);
  }

  function legacy(c) {
    if (c.method === 'initialize') {
      const revision = LEGACY.includes(c.params.protocolVersion) ? c.params.protocolVersion : LEGACY[0];
      const session = c.headers && randomUUID();
      sessions.set(session, { revision, capabilities: c.params.capabilities });
      return { ...ok({ protocolVersion: revision, capabilities: capabilitiesFor(false), serverInfo: INFO }), session };
    }
    if (c.headers && !c.session) return { status: 400 };
    if (c.headers && !LEGACY.includes(c.headers['mcp-protocol-version'] ?? LEGACY[0])) return { status: 400 };
    if (!sessions.has(c.session)) return { status: 404 };
    if (c.verb === 'DELETE') return { status: sessions.delete(c.session) && 200 };
    if (c.verb === 'GET') {
      if (!c.headers['last-event-id']) c.onChange(() => c.notify('notifications/tools/list_changed', {}));
      return { silent: true, open: true };
    }
    if (c.method === 'notifications/cancelled') running.get(`${c.session} ${c.params.requestId}`)?.abort();
    if (c.method === undefined) questions.get(c.id)?.(c.message.result);
    return c.id === undefined || c.method === undefined
      ? { status: 202 }
      : serve(Object.assign(c, sessions.get(c.session)));
  }

  function correct(c) {
    if (isForCard(c)) return cardOutcome(c);
    if (c.headers?.origin) return { status: 403 };
    if (modernOnly && c.headers && c.verb !== 'POST') return { status: 405 };
    if (c.message === undefined) return error(-32700, 400);
    if (c.method !== undefined && typeof c.method !== 'string') return error(-32600, 400);
    if ((c.modern || !c.headers) && c.method === 'notifications/cancelled')
      running.get(`undefined ${c.params.requestId}`)?.abort();
    if (c.modern && c.id === undefined) return { status: 202 };
    return c.modern ? modern(c) : legacy(c);
  }

  async function answer(message, transport) {
    const { id, method, params = {} } = message ?? {};
    const session = transport.headers?.['mcp-session-id'];
    const isModern =
      modernOnly ||
      params._meta?.[meta('protocolVersion')] !== undefined ||
      transport.headers?.['mcp-protocol-version'] === MODERN;
    const stopper = new AbortController();
    if (method) running.set(`${session} ${id}`, stopper);
    const c = { ...transport, message, id, method, params, session, modern: isModern, signal: stopper.signal };
    c.notify = (name, body) => transport.emit({ jsonrpc: '2.0', method: name, params: body });
    c.onChange = (listener) => listeners.add(listener);
    c.announce = () => {
      for (const listener of listeners) listener();
    };
    c.ask = (question) =>
      new Promise((resolve) => {
        const questionId = randomUUID();
        questions.set(questionId, resolve);
        transport.emit({ jsonrpc: '2.0', id: questionId, ...question });
      });
    const { result, error: refusal, ...rest } = (await fault(c, async () => correct(c))) ?? (await correct(c));
    const extras = c.modern && {
      resultType: 'complete',
      ttlMs: 0,
      cacheScope: 'private',
      _meta: { [meta('serverInfo')]: INFO },
    };
    const response = (result || refusal) && {
      jsonrpc: '2.0',
      id,
      result: result && { ...extras, ...result },
      error: refusal,
    };
    return { ...rest, response, primes: c.revision === LEGACY[0] && !rest.unprimed };
  }

  return async (frame, transport) => {
    let value;
    try {
      value = JSON.parse(frame);
    } catch {}
    if (!Array.isArray(value)) return answer(value, transport);
    const outcomes = await Promise.all(value.map((message) => answer(message, { ...transport, batched: true })));
    return { response: outcomes.flatMap(({ response }) => response ?? []) };
  };
}

/** Serves on a free loopback port. */
export async function listen(options) {
  const take = core(options);
  const parked = new Map();
  const server = createServer(async (request, response) => {
    const { method: verb, headers, rawHeaders, socket, url } = request;
    const stream = () =>
      response.headersSent ||
      response.writeHead(200, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
    const write = (event) => stream() && !response.writableEnded && response.write(event);
    const emit = (message) => write(`data: ${JSON.stringify(message)}\n\n`);
    const frame = await readAll(request).catch(() => '');
    const resumed = parked.get(headers['last-event-id']);
    if (resumed) return emit(resumed) && response.end();
    const outcome = await take(verb === 'POST' ? frame : '{}', { verb, headers, rawHeaders, socket, url, emit });
    const { status = 200, session, response: reply, eventId = randomUUID(), poll, ending = '\n\n' } = outcome;
    if (session) response.setHeader('mcp-session-id', session);
    if (outcome.silent) return outcome.open && write(': open\n\n');
    if (!response.headersSent && (status !== 200 || !reply || Array.isArray(reply))) {
      const body = outcome.json ?? reply;
      return response
        .writeHead(status, { ...(body && { 'content-type': 'application/json' }), ...outcome.headers })
        .end(JSON.stringify(body));
    }
    if (outcome.primes) write(`id: ${eventId}-0\n${poll?.retry ? `retry: ${poll.retry}\n` : ''}data:\n\n`);
    if (outcome.primes && poll) parked.set(`${eventId}-0`, reply);
    else write(`id: ${eventId}\ndata: ${JSON.stringify(reply)}${ending}`);
    if (!outcome.open) response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, close };
}
