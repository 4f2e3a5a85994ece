// The span of each message, while telemetry is on.

import { unescape as percentDecode } from 'node:querystring';
import type { Headers } from '../../protocol/headers.ts';
import type { Message, Notification, Request } from '../../protocol/jsonrpc.ts';
import { type FinalOutcome, isToolFailure, type Outcome } from '../../protocol/outcome.ts';
import { CANCELLED, describeMessage, exportable, rpcSpanEnd, TOOL_ERROR } from '../../telemetry/conventions.ts';
import type { Operation, SpanEnd, TelemetryRecorder } from '../../telemetry/recorder.ts';
import { recorder } from '../../telemetry/telemetry.ts';
import { filterBaggage, firstOf, readTraceContext, type TraceContext } from '../../telemetry/trace-context.ts';
import type { Session } from '../sessions/sessions.ts';
import { withAllowedBaggage } from './call.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Ending, Exchange, Observer } from './exchange.ts';
import { isKnownMethod } from './request-checks.ts';

/** The application's own instrumentation may have copied the caller's baggage from the headers into its context. */
function traceOfRequest(
  active: TraceContext | undefined,
  headers: Headers,
  dispatcher: Dispatcher,
): TraceContext | undefined {
  // Its parser may accept what ours drops, so the header is searched as text.
  const isOwn = (key: string): boolean => !percentDecode(String(headers.baggage ?? '')).includes(percentDecode(key));
  const kept = filterBaggage(active, (key) => dispatcher.baggageKeys.has(key) || isOwn(key));
  return firstOf(kept, withAllowedBaggage(readTraceContext(headers), dispatcher));
}

const isFinal = (outcome: Outcome): outcome is FinalOutcome =>
  !outcome.kind.startsWith('task') && outcome.kind !== 'needsInput';

export function toolEnding(outcome: Outcome | undefined): SpanEnd {
  if (!outcome || !isFinal(outcome) || !isToolFailure(outcome)) return {};
  const failure = 'failure' in outcome ? outcome.failure : undefined;
  return {
    error: { type: failure?.code === 'CANCELLED' ? CANCELLED : TOOL_ERROR },
    // The message often quotes arguments, so the span has only the id that finds it in the log.
    details: { 'mcprig.error.code': failure?.code, 'mcprig.error.ref': failure?.correlationId },
  };
}

/** Watches one message from its arrival to the end of its exchange. */
class MessageObserver implements Observer {
  call: Observer['call'];
  outcome: Outcome | undefined;
  readonly #recorder: TelemetryRecorder;
  readonly #dispatcher: Dispatcher;
  readonly #message: Request | Notification;
  readonly #exchange: Exchange;
  readonly #startedAt = performance.now();
  /** An application that mounts the server may have a span for the HTTP request. */
  readonly #transportTrace: TraceContext | undefined;
  #operation: Operation | undefined;

  constructor(
    recorder: TelemetryRecorder,
    dispatcher: Dispatcher,
    message: Request | Notification,
    exchange: Exchange,
  ) {
    this.#recorder = recorder;
    this.#dispatcher = dispatcher;
    this.#message = message;
    this.#exchange = exchange;
    this.#transportTrace = exchange.headers && traceOfRequest(recorder.activeTrace(), exchange.headers, dispatcher);
  }

  /** Begun at first use, because a later round or a poll first has to find the trace that it continues. */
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
    const list = call && (method === 'tools/call' ? 'tools' : method === 'prompts/get' && 'prompts');
    const { name } = params;
    const observed = {
      method: isKnownMethod(method) ? method : '_OTHER',
      params,
      id: 'id' in this.#message ? this.#message.id : undefined,
      target: list && typeof name === 'string' && this.#dispatcher.provider.has?.(list, name) ? name : undefined,
      revision: (call?.client ?? session)?.revision,
      overHttp,
      session: overHttp ? session?.id : undefined,
    };
    return this.#recorder.begin({
      ...describeMessage(observed, this.#dispatcher.log.secrets),
      kind: 'SERVER',
      metric: 'mcp.server.operation.duration',
      parent: firstOf(
        withAllowedBaggage(readTraceContext(params._meta), this.#dispatcher),
        this.#transportTrace,
        withAllowedBaggage(call?.earlierTrace, this.#dispatcher),
      ),
      links: [this.#transportTrace, call?.earlierTrace],
      startedAt: this.#startedAt,
    });
  }

  #endingOf(ending: Ending): SpanEnd {
    if (ending === 'accepted') return {};
    // A subscription normally ends by being cancelled.
    if (ending === 'cancelled')
      return this.#message.method === 'subscriptions/listen' ? {} : { error: { type: CANCELLED } };
    if (!ending.error) return toolEnding(this.outcome);
    return rpcSpanEnd('SERVER', ending.error.code, exportable(ending.error.message, this.#dispatcher.log.secrets));
  }
}

/** Wraps the exchange with an observer. One exchange may serve many messages, so it is not changed in place. */
export function observed(dispatcher: Dispatcher, message: Message, exchange: Exchange): Exchange {
  if (!recorder || (message.kind !== 'request' && message.kind !== 'notification')) return exchange;
  const observer = new MessageObserver(recorder, dispatcher, message, exchange);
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
