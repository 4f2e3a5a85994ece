// Compares a server's notifications. Only whether each is sent matters, not when or how often.
import { deferred, settlesWithin } from '../../../common/eventually.ts';
import type { JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { Where } from '../compare/comparer.ts';
import { ACTIVE, isOfEventStream, withoutPosition } from '../script/events.ts';
import { LOG, PROGRESS, type RecordedNotification } from '../script/model.ts';
import { canonical, withoutProtocolMeta } from '../script/normalize.ts';
import { type Context, whereOfLine } from './context.ts';

interface SeenNotification {
  method: string;
  params: JsonObject;
  line: number;
  isIncidental: boolean;
}

const WAIT_MS = 3_000;
const LONGEST_WAIT_MS = 15_000;
/** Once one has failed to arrive, the rest are awaited only this long. */
const SHORT_WAIT_MS = 100;
const MOST_SEARCHED = 200;

const PROTOCOL_NOTIFICATIONS =
  /^notifications\/(progress|cancelled|tasks(\/status)?|subscriptions\/acknowledged|events\/heartbeat)$/;

const comparable = (method: string, params: JsonObject): JsonObject =>
  isOfEventStream(method) ? withoutPosition(withoutProtocolMeta(params)) : withoutProtocolMeta(params);

const whereOf = ({ method, line }: SeenNotification, isWarning: boolean): Where => ({
  ...whereOfLine(method, line),
  isWarning,
});

export class NotificationComparer {
  readonly #context: Context;
  readonly #recorded = new Map<string, SeenNotification>();
  readonly #live = new Map<string, SeenNotification>();
  #arrival = deferred();
  #hasMissed = false;
  /** The line that the replay has reached. */
  line: number;
  /** Until its first answer, a legacy server's list changes are part of its start-up. */
  isStarting = true;
  /** The server has no GET stream, so it cannot send change notifications. */
  hasNoStream = false;

  constructor(context: Context, line: number) {
    this.line = line;
    this.#context = context;
  }

  readonly receive = (method: string, given: JsonObject): void => {
    if (PROTOCOL_NOTIFICATIONS.test(method) || method === ACTIVE) return;
    const params = comparable(method, given);
    const isIncidental = method === LOG || (this.isStarting && method.endsWith('/list_changed'));
    this.#keep(this.#live, canonical([method, params]), { method, params, line: this.line, isIncidental });
    this.#arrival.resolve();
    this.#arrival = deferred();
  };

  /** Waits for a change notification, since the recorded client's next request may have depended on it. */
  async expect({ method, position, step, isIncidental }: RecordedNotification): Promise<void> {
    // A second confirmation reports a gap, which depends on timing.
    if (method === PROGRESS || method === ACTIVE) return;
    const { script, bindings, skip } = this.#context;
    const params = comparable(method, script.paramsAt(position));
    const key = canonical([method, bindings.forward(params)]);
    const seen = { method, params, line: position.line, isIncidental: isIncidental || this.hasNoStream };
    if (seen.isIncidental || !this.#keep(this.#recorded, key, seen)) {
      this.#keep(this.#recorded, key, seen);
      if (method === LOG) skip('log messages that belong to no call');
      else if (this.hasNoStream) skip('notifications, since the server has no stream for them');
      else skip("notifications of a server's start");
    } else if (method !== LOG) {
      const delayMs = position.at - (step?.request.at ?? position.at);
      await this.#await([[key, seen]], Math.min(WAIT_MS + 2 * delayMs, LONGEST_WAIT_MS));
    }
  }

  async settle(): Promise<void> {
    const { comparer, skip } = this.#context;
    const due = [...this.#recorded].filter(([, { isIncidental }]) => !isIncidental);
    await this.#await(due, WAIT_MS);
    for (const [key, seen] of this.#recorded) {
      const found = this.#find(key, seen);
      const live = found === undefined ? undefined : this.#live.get(found);
      if (!seen.isIncidental) {
        // An unrecorded notification with the same method is probably this one, changed.
        const [otherKey, other] = live
          ? []
          : (this.#unknown(seen.method).find(([, each]) => each.line >= seen.line - MOST_SEARCHED) ?? []);
        comparer.compare(whereOf(seen, seen.method === LOG), seen.params, (live ?? other)?.params, ['params']);
        if (otherKey !== undefined) this.#live.delete(otherKey);
      }
      if (found !== undefined && found !== key && !this.#recorded.has(found)) this.#live.delete(found);
    }
    for (const [, seen] of this.#unknown()) {
      if (seen.method === LOG) skip('log messages that the recording does not have');
      else if (!seen.isIncidental) comparer.compare(whereOf(seen, true), undefined, seen.params, ['params']);
    }
  }

  #unknown(method?: string): [string, SeenNotification][] {
    return [...this.#live].filter(([key, seen]) => !this.#recorded.has(key) && seen.method === (method ?? seen.method));
  }

  /** Returns false if the limit has been reached. */
  #keep(all: Map<string, SeenNotification>, key: string, seen: SeenNotification): boolean {
    const earlier = all.get(key);
    if (!earlier && all.size >= limits.rememberedRequests) return false;
    if (!earlier || (earlier.isIncidental && !seen.isIncidental)) all.set(key, seen);
    return true;
  }

  /** The key of the live notification that equals a recorded one. */
  #find(key: string, seen: SeenNotification): string | undefined {
    if (this.#live.has(key)) return key;
    let searched = 0;
    for (const [liveKey, { method, params }] of this.#live) {
      if (method !== seen.method) continue;
      if (this.#context.comparer.fits(whereOf(seen, false), seen.params, params, ['params'])) return liveKey;
      if (++searched === MOST_SEARCHED) break;
    }
    return undefined;
  }

  async #await(due: [string, SeenNotification][], waitMs: number): Promise<void> {
    const deadline = performance.now() + (this.#hasMissed ? SHORT_WAIT_MS : waitMs);
    const { comparer } = this.#context;
    for (const [key, seen] of due) {
      while (
        this.#find(key, seen) === undefined &&
        !comparer.fits(whereOf(seen, false), seen.params, undefined, ['params'])
      ) {
        if (performance.now() < deadline && (await settlesWithin(deadline - performance.now(), this.#arrival.promise)))
          continue;
        this.#hasMissed = true;
        return;
      }
    }
  }
}
