// One caller's event streams at the mock. Each gets the recorded messages of its subscription, and heartbeats of its own.

import { LONGEST_MS } from '../../../common/duration.ts';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import { Fault } from '../../../protocol/faults.ts';
import { notificationFrame } from '../../../protocol/jsonrpc.ts';
import { complete, type Outcome } from '../../../protocol/outcome.ts';
import { META } from '../../../protocol/shapes/base.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import { ACTIVE, HEARTBEAT, subscriptionKey, TERMINATED } from '../script/events.ts';

const HEARTBEAT_MS = 30_000;

interface OpenStream {
  key: string;
  send(method: string, params: JsonObject): void;
}

export class EventStreams {
  readonly #open = new Set<OpenStream>();

  /** Confirms the stream, and resolves with its result once it is terminated or `signal` aborts. */
  open(call: Call, active: JsonObject, signal: AbortSignal): Promise<Outcome> | Fault {
    const messages = call.exchange.messageStream(true);
    if (!messages) return new Fault('invalidRequest', 'events/stream is a stream. Send Accept: text/event-stream.');
    const tag = { [META.subscriptionId]: call.id };
    const heartbeatMs =
      Number(active.heartbeatMs) > 0 ? Math.min(Number(active.heartbeatMs), LONGEST_MS) : HEARTBEAT_MS;
    let cursor: unknown;
    call.isOpenEnded = true;
    return new Promise((resolve) => {
      const send: OpenStream['send'] = (method, params) => {
        if ('cursor' in params) cursor = params.cursor;
        messages.send(notificationFrame(method, { ...params, _meta: { ...objectOr(params._meta), ...tag } }));
        if (method === TERMINATED) end();
      };
      const stream = { key: subscriptionKey(call.params), send };
      const timer = setInterval(() => messages.congested || send(HEARTBEAT, { cursor }), heartbeatMs).unref();
      const end = (): void => {
        clearInterval(timer);
        this.#open.delete(stream);
        resolve(complete({ _meta: tag }));
      };
      this.#open.add(stream);
      signal.addEventListener('abort', end);
      if (signal.aborted) end();
      else send(ACTIVE, { ...active, heartbeatMs });
    });
  }

  /** `subscription` has the params of the recorded stream that carried the message. */
  send(subscription: JsonObject, method: string, params: JsonObject): void {
    const key = subscriptionKey(subscription);
    for (const stream of this.#open) if (stream.key === key) stream.send(method, params);
  }
}
