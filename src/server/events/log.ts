// The ordered log of one event type, which every instance reads and writes.
//
// Events are written in numbered segments. A writer creates the first free number after the head, and then moves the
// head on to it. Readers read only up to the head, so they never wait for a writer, even one that was killed halfway.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { limits } from '../../common/limits.ts';
import * as s from '../../protocol/shape.ts';
import { digestOf, unguessableId } from '../../store/ids.ts';
import { type SharedStore, StoreError } from '../../store/shared.ts';
import { KEEP, Table } from '../../store/table.ts';
import { type EventRecord, eventRecord, LoggedEvent, type Position } from './event.ts';

/** `start` and `end` count bytes since the log began. Segments before `oldest` have been dropped. */
const headRecord = s.object({
  epoch: s.string,
  oldest: s.safeInteger,
  newest: s.safeInteger,
  start: s.safeInteger,
  end: s.safeInteger,
});
const segmentRecord = s.object({ at: s.safeInteger, end: s.safeInteger, events: s.array(eventRecord) });

export type Head = s.Infer<typeof headRecord>;

interface Segment {
  at: number;
  end: number;
  events: LoggedEvent[];
}

export interface Start {
  position: Position;
  /** Events before it were skipped. */
  isTruncated: boolean;
}

export interface Page extends Start {
  /** They follow `position`. */
  events: LoggedEvent[];
}

const SEGMENT_BYTES = 128 * 1024;
/** What the store needs for an event besides its id and payload. */
const OVERHEAD_BYTES = 128;
/** The share of the limit that is left after trimming. */
const TRIMMED = 0.98;
const DELETES_PER_TURN = 100;

export const bytesOf = ({ id, json }: EventRecord): number => id.length + Buffer.byteLength(json) + OVERHEAD_BYTES;

const endOf = ({ epoch, newest }: Head): Position => ({ epoch, segment: newest + 1, index: 0 });

export const isAtEnd = (position: Position, head: Head): boolean =>
  position.epoch === head.epoch && position.segment > head.newest;

/** The segments that were read last, of all types. Many subscribers share one read. */
export class SegmentCache {
  readonly #entries = new Map<string, { segment: Promise<Segment | undefined>; bytes: number }>();
  #bytes = 0;

  get(key: string, load: () => Promise<[Segment, bytes: number] | undefined>): Promise<Segment | undefined> {
    const found = this.#entries.get(key);
    if (found) return found.segment;
    const loading = load();
    const entry = { segment: loading.then((loaded) => loaded?.[0]), bytes: 0 };
    this.#entries.set(key, entry);
    loading.then(
      (loaded) => {
        if (!loaded) return this.delete(key);
        if (this.#entries.get(key) !== entry) return;
        entry.bytes = loaded[1];
        this.#bytes += entry.bytes;
        if (this.#bytes > limits.cachedEventBytes) this.#evict();
      },
      () => this.delete(key),
    );
    return entry.segment;
  }

  delete(key: string): void {
    this.#bytes -= this.#entries.get(key)?.bytes ?? 0;
    this.#entries.delete(key);
  }

  /** Half at a time: finding the oldest entry steps over every deleted one. */
  #evict(): void {
    for (const key of this.#entries.keys()) if (this.#bytes > limits.cachedEventBytes / 2) this.delete(key);
  }
}

export class EventLog {
  readonly #name: string;
  readonly #key: string;
  readonly #heads: Table<Head>;
  readonly #segments: Table<Omit<s.Infer<typeof segmentRecord>, 'events'> & { events: EventRecord[] }>;
  readonly #cache: SegmentCache;
  #trimming: Promise<void> | undefined;

  constructor(store: SharedStore, cache: SegmentCache, name: string) {
    this.#name = name;
    this.#key = digestOf(name);
    // Syncing the head syncs the segments that were written before it.
    this.#heads = new Table(store, 'event-head', headRecord, { isDurable: true, damagedLastsMs: 1_000 });
    this.#segments = new Table(store, 'event', segmentRecord, { damagedLastsMs: 1_000 });
    this.#cache = cache;
  }

  async head(): Promise<Head> {
    const head = await this.#heads.get(this.#key);
    const first = () => ({ epoch: unguessableId().slice(0, 16), oldest: 1, newest: 0, start: 0, end: 0 });
    return head ?? ((await this.#heads.update(this.#key, (current) => (current ? KEEP : first()))) as Head);
  }

  /** Resolves when the events are stored and readers can see them. */
  async append(events: EventRecord[]): Promise<void> {
    const { epoch, newest: from, end: fromEnd } = await this.head();
    let [newest, end] = [from, fromEnd];
    for (const [batch, bytes] of inSegments(events)) {
      for (;;) {
        const key = this.#segmentKey(epoch, ++newest);
        if (await this.#segments.create(key, { at: Date.now(), end: end + bytes, events: batch }, limits.eventMs))
          break;
        end = (await this.#segments.get(key))?.end ?? end;
      }
      end += bytes;
    }
    const head = await this.#heads.update(this.#key, (current) =>
      current?.epoch === epoch && current.newest < newest ? { ...current, newest, end } : KEEP,
    );
    if (head?.epoch !== epoch || head.oldest > from + 1)
      throw new StoreError('The store lost the event while it was being published.');
    if (head.end - head.start > limits.eventLogBytes)
      this.#trimming ??= this.#trim(head)
        .catch(() => {})
        .finally(() => (this.#trimming = undefined));
  }

  /** Where delivery starts for a client that has this position, or none. */
  async seek(head: Head, from: Position | undefined, maxAgeMs = Infinity): Promise<Start> {
    if (!from) return { position: endOf(head), isTruncated: false };
    // A position past the head is from before the store was put back to an earlier state.
    const isKnown = from.epoch === head.epoch && from.segment <= head.newest + 1;
    if (isKnown && from.segment > head.newest) return { position: endOf(head), isTruncated: false };
    const floor = Date.now() - Math.min(maxAgeMs, limits.eventMs);
    const isKept = ({ at }: Segment): boolean => at >= floor;
    const segment = isKnown && from.segment >= head.oldest ? await this.#segment(head.epoch, from.segment) : undefined;
    if (segment && isKept(segment)) return { position: from, isTruncated: false };
    const lowest = Math.max(head.oldest, isKnown ? from.segment + 1 : 0);
    const position = { epoch: head.epoch, segment: await this.#firstWhere(head, lowest, isKept), index: 0 };
    return { position, isTruncated: true };
  }

  /** The events that follow `from`, up to the head, a gap or about `most` of them. */
  async read(head: Head, from: Position, most: number): Promise<Page> {
    const start = await this.seek(head, from);
    const events: LoggedEvent[] = [];
    let bytes = 0;
    let { segment: number, index } = start.position;
    for (; number <= head.newest && events.length < most && bytes < SEGMENT_BYTES; number++, index = 0) {
      const segment = await this.#segment(head.epoch, number);
      if (!segment) break;
      for (const event of segment.events.slice(index, index + most - events.length)) {
        events.push(event);
        bytes += event.size;
      }
    }
    // Only an invented cursor points past the last event of a segment.
    const position = events[0]?.before ?? { epoch: head.epoch, segment: number, index: 0 };
    return { ...start, position, events };
  }

  #segmentKey(epoch: string, number: number): string {
    return `${epoch}:${number}`;
  }

  #segment(epoch: string, segment: number): Promise<Segment | undefined> {
    const key = this.#segmentKey(epoch, segment);
    return this.#cache.get(key, async () => {
      const record = await this.#segments.get(key);
      if (!record) return undefined;
      const count = record.events.length;
      const before = (index: number): Position =>
        index < count ? { epoch, segment, index } : { epoch, segment: segment + 1, index: 0 };
      const events = record.events.map(
        (each, index) => new LoggedEvent(this.#name, each, before(index), before(index + 1)),
      );
      return [{ ...record, events }, record.events.reduce((sum, each) => sum + bytesOf(each), 0)];
    });
  }

  /** A binary search. Segments expire from the oldest on, so a missing one counts as too old. */
  async #firstWhere(head: Head, lowest: number, isWanted: (segment: Segment) => boolean): Promise<number> {
    let [low, high] = [lowest, head.newest + 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const segment = await this.#segment(head.epoch, middle);
      if (segment && isWanted(segment)) high = middle;
      else low = middle + 1;
    }
    return high;
  }

  /** Whatever a failure leaves here still expires. */
  async #trim(head: Head): Promise<void> {
    const start = Math.floor(head.end - TRIMMED * limits.eventLogBytes);
    const unexpired = await this.#firstWhere(head, head.oldest, () => true);
    const oldest = await this.#firstWhere(head, unexpired, ({ end }) => end > start);
    await this.#heads.update(this.#key, (current) =>
      current?.epoch === head.epoch && current.start < start ? { ...current, oldest, start } : KEEP,
    );
    for (let number = unexpired; number < oldest; number++) {
      await this.#segments.put(this.#segmentKey(head.epoch, number), undefined);
      if (number % DELETES_PER_TURN === 0) await nextTurn();
    }
  }
}

function* inSegments(events: EventRecord[]): Generator<[EventRecord[], bytes: number]> {
  let [start, bytes] = [0, 0];
  for (const [index, event] of events.entries()) {
    bytes += bytesOf(event);
    if (bytes < SEGMENT_BYTES && index < events.length - 1) continue;
    yield [events.slice(start, index + 1), bytes];
    [start, bytes] = [index + 1, 0];
  }
}
