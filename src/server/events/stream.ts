// `events/stream`: push delivery, on the response of one request.
import { stringify } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { eventFault } from '../../protocol/events.ts';
import { Fault } from '../../protocol/faults.ts';
import type { NotificationName, ParamsOf } from '../../protocol/methods.ts';
import { complete } from '../../protocol/outcome.ts';
import { META, type RpcError } from '../../protocol/shapes/base.ts';
import type { Call } from '../dispatch/call.ts';
import type { MessageStream } from '../dispatch/exchange.ts';
import type { Quota } from '../quota.ts';
import { cursorOf, type Position } from './event.ts';
import type { EventHost } from './host.ts';
import type { Start } from './log.ts';
import { Pump, type Sink } from './pump.ts';
import { type Batch, Subscriber } from './subscriber.ts';

const EVENTS_AT_ONCE = 256;
const FRAME_START = '{"jsonrpc":"2.0","method":"notifications/events/event","params":';

/** A slow client is not buffered for: its events wait in the log. */
class PushStream implements Sink {
  readonly #call: Call;
  readonly #stream: MessageStream;
  readonly #heartbeatMs: number;
  readonly #meta: Record<string, unknown>;
  readonly #metaMember: string;
  readonly #heartbeat: NodeJS.Timeout;
  readonly #pump: Pump;
  #stalled: NodeJS.Timeout | undefined;

  constructor(
    host: EventHost,
    subscriber: Subscriber,
    call: Call,
    stream: MessageStream,
    start: Start,
    heartbeatMs: number,
  ) {
    this.#call = call;
    this.#stream = stream;
    this.#heartbeatMs = heartbeatMs;
    this.#meta = { [META.subscriptionId]: call.id };
    this.#metaMember = `,"_meta":${stringify(this.#meta)}`;
    this.#pump = new Pump(host, subscriber, start.position, this);
    this.#heartbeat = setTimeout(() => this.#beat(), heartbeatMs).unref();
    this.#activate(start.position, start.isTruncated);
  }

  room(): number {
    if (!this.#stream.congested) return EVENTS_AT_ONCE;
    if (this.#stalled) return 0;
    this.#stalled = setTimeout(() => {
      this.close();
      this.#stream.drop();
    }, limits.stalledReaderMs).unref();
    this.#stream.onDrain(() => {
      clearTimeout(this.#stalled);
      this.#stalled = undefined;
      this.#pump.wake();
    });
    return 0;
  }

  deliver({ from, isTruncated, events }: Batch): void {
    if (isTruncated) this.#activate(from, true);
    for (const event of events) this.#stream.send(`${FRAME_START}${event.toJson(event.after, this.#metaMember)}}`);
    if (events.length > 0) this.#heartbeat.refresh();
  }

  failed(error: RpcError): void {
    this.#notify('notifications/events/error', { error });
  }

  terminated(error: RpcError): void {
    this.#notify('notifications/events/terminated', { error });
    this.close();
  }

  close(): void {
    this.#call.finish(complete({ _meta: this.#meta }));
  }

  stop(): void {
    this.#pump.stop();
    clearTimeout(this.#heartbeat);
    clearTimeout(this.#stalled);
  }

  #activate(position: Position, truncated: boolean): void {
    this.#notify('notifications/events/active', {
      cursor: cursorOf(position),
      truncated,
      heartbeatMs: this.#heartbeatMs,
    });
  }

  #beat(): void {
    if (this.#stream.congested) this.#heartbeat.refresh();
    else this.#notify('notifications/events/heartbeat', { cursor: cursorOf(this.#pump.position) });
    // A reload may have changed who may use the type.
    this.#pump.wake();
  }

  #notify<M extends NotificationName>(name: M, params: ParamsOf<M>): void {
    this.#stream.send(this.#call.encoder.notification(name, { ...params, _meta: this.#meta }));
    this.#heartbeat.refresh();
  }
}

export async function stream(
  host: EventHost,
  quota: Quota,
  params: ParamsOf<'events/stream'>,
  call: Call,
): Promise<Fault | undefined> {
  const subscriber = await Subscriber.of(host, call, params, 'push');
  const start = await subscriber.start(params);
  if (call.ended) return undefined;
  const refusal = quota.refusal(call.caller);
  if (refusal) return eventFault('resourceExhausted', refusal, { limit: 'streams' });
  const messageStream = call.exchange.messageStream(true);
  if (!messageStream) return new Fault('invalidRequest', 'A subscription is a stream. Send Accept: text/event-stream.');
  const suggestedMs = Number(params.heartbeatMs ?? Infinity);
  const heartbeatMs = Math.min(Math.max(suggestedMs, limits.minHeartbeatMs), limits.maxHeartbeatMs);
  const push = new PushStream(host, subscriber, call, messageStream, start, heartbeatMs);
  const release = quota.take(call.caller);
  call.isOpenEnded = true;
  call.onStop = () => push.close();
  call.onEnd = () => {
    push.stop();
    release();
  };
  call.exchange.endAtTokenExpiry?.();
  if (host.server.closing) push.close();
  return undefined;
}
