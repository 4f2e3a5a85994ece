// Switches a server from one generation of its modules to the next, without failing any request.
import { formatDuration } from '../../common/duration.ts';
import { messageOf, usageError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import type { Server } from '../../server/server.ts';
import type { Generation } from '../load/start.ts';

/** Starts a new generation from one version of the code, each time that it is called. */
export type Start = () => Promise<Generation>;

/** How long requests are kept waiting for running calls to end. */
const LAST_CALLS_MS = 2_000;
/** How long an earlier start, which may never finish, gets to release its resources. */
const EARLIER_START_MS = 5_000;

export class ReloadCoordinator {
  readonly #server: Server;
  #current: { start: Start; generation: Generation } | undefined;
  /** Counts the starts. Any but the latest has been superseded. */
  #latestStart = 0;
  #starting: Promise<unknown> = Promise.resolve();
  #retiring: Promise<unknown> = Promise.resolve();

  constructor(server: Server) {
    this.#server = server;
  }

  /** Returns whether this code is now served, or false if it was superseded. If it throws, the old code is still served. */
  serve(start: Start): Promise<boolean> {
    const startId = ++this.#latestStart;
    const old = this.#current;
    return old?.generation.hasShutdownHook ? this.#restart(old, start, startId) : this.#start(start, startId);
  }

  /** Call this once the server's calls have ended. */
  async close(): Promise<void> {
    this.#latestStart++;
    this.#server.resume();
    await this.#retiring;
    await this.#current?.generation.shutdown();
  }

  /** The old code serves until the new is ready, and shuts down after its last call. */
  async #start(start: Start, startId: number): Promise<boolean> {
    const generation = await start();
    if (startId !== this.#latestStart) {
      await retire(generation);
      return false;
    }
    const old = this.#current?.generation;
    this.#current = { start, generation };
    const lastOldCall = this.#server.use(generation.catalog);
    if (old) this.#retiring = Promise.all([this.#retiring, lastOldCall.then(() => retire(old))]).then(() => {});
    return true;
  }

  /**
   * Code with an `onShutdown` holds something, such as a port or a lock, that the new code will need. So the old code
   * stops first.
   */
  async #restart(old: { start: Start; generation: Generation }, start: Start, startId: number): Promise<boolean> {
    const server = this.#server;
    await settlesWithin(EARLIER_START_MS, this.#starting);
    if (startId !== this.#latestStart) return false;
    server.pause();
    const isIdle = await settlesWithin(LAST_CALLS_MS, server.idle());
    if (isIdle) await Promise.all([this.#retiring, old.generation.shutdown()]);
    if (startId !== this.#latestStart) return false;
    if (!isIdle) return this.#startBeside(start, startId);
    try {
      return await this.#startInTime(start, startId);
    } catch (error) {
      if (startId !== this.#latestStart) return false;
      startId = ++this.#latestStart;
      await this.#startInTime(old.start, startId).catch((failure) =>
        server.log.error('The old code was shut down, and did not start again', failure),
      );
      throw error;
    } finally {
      if (startId === this.#latestStart) server.resume();
    }
  }

  /** A task or an input request can keep a call running for hours, so first try starting the new code beside the old. */
  async #startBeside(start: Start, startId: number): Promise<boolean> {
    this.#server.resume();
    try {
      return await this.#start(start, startId);
    } catch (error) {
      this.#server.log.warn(`The new code gets another try when the running calls end. ${messageOf(error)}`);
      await this.#server.idle();
      return startId === this.#latestStart && this.serve(start);
    }
  }

  /** Requests are waiting, so the start has the same timeout as a call. */
  async #startInTime(start: Start, startId: number): Promise<boolean> {
    const { callTimeoutMs } = this.#server;
    const starting = this.#start(start, startId);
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
