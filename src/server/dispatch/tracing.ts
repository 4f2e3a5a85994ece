// Which trace a request belongs to and, while telemetry is on, its span.
import { unescape as percentDecode } from 'node:querystring';
import { own } from '../../common/json.ts';
import type { Headers } from '../../protocol/headers.ts';
import type { Message, Notification, Request } from '../../protocol/jsonrpc.ts';
import { METHODS } from '../../protocol/methods.ts';
import { type FinalOutcome, isToolFailure, type Outcome } from '../../protocol/outcome.ts';
import { CANCELLED, describeMessage, exportable, rpcEnding, TOOL_ERROR } from '../../telemetry/conventions.ts';
import type { Operation, Recorder, Ending as SpanEnding } from '../../telemetry/recorder.ts';
import { recorder } from '../../telemetry/telemetry.ts';
import { filterBaggage, firstOf, readTraceContext, type TraceContext } from '../../telemetry/trace-context.ts';
import type { Job } from '../execution/job.ts';
import type { Server } from '../server.ts';
import type { Session } from '../sessions/sessions.ts';
import type { Call } from './call.ts';
import type { Ending, Exchange } from './exchange.ts';

/** A caller's baggage would reach every service that a tool calls, so only the allowed keys are taken in. */
const admitted = (context: TraceContext | undefined, { baggageKeys }: Server): TraceContext | undefined =>
  filterBaggage(context, (key) => baggageKeys.has(key));

/** What a call passes on. With telemetry off, that is what it brought, less the baggage that is not allowed. */
export function traceOfCall({ params, exchange, earlierTrace, server }: Call): TraceContext | undefined {
  if (exchange.observer) return exchange.observer.operation.trace;
  return admitted(firstOf(readTraceContext(params._meta), readTraceContext(exchange.headers), earlierTrace), server);
}

/** The application's own instrumentation may have copied the caller's baggage from the headers into its context. */
function traceOfRequest(active: TraceContext | undefined, headers: Headers, server: Server): TraceContext | undefined {
  // Its parser may accept what ours drops, so the header is searched as text.
  const isOwn = (key: string): boolean => !percentDecode(String(headers.baggage ?? '')).includes(percentDecode(key));
  const kept = filterBaggage(active, (key) => server.baggageKeys.has(key) || isOwn(key));
  return firstOf(kept, admitted(readTraceContext(headers), server));
}

export const traceOfJob = ({ span, origin }: Job): TraceContext | undefined =>
  span ? span.operation.trace : traceOfCall(origin);

const isFinal = (outcome: Outcome): outcome is FinalOutcome =>
  !outcome.kind.startsWith('task') && outcome.kind !== 'needsInput';

function toolEnding(outcome: Outcome | undefined): SpanEnding {
  if (!outcome || !isFinal(outcome) || !isToolFailure(outcome)) return {};
  const failure = 'failure' in outcome ? outcome.failure : undefined;
  return {
    error: { type: failure?.code === 'CANCELLED' ? CANCELLED : TOOL_ERROR },
    // The message often quotes arguments, so the span has only the id that finds it in the log.
    details: { 'mcprig.error.code': failure?.code, 'mcprig.error.ref': failure?.correlationId },
  };
}

/** Watches one message from its arrival to the end of its exchange. */
export class Observer {
  /** Absent if the message never reached a handler. */
  call: Call | undefined;
  outcome: Outcome | undefined;
  readonly #recorder: Recorder;
  readonly #server: Server;
  readonly #message: Request | Notification;
  readonly #exchange: Exchange;
  readonly #startedAt = performance.now();
  /** An application that mounts the server may have a span for the HTTP request. */
  readonly #transportTrace: TraceContext | undefined;
  #operation: Operation | undefined;

  constructor(recorder: Recorder, server: Server, message: Request | Notification, exchange: Exchange) {
    this.#recorder = recorder;
    this.#server = server;
    this.#message = message;
    this.#exchange = exchange;
    this.#transportTrace = exchange.headers && traceOfRequest(recorder.activeTrace(), exchange.headers, server);
  }

  /** Begun at first use, by when a later round or a poll has found the trace that it continues. */
  get operation(): Operation {
    this.#operation ??= this.#begin();
    return this.#operation;
  }

  end(ending: Ending, newSession: Session | undefined): void {
    this.#operation ??= this.#begin(newSession);
    this.#operation.end(this.#endingOf(ending));
  }

  #begin(newSession?: Session): Operation {
    const { call } = this;
    const { method, params } = this.#message;
    const session = newSession ?? call?.session;
    const overHttp = this.#exchange.headers !== undefined;
    // A name that the caller made up must not become a label.
    const isKnown = this.#server.handlers.has(method) || own<unknown>(METHODS, method) !== undefined;
    const named = method === 'tools/call' ? call?.catalog.tools : method === 'prompts/get' && call?.catalog.prompts;
    const observed = {
      method: isKnown ? method : '_OTHER',
      params,
      id: 'id' in this.#message ? this.#message.id : undefined,
      target: named && typeof params.name === 'string' && named.has(params.name) ? params.name : undefined,
      revision: (call?.client ?? session)?.revision,
      overHttp,
      session: overHttp ? session?.id : undefined,
    };
    return this.#recorder.begin({
      ...describeMessage(observed, this.#server.log.secrets),
      kind: 'SERVER',
      metric: 'mcp.server.operation.duration',
      parent: firstOf(
        admitted(readTraceContext(params._meta), this.#server),
        this.#transportTrace,
        admitted(call?.earlierTrace, this.#server),
      ),
      links: [this.#transportTrace, call?.earlierTrace],
      startedAt: this.#startedAt,
    });
  }

  #endingOf(ending: Ending): SpanEnding {
    if (ending === 'accepted') return {};
    // Leaving is how a subscription ends.
    if (ending === 'cancelled')
      return this.#message.method === 'subscriptions/listen' ? {} : { error: { type: CANCELLED } };
    if (!ending.error) return toolEnding(this.outcome);
    return rpcEnding('SERVER', ending.error.code, exportable(ending.error.message, this.#server.log.secrets));
  }
}

/** The same exchange, with an observer that hears how it ends. One exchange may serve many messages, so it is not changed. */
export function observed(server: Server, message: Message, exchange: Exchange): Exchange {
  if (!recorder || (message.kind !== 'request' && message.kind !== 'notification')) return exchange;
  const observer = new Observer(recorder, server, message, exchange);
  const end: Exchange['end'] = (ending, newSession) => {
    observer.end(ending, newSession);
    exchange.end(ending, newSession);
  };
  return new Proxy(exchange, {
    get(target, name) {
      if (name === 'observer') return observer;
      const member = name === 'end' ? end : Reflect.get(target, name);
      return typeof member === 'function' ? member.bind(target) : member;
    },
  });
}

/** The span under which an author's code runs. */
export interface JobSpan {
  operation: Operation;
  end?(outcome: Outcome): void;
}

/** A task outlives the request that began it, so it has a span of its own. */
export function spanFor({ origin, entry, server }: Job): JobSpan | undefined {
  const request = origin.exchange.observer?.operation;
  if (!recorder || !request) return undefined;
  const { definition } = entry;
  if (!('task' in definition && definition.task && server.tasks.takesTasks(origin))) return { operation: request };
  const operation = recorder.begin({
    name: `execute_tool ${definition.name}`,
    kind: 'INTERNAL',
    parent: request.trace,
    labels: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': definition.name },
  });
  return {
    operation,
    end: (outcome) =>
      operation.end(outcome.kind === 'fault' ? { error: { type: outcome.reason } } : toolEnding(outcome)),
  };
}
