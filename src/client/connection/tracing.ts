// Propagates the trace context with each request and, while telemetry is on, records the request as a span.

import { ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { HEADER } from '../../protocol/headers.ts';
import type { Request } from '../../protocol/jsonrpc.ts';
import { Redactor } from '../../secrets/redactor.ts';
import { addressOf, CANCELLED, describeMessage, rpcSpanEnd, TOOL_ERROR } from '../../telemetry/conventions.ts';
import type { SpanEnd } from '../../telemetry/recorder.ts';
import { currentTrace, recorder } from '../../telemetry/telemetry.ts';
import { filterBaggage, firstOf, readTraceContext, type TraceContext } from '../../telemetry/trace-context.ts';
import type { TransportName } from '../../transport/transport.ts';
import { HttpError, RemoteError } from '../errors.ts';
import type { AbortSignalLike } from './light-signal.ts';

/** What a span says of the other side. */
export interface Peer {
  url?: string | URL | undefined;
  revision?: string | undefined;
}

export interface TracedChannel {
  readonly transportName: TransportName;
  readonly headers: Record<string, string>;
  readonly peer: Peer;
}

interface TracedOptions {
  signal?: AbortSignalLike | undefined;
  /** Present if the request is a subscription. */
  onEvent?: unknown;
}

const INPUT_METHODS = ['elicitation/create', 'sampling/createMessage', 'roots/list'];

type Sent = Pick<Request, 'method' | 'params' | 'id'>;

/** It knows no configured value, but still hides whatever is shaped like a token. */
const secrets = new Redactor();

/** A call's rounds and polls share its signal. Outside any trace, they join the one that its first request began. */
const traceOfCall = new WeakMap<object, TraceContext | undefined>();

function withTrace(params: JsonObject, trace: TraceContext | undefined): JsonObject {
  if (!trace) return params;
  const { traceparent, tracestate, baggage, ...meta } = isObject(params._meta) ? params._meta : ({} as JsonObject);
  return { ...params, _meta: { ...meta, ...trace } };
}

function describe({ transportName, headers, peer }: TracedChannel, { method, params, id }: Sent) {
  const isNamed = method === 'tools/call' || method === 'prompts/get';
  const target = isNamed ? textOf(params.name) : undefined;
  const overHttp = transportName !== 'stdio';
  const session = headers[HEADER.session];
  return describeMessage({ method, params, id, target, revision: peer.revision, overHttp, session }, secrets);
}

function endingOf(error: unknown, { signal, onEvent }: TracedOptions): SpanEnd {
  // The server's message may repeat a secret that is not known here, so it is left out.
  if (error instanceof RemoteError) return rpcSpanEnd('CLIENT', error.rpc.code, undefined);
  const wasAborted = signal !== undefined && error === signal.reason;
  // Aborting is the normal end of a subscription.
  if (wasAborted && onEvent) return {};
  if (error instanceof HttpError) return { error: { type: String(error.status) } };
  return { error: { type: error instanceof ToolkitError ? error.code : wasAborted ? CANCELLED : '_OTHER' } };
}

/** `send` is given the params with the trace in their `_meta`. */
export function traceRequest(
  channel: TracedChannel,
  request: Sent,
  options: TracedOptions,
  send: (params: JsonObject) => Promise<JsonObject>,
): Promise<JsonObject> {
  const { params } = request;
  const { signal } = options;
  const surrounding = currentTrace();
  const given = readTraceContext(params._meta);
  if (!recorder) return send(surrounding ? withTrace(params, firstOf(given, surrounding)) : params);

  const { labels, ...described } = describe(channel, request);
  const { url } = channel.peer;
  const operation = recorder.begin({
    ...described,
    kind: 'CLIENT',
    metric: 'mcp.client.operation.duration',
    parent: firstOf(given, surrounding, signal && traceOfCall.get(signal)),
    labels: { ...labels, ...(url && addressOf(new URL(url))) },
  });
  const { trace } = operation;
  if (signal && !traceOfCall.has(signal)) traceOfCall.set(signal, trace);
  const reply = send(withTrace(params, trace));
  reply.then(
    ({ isError }) => operation.end(isError === true ? { error: { type: TOOL_ERROR } } : {}),
    (error) => operation.end(endingOf(error, options)),
  );
  return reply;
}

/** Answers a legacy server's own request inside the trace that it names. */
export function traceAnswer<T>(channel: TracedChannel, request: Request, answer: () => Promise<T>): Promise<T> {
  // Only input requests are recorded, so that a server cannot make up span names.
  if (!recorder || !INPUT_METHODS.includes(request.method)) return answer();
  // A server's baggage must not reach whatever the answer calls.
  const parent = filterBaggage(readTraceContext(request.params._meta), () => false);
  const operation = recorder.begin({ ...describe(channel, request), kind: 'SERVER', parent });
  return operation.within(answer).finally(() => operation.end());
}
