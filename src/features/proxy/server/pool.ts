// The connections that one session or caller has to one server, and whose turn it is on each.
import type { AbortSignalLike } from '../../../client/connection/light-signal.ts';
import { limits } from '../../../common/limits.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { ServerConnection } from './connection.ts';

/** What a request needs of a connection. */
export interface Needs {
  /** Requests with the same key can use the same connections. */
  key: string;
  /** The server does not say which call a message belongs to, and the calls are those of different callers. */
  takesTurns: boolean;
  /** It takes turns, and the server may send elicitation or sampling requests. */
  takesInput: boolean;
}

export interface Member extends Needs {
  /** Absent while it is being opened. */
  connection: ServerConnection | undefined;
  isTaken: boolean;
  /** Since the last sweep. */
  wasUsed: boolean;
  /** It takes turns and has run a tool, prompt or resource, which may have left work running. */
  hasRunCall: boolean;
}

export type OpenMember = Member & { connection: ServerConnection };

/** Counts the connections of all pools to one server. */
export interface Total {
  count: number;
}

export interface Wish {
  /** Asked at each attempt, since the needs change once the server's era is known. */
  needs(): Needs;
  /** Connects, and then calls `opened` or `remove`. */
  open(member: Member): void;
  signal?: AbortSignalLike;
  /** False for what needs a connection but no turn on it. */
  needsTurn: boolean;
}

const FULL = new Fault('unavailable', 'The proxy is at its limit of connections to the server. Try again later.');
const CANCELLED = new Fault('internal', 'The request was cancelled.');

/** No request has this key. */
const RETIRED = 'retired';

const isIdle = ({ connection, isTaken }: Member): boolean =>
  connection !== undefined && !isTaken && connection.forwarder.openRequests === 0 && connection.subscriptions === 0;

export class Pool {
  /** Oldest first. The oldest is preferred, so that a server's state stays in one process while it can. */
  readonly members: Member[] = [];
  readonly #total: Total;
  readonly #onRemove: (member: Member) => void;
  readonly #waiting = new Set<{ key: string; wake(failure?: Fault): void }>();
  #sweeper: NodeJS.Timeout | undefined;

  constructor(total: Total, onRemove: (member: Member) => void) {
    this.#total = total;
    this.#onRemove = onRemove;
  }

  /** A connection that can be used at once. If it takes turns, `release` must follow. */
  take({ key }: Needs, needsTurn = true): OpenMember | undefined {
    for (const member of this.members) {
      if (member.key !== key || !member.connection || (member.isTaken && needsTurn)) continue;
      if (needsTurn) member.isTaken = member.takesTurns;
      member.wasUsed = true;
      return member as OpenMember;
    }
    return undefined;
  }

  /** Like `take`, but waits for a turn or opens a connection. */
  async acquire({ needs, open, signal, needsTurn }: Wish): Promise<OpenMember | Fault> {
    const since = Date.now();
    while (!signal?.aborted) {
      const wanted = needs();
      const taken = this.take(wanted, needsTurn);
      if (taken) return taken;
      const waitedMs = Date.now() - since;
      const alike = this.members.filter(({ key }) => key === wanted.key);
      // A person can take minutes to answer, so nobody waits for such a turn to end.
      const isWorthWaiting = ({ connection }: Member): boolean =>
        !connection || (waitedMs < limits.upstreamTurnMs && !connection.forwarder.isAsking);
      if (!alike.some(isWorthWaiting)) {
        if (this.#makeRoom()) open(this.#add(wanted));
        else if (alike.length === 0 || waitedMs > limits.upstreamQueueMs) return FULL;
      }
      const failure = await this.#nextChance(wanted.key);
      if (failure) return failure;
    }
    // This request may have been woken for a turn, which is now the next one's.
    this.wake(needs().key);
    return CANCELLED;
  }

  /** Waits for a turn on this very connection, unless it has ended. */
  async takeTurn(member: Member): Promise<void> {
    while (member.isTaken && this.members.includes(member)) await this.#nextChance(member.key);
    member.isTaken = member.takesTurns;
  }

  release(member: Member): void {
    member.isTaken = false;
    this.wake(member.key);
  }

  /** No request gets this connection again. It ends when it is idle, so work that a call has left can go on for a while. */
  retire(member: Member): void {
    const { key } = member;
    if (key === RETIRED) return;
    member.key = RETIRED;
    this.#startSweeper();
    this.wake(key);
  }

  opened(member: Member, connection: ServerConnection): void {
    member.connection = connection;
    for (const { wake } of [...this.#waiting]) wake();
  }

  /** Returns whether it was a member. Those who wait for it to open get `failure`. */
  remove(member: Member, failure?: Fault): boolean {
    const index = this.members.indexOf(member);
    if (index === -1) return false;
    this.members.splice(index, 1);
    this.#total.count--;
    this.#onRemove(member);
    for (const { key, wake } of [...this.#waiting])
      if (key === member.key) wake(member.connection ? undefined : failure);
    return true;
  }

  close(failure: Fault): void {
    clearInterval(this.#sweeper);
    for (const { wake } of [...this.#waiting]) wake(failure);
    for (const member of [...this.members]) this.remove(member);
  }

  #add(needs: Needs): Member {
    const member = { ...needs, connection: undefined, isTaken: false, wasUsed: true, hasRunCall: false };
    this.members.push(member);
    this.#total.count++;
    if (this.members.length > 1) this.#startSweeper();
    return member;
  }

  #startSweeper(): void {
    this.#sweeper ??= setInterval(() => this.#sweep(), limits.upstreamSpareMs).unref();
  }

  #makeRoom(): boolean {
    if (this.members.length < limits.upstreamConnectionsPerCaller && this.#total.count < limits.upstreamConnections)
      return true;
    const idle =
      this.members.find((member) => member.key === RETIRED && isIdle(member)) ?? this.members.findLast(isIdle);
    return idle !== undefined && this.remove(idle);
  }

  /** Ends the connections that were opened for a busy moment. The first of each kind ends with its caller. */
  #sweep(): void {
    for (const member of [...this.members]) {
      const isSpare = member.key === RETIRED || this.members.find(({ key }) => key === member.key) !== member;
      if (isSpare && !member.wasUsed && isIdle(member)) this.remove(member);
      member.wasUsed = false;
    }
  }

  #nextChance(key: string): Promise<Fault | undefined> {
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
