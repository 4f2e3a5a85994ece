import { type JsonObject, parseExact } from '../../common/json.ts';
import * as s from '../../protocol/shape.ts';
import { decodePayload, type EncodedPayload } from './payload.ts';

export const eventRecord = s.object({
  id: s.string,
  at: s.safeInteger,
  json: s.string,
  dates: s.optional(s.array(s.array(s.string))),
});

export type EventRecord = EncodedPayload & { id: string; at: number };

/** A place in one type's log: just before the event at `index` in `segment`. */
export interface Position {
  /** Changes if the store loses the log, so that an old cursor is not taken for a place in the new one. */
  epoch: string;
  segment: number;
  index: number;
}

export const cursorOf = ({ epoch, segment, index }: Position): string => `${epoch}.${segment}.${index}`;

export function positionOf(cursor: string): Position | undefined {
  const [, epoch, segment, index] = /^([\da-f]{16})\.(\d{1,15})\.(\d{1,6})$/.exec(cursor) ?? [];
  return epoch ? { epoch, segment: Number(segment), index: Number(index) } : undefined;
}

function frozen<T>(value: T): T {
  if (typeof value === 'object' && value !== null) for (const item of Object.values(value)) frozen(item);
  return Object.freeze(value);
}

/** An event that has been read. All subscribers share it, so each of its forms is made once, and none can be changed. */
export class LoggedEvent {
  readonly before: Position;
  readonly after: Position;
  readonly #name: string;
  readonly #record: EventRecord;
  #payload: JsonObject | undefined;
  #fields: string | undefined;

  constructor(name: string, record: EventRecord, before: Position, after: Position) {
    this.#name = name;
    this.#record = record;
    this.before = before;
    this.after = after;
  }

  get size(): number {
    return this.#record.json.length;
  }

  get id(): string {
    return this.#record.id;
  }

  get publishedAt(): number {
    return this.#record.at;
  }

  /** For `match`. */
  get payload(): JsonObject {
    this.#payload ??= frozen(decodePayload(this.#record));
    return this.#payload;
  }

  get occurrence(): JsonObject {
    return { ...this.#head, data: this.#record.dates ? parseExact(this.#record.json) : this.payload };
  }

  /** The occurrence as JSON, with a cursor and any more members. */
  toJson(cursor: Position, more = ''): string {
    this.#fields ??= `${JSON.stringify(this.#head).slice(0, -1)},"data":${this.#record.json}`;
    return `${this.#fields},"cursor":"${cursorOf(cursor)}"${more}}`;
  }

  get #head(): JsonObject {
    return { eventId: this.#record.id, name: this.#name, timestamp: new Date(this.#record.at).toISOString() };
  }
}
