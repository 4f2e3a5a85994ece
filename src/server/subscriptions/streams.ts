import { groupBy } from '../../common/group-by.ts';
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import { notificationFrame } from '../../protocol/jsonrpc.ts';
import { LIST_KINDS } from '../../protocol/methods.ts';
import type { SubscriptionFilter } from '../../protocol/shapes/base.ts';
import { normaliseUri } from '../../protocol/uri.ts';
import { type Caller, sharesServer } from '../caller.ts';
import { Quota } from '../quota.ts';
import type { Change, ChangeListener, Changes } from './changes.ts';

/** A change that a client can subscribe to. */
export type StreamChange = Extract<Change, { kind: 'list' | 'resource' }>;

export interface Stream {
  readonly caller: Caller;
  /** The URIs that it is subscribed to. */
  readonly uris: Iterable<string>;
  /** Only in the legacy era. */
  readonly session?: object;
  readonly filter: SubscriptionFilter;
  notify(change: StreamChange): void;
  /** Sends any notification, whatever the filter says. */
  send(method: string, params: JsonObject): void;
  /** Only a legacy session's stream has this, for a server-to-client request that belongs to no call. */
  sendFrame?(frame: string): void;
  /** Only a legacy session's stream has this, for the tasks that the session began. */
  taskChanged?(change: Extract<Change, { kind: 'task' }>): void;
  /** Ends it gracefully. A client is told not to resume a stream that a newer one has replaced. */
  close(isReplaced?: boolean): void;
}

/**
 * What a stream gets when it may have missed changes. A notification is only a hint to fetch
 * again, so extra ones do no harm.
 */
export const allChangesFor = ({ uris }: Pick<Stream, 'uris'>): StreamChange[] => [
  ...LIST_KINDS.map((list) => ({ kind: 'list' as const, list })),
  ...Array.from(uris, (uri) => ({ kind: 'resource' as const, uri })),
];

export const coalescingKey = (change: StreamChange): string =>
  change.kind === 'list' ? change.list : `uri ${change.uri}`;

const frames = new WeakMap<StreamChange, string>();

/** Serialised once for all streams. It is the same in every revision. */
export function changeFrame(change: StreamChange): string {
  let frame = frames.get(change);
  if (frame === undefined) {
    frame =
      change.kind === 'list'
        ? notificationFrame(`notifications/${change.list}/list_changed`)
        : notificationFrame('notifications/resources/updated', { uri: change.uri });
    frames.set(change, frame);
  }
  return frame;
}

/** Each list of subscribed URIs, by their normal form. A list is replaced, never changed. */
const spellings = new WeakMap<readonly string[], Map<string, string[]>>();
const normalised = new WeakMap<StreamChange, string>();

/** The changes to report for a resource: one for each of `uris` that means it, spelt as the client subscribed. */
export function changesFor(
  uris: readonly string[],
  change: StreamChange & { kind: 'resource' },
  mayRead: (uri: string) => boolean,
): StreamChange[] {
  if (uris.length === 0) return [];
  const subscribed = spellings.get(uris) ?? groupBy(uris, normaliseUri);
  const key = normalised.get(change) ?? normaliseUri(change.uri);
  spellings.set(uris, subscribed);
  normalised.set(change, key);
  return (subscribed.get(key) ?? [])
    .filter((uri) => mayRead(uri) && (uri === change.uri || mayRead(change.uri)))
    .map((uri) => (uri === change.uri ? change : { ...change, uri }));
}

export const tooManyUris = (uris: readonly string[]): Fault | undefined =>
  uris.length > limits.subscribedUris || uris.some((uri) => uri.length > limits.uriLength)
    ? new Fault(
        'badParams',
        `The limit is ${limits.subscribedUris} subscribed URIs of up to ${limits.uriLength} characters.`,
      )
    : undefined;

const CHANGES_KEPT = 1_000;

/** The open streams of both eras, and the recent changes that a resumed one may have missed. */
export class Streams implements ChangeListener {
  readonly #open = new Set<Stream>();
  readonly #quota = new Quota('open streams', limits.streams, limits.streamsPerCaller, { isCapped: sharesServer });
  #recent: StreamChange[] = [];
  #position = 0;

  constructor(changes: Changes) {
    changes.add(this);
  }

  [Symbol.iterator](): Iterator<Stream> {
    return this.#open.values();
  }

  /** How many changes there have been. */
  get position(): number {
    return this.#position;
  }

  get subscribedUris(): Set<string> {
    return new Set([...this.#open].flatMap(({ uris }) => [...uris]));
  }

  /** An error if the caller may not open another stream. */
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

  /** The changes after `position`, if they are all still kept. */
  since(position: number): StreamChange[] | undefined {
    const missed = this.#position - position;
    return missed >= 0 && missed <= this.#recent.length ? this.#recent.slice(this.#recent.length - missed) : undefined;
  }

  onChange(change?: Change): void {
    if (!change) {
      this.#position++;
      this.#recent = [];
      for (const stream of this.#open) for (const each of allChangesFor(stream)) stream.notify(each);
    } else if (change.kind === 'list' || change.kind === 'resource') {
      this.#position++;
      if (this.#recent.push(change) > CHANGES_KEPT) this.#recent.shift();
      for (const stream of this.#open) stream.notify(change);
    } else if (change.kind === 'task' && change.session) {
      for (const stream of this.#open) stream.taskChanged?.(change);
    }
  }

  close(): void {
    for (const stream of this.#open) stream.close();
  }
}
