// Decides when a subscription stops waiting at an event on which `match` fails.
import { limits } from '../../common/limits.ts';
import * as s from '../../protocol/shape.ts';
import { digestOf } from '../../store/ids.ts';
import type { SharedStore } from '../../store/shared.ts';
import { KEEP, Table } from '../../store/table.ts';
import { type Caller, ownerOf } from '../caller.ts';

/** A wait began at `since`. One that has run out covers the events up to `givenUpTo`. */
const waitRecord = s.object({ since: s.safeInteger, attempts: s.safeInteger, givenUpTo: s.safeInteger });

/**
 * It is in the store, since each poll may reach another instance. One wait serves all the events that were published
 * before it began, or else many bad events would hold a subscription up for as long as their publisher liked.
 */
export class MatchFailures {
  readonly #waits: Table<s.Infer<typeof waitRecord>>;

  constructor(store: SharedStore) {
    this.#waits = new Table(store, 'event-wait', waitRecord, { damagedLastsMs: 1_000 });
  }

  /** Counts a failed attempt, and returns whether to skip the event. */
  async givesUp(name: string, caller: Caller, publishedAt: number): Promise<boolean> {
    const wait = await this.#waits.update(
      digestOf([name, ownerOf(caller)]),
      (current) => {
        const now = Date.now();
        const { since = 0, attempts = 0, givenUpTo = 0 } = current ?? {};
        if (publishedAt <= givenUpTo) return KEEP;
        if (publishedAt > since) return { since: Math.max(now, publishedAt), attempts: 1, givenUpTo };
        const isOver = attempts + 1 >= limits.matchAttempts && now - since >= limits.matchRetryMs;
        return { since, attempts: attempts + 1, givenUpTo: isOver ? since : givenUpTo };
      },
      limits.eventMs,
    );
    return publishedAt <= (wait?.givenUpTo ?? 0);
  }
}
