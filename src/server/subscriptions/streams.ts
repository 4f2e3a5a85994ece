import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import { notificationFrame } from '../../protocol/jsonrpc.ts';
import type { SubscriptionFilter } from '../../protocol/shapes/base.ts';
import { type Caller, sharesServer } from '../caller.ts';
import { Quota } from '../quota.ts';
import type { Change, ChangeListener, Changes, Offering } from './changes.ts';

/** A change that a client can ask to hear of. */
export type Notice = Extract<Change, { kind: 'list' | 'resource' }>;

export interface Stream {
  readonly caller: Caller;
  /** The URIs that it follows. */
  readonly uris: Iterable<string>;
  /** Only in the legacy era. */
  readonly session?: object;
  readonly filter: SubscriptionFilter;
  hear(notice: Notice): void;
  /** Sends any notification, whatever the filter says. */
  send(method: string, params: JsonObject): void;
  /** Only a legacy session's stream has this: it hears of the tasks that the session began. */
  taskChanged?(change: Extract<Change, { kind: 'task' }>): void;
  /** Ends it gracefully. */
  close(): void;
}

const OFFERINGS: Offering[] = ['tools', 'prompts', 'resources'];

/** What a stream is told when nobody knows what it missed. A notice is only a hint to fetch again, so too many do no harm. */
export const everythingFor = ({ uris }: Pick<Stream, 'uris'>): Notice[] => [
  ...OFFERINGS.map((list) => ({ kind: 'list' as const, list })),
  ...Array.from(uris, (uri) => ({ kind: 'resource' as const, uri })),
];

export const subjectOf = (notice: Notice): string => (notice.kind === 'list' ? notice.list : `uri ${notice.uri}`);

const frames = new WeakMap<Notice, string>();

/** Written once for all streams. Every revision writes a notice the same way. */
export function noticeFrame(notice: Notice): string {
  let frame = frames.get(notice);
  if (frame === undefined) {
    frame =
      notice.kind === 'list'
        ? notificationFrame(`notifications/${notice.list}/list_changed`)
        : notificationFrame('notifications/resources/updated', { uri: notice.uri });
    frames.set(notice, frame);
  }
  return frame;
}

export const tooManyUris = (uris: readonly string[]): Fault | undefined =>
  uris.length > limits.subscribedUris || uris.some((uri) => uri.length > limits.uriLength)
    ? new Fault(
        'badParams',
        `The limit is ${limits.subscribedUris} subscribed URIs of up to ${limits.uriLength} characters.`,
      )
    : undefined;

const NOTICES_KEPT = 1_000;

/** The open streams of both eras, and the recent notices that a resumed one may have missed. */
export class Streams implements ChangeListener {
  readonly #open = new Set<Stream>();
  readonly #quota = new Quota('open streams', limits.streams, limits.streamsPerCaller, { isCapped: sharesServer });
  #recent: Notice[] = [];
  #position = 0;

  constructor(changes: Changes) {
    changes.add(this);
  }

  [Symbol.iterator](): Iterator<Stream> {
    return this.#open.values();
  }

  get size(): number {
    return this.#open.size;
  }

  /** How many notices there have been. */
  get position(): number {
    return this.#position;
  }

  get followed(): Set<string> {
    return new Set([...this.#open].flatMap(({ uris }) => [...uris]));
  }

  /** Why the caller may not open another, if that is so. */
  refusal(caller: Caller): Fault | undefined {
    const refusal = this.#quota.refusal(caller);
    return refusal ? new Fault('unavailable', `${refusal} Try again later.`) : undefined;
  }

  add(stream: Stream): void {
    this.#open.add(stream);
    this.#quota.add(stream.caller, 1);
  }

  delete(stream: Stream): void {
    if (this.#open.delete(stream)) this.#quota.add(stream.caller, -1);
  }

  /** The notices after `position`, if they are all still known. */
  since(position: number): Notice[] | undefined {
    const missed = this.#position - position;
    return missed >= 0 && missed <= this.#recent.length ? this.#recent.slice(this.#recent.length - missed) : undefined;
  }

  hear(change?: Change): void {
    if (!change) {
      this.#position++;
      this.#recent = [];
      for (const stream of this.#open) for (const notice of everythingFor(stream)) stream.hear(notice);
    } else if (change.kind === 'list' || change.kind === 'resource') {
      this.#position++;
      if (this.#recent.push(change) > NOTICES_KEPT) this.#recent.shift();
      for (const stream of this.#open) stream.hear(change);
    } else if (change.kind === 'task' && change.session) {
      for (const stream of this.#open) stream.taskChanged?.(change);
    }
  }

  close(): void {
    for (const stream of this.#open) stream.close();
  }
}
