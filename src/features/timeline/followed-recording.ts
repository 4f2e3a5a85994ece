// The timeline of a recording that is still being written, for `ui FILE` and `replay --show --follow`.
import { BoundedMap } from '../../common/bounded-map.ts';
import { limits } from '../../common/limits.ts';
import { Follower } from '../recording/file/follower.ts';
import { type Entry as Line, transcriptEventOf } from '../recording/file/format.ts';
import { passiveFindings } from './passive-findings.ts';
import { type Entry, type TimedEvent, Timeline } from './timeline.ts';

interface Opened {
  add(event: TimedEvent): Entry[];
  startedAt: number;
  events: number;
}

export interface Listener {
  changed?(): void;
  /** Gets each event once, even though a file that is replaced is read again. */
  added?(event: TimedEvent, entries: Entry[]): void;
}

export class FollowedRecording {
  /** Another one after the file is replaced, as it is when a recorder masks a secret that it learnt late. */
  timeline = new Timeline();
  readonly follower: Follower;
  readonly #listener: Listener;
  readonly #opened = new BoundedMap<string, Opened>(limits.followedConversations);
  /** How many events of each conversation the listener has had. */
  readonly #told = new BoundedMap<string, number>(limits.followedConversations);

  constructor(path: string, listener: Listener) {
    this.#listener = listener;
    this.follower = new Follower(path, {
      restart: () => {
        this.#opened.clear();
        this.timeline = new Timeline();
        this.timeline.inspectWith(passiveFindings());
      },
      add: (line) => this.#add(line),
      changed: () => listener.changed?.(),
    });
  }

  #add(line: Line): string | undefined {
    if ('ignore' in line) return undefined;
    if ('recording' in line) {
      if (this.#opened.has(line.conversation)) return 'its conversation was already opened';
      const startedAt = (typeof line.startedAt === 'string' && Date.parse(line.startedAt)) || 0;
      this.#opened.set(line.conversation, { add: this.timeline.open(line.transport), startedAt, events: 0 });
      return undefined;
    }
    const opened = this.#opened.get(line.in);
    if (!opened)
      return this.#opened.forgot ? 'its conversation was idle for too long' : 'no earlier line opens its conversation';
    // The conversations that are forgotten first are the idle ones.
    this.#opened.delete(line.in);
    this.#opened.set(line.in, opened);
    const event = transcriptEventOf(line) as TimedEvent;
    event.at += opened.startedAt;
    const entries = opened.add(event);
    if (++opened.events > (this.#told.get(line.in) ?? 0)) {
      this.#told.set(line.in, opened.events);
      this.#listener.added?.(event, entries);
    }
    return undefined;
  }
}
