// Hands a server from one loading of its modules to the next, so that no request fails.
import { formatDuration } from '../../common/duration.ts';
import { messageOf, usageError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import type { Server } from '../../server/server.ts';
import type { Generation } from '../load/start.ts';

/** Runs one edition of the code afresh, each time that it is called. */
export type Start = () => Promise<Generation>;

/** How long requests are kept waiting for running calls to end. */
const LAST_CALLS_MS = 2_000;
/** How long an earlier start, which may never finish, is given to let go of what it took. */
const EARLIER_START_MS = 5_000;

export class ReloadCoordinator {
  readonly #server: Server;
  #current: { start: Start; generation: Generation } | undefined;
  /** Counts the starts. One that is not the latest has been overtaken. */
  #turn = 0;
  #starting: Promise<unknown> = Promise.resolve();
  #retiring: Promise<unknown> = Promise.resolve();

  constructor(server: Server) {
    this.#server = server;
  }

  /** Says whether this code is now served, or was overtaken. If it throws, the old code is served. */
  serve(start: Start): Promise<boolean> {
    const turn = ++this.#turn;
    const old = this.#current;
    return old?.generation.hasShutdownHook ? this.#restart(old, start, turn) : this.#start(start, turn);
  }

  /** Call this once the server's calls have ended. */
  async close(): Promise<void> {
    this.#turn++;
    this.#server.resume();
    await this.#retiring;
    await this.#current?.generation.shutdown();
  }

  /** The old code serves until the new is ready, and shuts down after its last call. */
  async #start(start: Start, turn: number): Promise<boolean> {
    const generation = await start();
    if (turn !== this.#turn) {
      await retire(generation);
      return false;
    }
    const old = this.#current?.generation;
    this.#current = { start, generation };
    const lastOldCall = this.#server.use(generation.catalog);
    if (old) this.#retiring = Promise.all([this.#retiring, lastOldCall.then(() => retire(old))]).then(() => {});
    return true;
  }

  /** Code with an `onShutdown` holds something, such as a port or a lock, that the new code will want. So it stops first. */
  async #restart(old: { start: Start; generation: Generation }, start: Start, turn: number): Promise<boolean> {
    const server = this.#server;
    await settlesWithin(EARLIER_START_MS, this.#starting);
    if (turn !== this.#turn) return false;
    server.pause();
    const isIdle = await settlesWithin(LAST_CALLS_MS, server.idle());
    if (isIdle) await Promise.all([this.#retiring, old.generation.shutdown()]);
    if (turn !== this.#turn) return false;
    if (!isIdle) return this.#startBeside(start, turn);
    try {
      return await this.#startInTime(start, turn);
    } catch (error) {
      if (turn !== this.#turn) return false;
      turn = ++this.#turn;
      await this.#startInTime(old.start, turn).catch((failure) =>
        server.log.error('The old code was shut down, and did not start again', failure),
      );
      throw error;
    } finally {
      if (turn === this.#turn) server.resume();
    }
  }

  /** A task or a question can keep a call running for hours, which an edit should wait for only if it must. */
  async #startBeside(start: Start, turn: number): Promise<boolean> {
    this.#server.resume();
    try {
      return await this.#start(start, turn);
    } catch (error) {
      this.#server.log.warn(`The new code gets another try when the running calls end. ${messageOf(error)}`);
      await this.#server.idle();
      return turn === this.#turn && this.serve(start);
    }
  }

  /** Requests are waiting, so a start gets no longer than a call. */
  async #startInTime(start: Start, turn: number): Promise<boolean> {
    const { callTimeoutMs } = this.#server;
    const starting = this.#start(start, turn);
    this.#starting = starting;
    if (await settlesWithin(callTimeoutMs, starting)) return starting;
    const message = `The modules did not start within ${formatDuration(callTimeoutMs)}.`;
    throw usageError('module.invalid', message, 'Make the start quicker, or raise --call-timeout.');
  }
}

async function retire(generation: Generation): Promise<void> {
  await generation.shutdown();
  generation.catalog.retire();
}
