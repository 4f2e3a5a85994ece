// Takes the trace along with each request and, while telemetry is on, records the request as a span.

import { ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { HEADER } from '../../protocol/headers.ts';
import type { Request } from '../../protocol/jsonrpc.ts';
import { Redactor } from '../../secrets/redactor.ts';
import { addressOf, CANCELLED, describeMessage, rpcEnding, TOOL_ERROR } from '../../telemetry/conventions.ts';
import type { Ending } from '../../telemetry/recorder.ts';
import { currentTrace, recorder } from '../../telemetry/telemetry.ts';
import { filterBaggage, firstOf, readTraceContext, type TraceContext } from '../../telemetry/trace-context.ts';
import type { Transport } from '../../transport/transport.ts';
import { HttpError, RemoteError } from '../errors.ts';
import type { Stoppable } from './light-signal.ts';

/** What a span says of the other side. */
export interface Peer {
  url?: string | URL | undefined;
  revision?: string | undefined;
}

export interface TracedChannel {
  readonly link: Pick<Transport, 'transport'>;
  readonly headers: Record<string, string>;
  readonly peer: Peer;
}

interface TracedOptions {
  signal?: Stoppable | undefined;
  /** Present if the request is a subscription. */
  onEvent?: unknown;
}

const QUESTIONS = ['elicitation/create', 'sampling/createMessage', 'roots/list'];

type Sent = Pick<Request, 'method' | 'params' | 'id'>;

/** It knows no configured value, but still hides whatever is shaped like a token. */
const secrets = new Redactor();

/** A call's rounds and polls share its signal. Outside any trace, they join the one that its first request began. */
const traceOfCall = new WeakMap<object, TraceContext | undefined>();

function carrying(params: JsonObject, trace: TraceContext | undefined): JsonObject {
  if (!trace) return params;
  const { traceparent, tracestate, baggage, ...meta } = isObject(params._meta) ? params._meta : ({} as JsonObject);
  return { ...params, _meta: { ...meta, ...trace } };
}

function describe({ link, headers, peer }: TracedChannel, { method, params, id }: Sent) {
  const isNamed = method === 'tools/call' || method === 'prompts/get';
  const target = isNamed ? textOf(params.name) : undefined;
  const overHttp = link.transport !== 'stdio';
  const session = headers[HEADER.session];
  return describeMessage({ method, params, id, target, revision: peer.revision, overHttp, session }, secrets);
}

function endingOf(error: unknown, { signal, onEvent }: TracedOptions): Ending {
  // A server may echo anything, and here nobody knows what is secret, so its message stays out.
  if (error instanceof RemoteError) return rpcEnding('CLIENT', error.rpc.code, undefined);
  const gaveUp = signal !== undefined && error === signal.reason;
  // Giving up is how a subscription ends.
  if (gaveUp && onEvent) return {};
  if (error instanceof HttpError) return { error: { type: String(error.status) } };
  return { error: { type: error instanceof ToolkitError ? error.code : gaveUp ? CANCELLED : '_OTHER' } };
}

/** `send` is given the params with the trace in their `_meta`. */
export function traceRequest(
  channel: TracedChannel,
  request: Sent,
  sending: TracedOptions,
  send: (params: JsonObject) => Promise<JsonObject>,
): Promise<JsonObject> {
  const { params } = request;
  const { signal } = sending;
  const surrounding = currentTrace();
  const given = readTraceContext(params._meta);
  if (!recorder) return send(surrounding ? carrying(params, firstOf(given, surrounding)) : params);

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
  const reply = send(carrying(params, trace));
  reply.then(
    ({ isError }) => operation.end(isError === true ? { error: { type: TOOL_ERROR } } : {}),
    (error) => operation.end(endingOf(error, sending)),
  );
  return reply;
}

/** Answers a legacy server's own request inside the trace that it names. */
export function traceAnswer<T>(channel: TracedChannel, request: Request, answer: () => Promise<T>): Promise<T> {
  // Only a question is recorded, so that a server cannot make up span names.
  if (!recorder || !QUESTIONS.includes(request.method)) return answer();
  // A server's baggage must not reach whatever the answer calls.
  const parent = filterBaggage(readTraceContext(request.params._meta), () => false);
  const operation = recorder.begin({ ...describe(channel, request), kind: 'SERVER', parent });
  return operation.within(answer).finally(() => operation.end());
}
