// Lets a legacy client resume a call's stream with `Last-Event-ID`, on any instance.

import { tryParseJson } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { type Encoder, failureAsFault } from '../../protocol/encoder.ts';
import { isRequestId } from '../../protocol/jsonrpc.ts';
import { hasTrait, type Revision } from '../../protocol/revisions.ts';
import type { RequestId } from '../../protocol/shapes/base.ts';
import { GONE, type Requester, type Service, type ServiceCallOptions } from '../../store/cluster.ts';
import { EventStream } from '../../transport/event-stream.ts';
import type { OutgoingResponse } from '../../transport/http-adapter.ts';
import { abortedError } from '../failures.ts';
import type { SharedState } from '../state/shared-state.ts';
import { finalEventId, refuseEndedStream } from './ended-streams.ts';
import type { Session } from './sessions.ts';

/** The events after some point. The last one of an ended stream is its reply. */
interface LaterEvents {
  events: [number: number, frame: string][];
  ended: boolean;
}

interface EventsQuery {
  stream: number;
  session: string;
  after: number;
  /** Answers at once, even with no event. */
  isImmediate: boolean;
}

/** The id of an event names its instance and its request, so that even a dead instance's call can be answered. */
const EVENT_ID = /^call\.([\da-f]{16})\.(\d+)\.([\w-]+)\.(\d+)$/;

/** One call's events, kept in the process that sends them. */
export class EventLog {
  readonly session: string;
  bytes = 0;
  endedAt: number | undefined;
  readonly #idPrefix: string;
  readonly #onGrow: (bytes: number) => void;
  #events: LaterEvents['events'] = [];
  #count = 0;
  #waiting: (() => void)[] = [];

  constructor(session: string, idPrefix: string, onGrow: (bytes: number) => void) {
    this.session = session;
    this.#idPrefix = idPrefix;
    this.#onGrow = onGrow;
  }

  get lastEventId(): string {
    return `${this.#idPrefix}.${this.#count}`;
  }

  add(frame: string): void {
    const before = this.bytes;
    this.#events.push([++this.#count, frame]);
    this.bytes += frame.length;
    // The newest event always stays: it is the reply, or the input request that the call waits on.
    while (this.bytes > limits.storedValueBytes && this.#events.length > 1)
      this.bytes -= this.#events.shift()?.[1].length ?? 0;
    this.#onGrow(this.bytes - before);
    this.#wake();
  }

  end(): void {
    this.endedAt = Date.now();
    this.#wake();
  }

  /** With an `asker`, waits until there is something after event `number`. */
  async after(number: number, asker: Requester<never> | undefined): Promise<LaterEvents> {
    if (asker && this.#count <= number && this.endedAt === undefined) {
      await new Promise<void>((resolve) => {
        asker.onCancel = resolve;
        this.#waiting.push(resolve);
      });
    }
    return { events: this.#events.filter(([each]) => each > number), ended: this.endedAt !== undefined };
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}

interface Services extends Pick<SharedState, 'cluster' | 'log'> {
  encoder(revision: Revision): Encoder;
}

export class EventStore {
  readonly #services: Services;
  /** Oldest first. */
  readonly #logs = new Map<number, EventLog>();
  readonly #eventsAfter: Service<EventsQuery, LaterEvents | null, never>;
  #count = 0;
  #bytes = 0;

  constructor(services: Services) {
    this.#services = services;
    this.#eventsAfter = services.cluster.service('replay', ({ stream, session, after, isImmediate }, asker) => {
      const log = this.#logs.get(stream);
      return log?.session === session ? log.after(after, isImmediate ? undefined : asker) : null;
    });
  }

  open(session: Session, requestId: RequestId): EventLog {
    const { cluster } = this.#services;
    cluster.join().catch(() => {});
    const prefix = `call.${cluster.id}.${++this.#count}.${Buffer.from(JSON.stringify(requestId)).toString('base64url')}`;
    const log = new EventLog(session.id, prefix, (bytes) => {
      this.#bytes += bytes;
    });
    this.#evict();
    this.#logs.set(this.#count, log);
    return log;
  }

  isCallEvent(eventId: string): boolean {
    return EVENT_ID.test(eventId);
  }

  /** Sends what followed `eventId` up to the reply. If that is lost, the request still gets an answer. */
  async resume(eventId: string, session: Session, response: OutgoingResponse): Promise<void> {
    const [, instance = '', number, request = '', last] = EVENT_ID.exec(eventId) ?? [];
    const asking: ServiceCallOptions<never> = {};
    response.onClose(() => asking.cancel?.());
    let after = Number(last);
    const next = (isImmediate = false) =>
      Promise.resolve(
        this.#eventsAfter(instance, { stream: Number(number), session: session.id, after, isImmediate }, asking),
      ).catch(() => null);
    let rest = await next(true);
    if (response.closed) return;
    const isCaughtUp = rest !== GONE && rest?.events.length === 0;
    if (rest !== GONE && rest?.ended && isCaughtUp) return refuseEndedStream(response);
    const stream = new EventStream(response, true);
    stream.keepAlive();
    // This connection may close before its first event, as when the call is cancelled.
    if (isCaughtUp && hasTrait(session.revision, 'primedStreams')) stream.prime(eventId);
    for (; ; rest = await next()) {
      // The client can resume again, so nothing is buffered for one that has stopped reading.
      if (stream.stalled) stream.drop();
      if (stream.closed) return;
      if (rest === GONE || rest === null) {
        const lost = abortedError('INTERRUPTED', 'The rest of this call is lost.', false);
        const fault = failureAsFault('internal', this.#services.log.failure('A resumed call', lost));
        const id = tryParseJson(Buffer.from(request, 'base64url').toString());
        const { frame } = this.#services.encoder(session.revision).refusal(isRequestId(id) ? id : undefined, fault);
        stream.send(frame.toString(), finalEventId());
        break;
      }
      for (const [each, frame] of rest.events) stream.send(frame, eventId.replace(/\d+$/, String(each)));
      after = rest.events.at(-1)?.[0] ?? after;
      if (rest.ended || stream.closed) break;
    }
    stream.end();
  }

  /** Only ended streams are evicted, and only when they are old or the room is needed. */
  #evict(): void {
    for (const [number, log] of this.#logs) {
      if (log.endedAt === undefined) continue;
      const isCrowded = this.#bytes > limits.replayBytes || this.#logs.size > 2 * limits.runningCalls;
      if (!isCrowded && Date.now() - log.endedAt < limits.replayMs) return;
      this.#logs.delete(number);
      this.#bytes -= log.bytes;
    }
  }
}
