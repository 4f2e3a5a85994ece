// Replays polls and event streams. Cursors, ids and times are the live server's own, and which poll gets an event
// depends on timing, so only the events and their order are compared.

import { setTimeout as sleep } from 'node:timers/promises';
import { streamEnded } from '../../../client/errors.ts';
import { deferred } from '../../../common/eventually.ts';
import { type JsonObject, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { Notification } from '../../../protocol/jsonrpc.ts';
import { ACTIVE, POLL, subscriptionKey } from '../script/events.ts';
import type { Step } from '../script/model.ts';
import type { Script } from '../script/script.ts';

const VOLATILE = ['eventId', 'timestamp', 'cursor', 'hasMore', 'nextPollMs', 'heartbeatMs'];
const POLL_AGAIN_MS = 100;

/** The live position that a recorded cursor stands for. */
interface Position {
  cursor: unknown;
  /** Live events that came in an earlier poll than the recorded ones did. */
  early: JsonObject[];
}

/** Sends the step's method. A stream stays open until its session ends it. */
type Send = (params: JsonObject, onEvent?: (notification: Notification) => void) => Promise<JsonObject>;

/** `live` with the recorded volatile values. A cursor that became null, or an id that is missing, still differs. */
function asRecorded(live: JsonObject, recorded: JsonObject = {}): JsonObject {
  const isSameKind = (key: string): boolean => typeof live[key] === typeof recorded[key];
  const kept = VOLATILE.filter((key) => key in recorded && isSameKind(key)).map((key) => [key, recorded[key]]);
  return { ...live, ...Object.fromEntries(kept) };
}

/** There is one for a whole replay, since a later conversation may resume from an earlier one's cursor. */
export class EventCursors {
  readonly #script: Script;
  readonly #positions = new Map<string, Position>();
  /** By subscription. It stands for a recorded cursor that came with an event or a heartbeat. */
  readonly #latest = new Map<string, unknown>();
  #lastPolls: Map<string, Step> | undefined;

  constructor(script: Script) {
    this.#script = script;
  }

  /** Polls until there are as many events as were recorded, or it is too late for them. */
  async poll(step: Step, params: JsonObject, recorded: JsonObject | undefined, send: Send): Promise<JsonObject> {
    const key = this.#keyOf(step);
    const expected = objectsIn(recorded?.events);
    const deadline = performance.now() + limits.lateEventMs;
    let { cursor, early: events } = this.#positionOf(step);
    let result: JsonObject;
    let isTruncated = false;
    for (;;) {
      result = await send({ ...params, cursor });
      if (!Array.isArray(result.events)) return result;
      events = [...events, ...objectsIn(result.events)];
      isTruncated ||= result.truncated === true;
      cursor = result.cursor;
      if (events.length >= expected.length || performance.now() > deadline) break;
      if (result.hasMore !== true) await sleep(POLL_AGAIN_MS);
    }
    const count = this.#isLastPoll(step) ? events.length : expected.length;
    this.#bind(key, recorded?.cursor, { cursor, early: events.slice(count) });
    const batch = events.slice(0, count).map((event, at) => asRecorded(event, expected[at]));
    return { ...asRecorded(result, recorded), events: batch, ...(isTruncated && { truncated: true }) };
  }

  /** Resolves with the stream's confirmation. */
  async stream(step: Step, params: JsonObject, recorded: JsonObject | undefined, send: Send): Promise<JsonObject> {
    const key = this.#keyOf(step);
    const confirmed = deferred<JsonObject>();
    const ended = send({ ...params, cursor: this.#positionOf(step).cursor }, ({ method, params: live }) => {
      if (live.cursor !== undefined) this.#latest.set(key, live.cursor);
      if (method === ACTIVE) confirmed.resolve(live);
    });
    const active = await Promise.race([confirmed.promise, ended.then(() => Promise.reject(streamEnded(step.method)))]);
    this.#bind(key, recorded?.cursor, { cursor: active.cursor, early: [] });
    return asRecorded(active, recorded);
  }

  #keyOf(step: Step): string {
    return subscriptionKey(this.#script.paramsAt(step.request));
  }

  #bind(key: string, recorded: unknown, position: Position): void {
    this.#positions.set(`${key} ${recorded ?? null}`, position);
    this.#latest.set(key, position.cursor);
  }

  /** A cursor from before the recording is sent as it is. */
  #positionOf(step: Step): Position {
    const [key, { cursor }] = [this.#keyOf(step), this.#script.paramsAt(step.request)];
    const known = this.#positions.get(`${key} ${cursor ?? null}`);
    if (typeof cursor !== 'string') return { cursor, early: known?.early ?? [] };
    return known ?? { cursor: this.#latest.has(key) ? this.#latest.get(key) : cursor, early: [] };
  }

  #isLastPoll(step: Step): boolean {
    this.#lastPolls ??= new Map(
      [...this.#script.steps()]
        .filter(({ method, answer }) => method === POLL && answer)
        .map((poll) => [this.#keyOf(poll), poll]),
    );
    return this.#lastPolls.get(this.#keyOf(step)) === step;
  }
}
