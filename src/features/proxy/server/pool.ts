// The connections that one session or caller has to one server, and whose turn it is on each.
import type { AbortSignalLike } from '../../../client/connection/light-signal.ts';
import { limits } from '../../../common/limits.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { ServerConnection } from './connection.ts';

/** What a request needs of a connection. */
export interface Requirements {
  /** Requests with the same key can use the same connections. */
  key: string;
  /** The server does not say which call a message belongs to, and the calls are those of different callers. */
  takesTurns: boolean;
  /** It takes turns, and the server may send elicitation or sampling requests. */
  takesInput: boolean;
}

export interface PoolEntry extends Requirements {
  /** Absent while it is being opened. */
  connection: ServerConnection | undefined;
  isTaken: boolean;
  /** Since the last sweep. */
  wasUsed: boolean;
  /** It takes turns and has run a tool, prompt or resource, which may have left work running. */
  hasRunCall: boolean;
}

export type ConnectedEntry = PoolEntry & { connection: ServerConnection };

/** Counts the connections of all pools to one server. */
export interface ConnectionCount {
  count: number;
}

export interface AcquireOptions {
  /** Asked at each attempt, since the needs change once the server's era is known. */
  needs(): Requirements;
  /** Connects, and then calls `opened` or `remove`. */
  open(entry: PoolEntry): void;
  signal?: AbortSignalLike;
  /** False for what needs a connection but no turn on it. */
  needsTurn: boolean;
}

const FULL = new Fault('unavailable', 'The proxy is at its limit of connections to the server. Try again later.');
const CANCELLED = new Fault('internal', 'The request was cancelled.');

/** No request has this key. */
const RETIRED = 'retired';

const isIdle = ({ connection, isTaken }: PoolEntry): boolean =>
  connection !== undefined && !isTaken && connection.forwarder.openRequests === 0 && connection.subscriptions === 0;

export class Pool {
  /** Oldest first. The oldest is preferred, so that a server's state stays in one process while it can. */
  readonly entries: PoolEntry[] = [];
  readonly #total: ConnectionCount;
  readonly #onRemove: (entry: PoolEntry) => void;
  readonly #waiting = new Set<{ key: string; wake(failure?: Fault): void }>();
  #sweeper: NodeJS.Timeout | undefined;

  constructor(total: ConnectionCount, onRemove: (entry: PoolEntry) => void) {
    this.#total = total;
    this.#onRemove = onRemove;
  }

  /** A connection that can be used at once. If it takes turns, `release` must follow. */
  take({ key }: Requirements, needsTurn = true): ConnectedEntry | undefined {
    for (const entry of this.entries) {
      if (entry.key !== key || !entry.connection || (entry.isTaken && needsTurn)) continue;
      if (needsTurn) entry.isTaken = entry.takesTurns;
      entry.wasUsed = true;
      return entry as ConnectedEntry;
    }
    return undefined;
  }

  /** Like `take`, but waits for a turn or opens a connection. */
  async acquire({ needs, open, signal, needsTurn }: AcquireOptions): Promise<ConnectedEntry | Fault> {
    const since = Date.now();
    while (!signal?.aborted) {
      const wanted = needs();
      const taken = this.take(wanted, needsTurn);
      if (taken) return taken;
      const waitedMs = Date.now() - since;
      const alike = this.entries.filter(({ key }) => key === wanted.key);
      // A person can take minutes to answer, so nobody waits for such a turn to end.
      const isWorthWaiting = ({ connection }: PoolEntry): boolean =>
        !connection || (waitedMs < limits.upstreamTurnMs && !connection.forwarder.isAsking);
      if (!alike.some(isWorthWaiting)) {
        if (this.#makeRoom()) open(this.#add(wanted));
        else if (alike.length === 0 || waitedMs > limits.upstreamQueueMs) return FULL;
      }
      const failure = await this.#waitForChange(wanted.key);
      if (failure) return failure;
    }
    // This request may have been woken for a turn, which is now the next one's.
    this.wake(needs().key);
    return CANCELLED;
  }

  /** Waits for a turn on this very connection, unless it has ended. */
  async takeTurn(entry: PoolEntry): Promise<void> {
    while (entry.isTaken && this.entries.includes(entry)) await this.#waitForChange(entry.key);
    entry.isTaken = entry.takesTurns;
  }

  release(entry: PoolEntry): void {
    entry.isTaken = false;
    this.wake(entry.key);
  }

  /** No request gets this connection again. It ends when it is idle, so work that a call has left can go on for a while. */
  retire(entry: PoolEntry): void {
    const { key } = entry;
    if (key === RETIRED) return;
    entry.key = RETIRED;
    this.#startSweeper();
    this.wake(key);
  }

  opened(entry: PoolEntry, connection: ServerConnection): void {
    entry.connection = connection;
    for (const { wake } of [...this.#waiting]) wake();
  }

  /** Returns whether it was in the pool. Those who wait for it to open get `failure`. */
  remove(entry: PoolEntry, failure?: Fault): boolean {
    const index = this.entries.indexOf(entry);
    if (index === -1) return false;
    this.entries.splice(index, 1);
    this.#total.count--;
    this.#onRemove(entry);
    for (const { key, wake } of [...this.#waiting]) if (key === entry.key) wake(entry.connection ? undefined : failure);
    return true;
  }

  close(failure: Fault): void {
    clearInterval(this.#sweeper);
    for (const { wake } of [...this.#waiting]) wake(failure);
    for (const entry of [...this.entries]) this.remove(entry);
  }

  #add(needs: Requirements): PoolEntry {
    const entry = { ...needs, connection: undefined, isTaken: false, wasUsed: true, hasRunCall: false };
    this.entries.push(entry);
    this.#total.count++;
    if (this.entries.length > 1) this.#startSweeper();
    return entry;
  }

  #startSweeper(): void {
    this.#sweeper ??= setInterval(() => this.#sweep(), limits.upstreamSpareMs).unref();
  }

  #makeRoom(): boolean {
    if (this.entries.length < limits.upstreamConnectionsPerCaller && this.#total.count < limits.upstreamConnections)
      return true;
    const idle = this.entries.find((entry) => entry.key === RETIRED && isIdle(entry)) ?? this.entries.findLast(isIdle);
    return idle !== undefined && this.remove(idle);
  }

  /** Ends the connections that were opened for a busy moment. The first of each kind ends with its caller. */
  #sweep(): void {
    for (const entry of [...this.entries]) {
      const isSpare = entry.key === RETIRED || this.entries.find(({ key }) => key === entry.key) !== entry;
      if (isSpare && !entry.wasUsed && isIdle(entry)) this.remove(entry);
      entry.wasUsed = false;
    }
  }

  #waitForChange(key: string): Promise<Fault | undefined> {
    return new Promise((resolve) => {
      const wake = (failure?: Fault): void => {
        clearTimeout(timer);
        this.#waiting.delete(waiter);
        resolve(failure);
      };
      const waiter = { key, wake };
      const timer = setTimeout(wake, limits.upstreamTurnMs);
      this.#waiting.add(waiter);
    });
  }

  /** Lets the first who waits for this key try again. */
  wake(key: string): void {
    for (const waiter of this.#waiting) {
      if (waiter.key !== key) continue;
      waiter.wake();
      return;
    }
  }
}
