// The threads on which `@isolated` methods run, one call at a time on each.
import type { Worker } from 'node:worker_threads';
import type { Piscina } from 'piscina';
import { messageOf, systemCodeOf } from '../../../common/errors.ts';
import { installedFile, requireNow } from '../../../common/installation.ts';
import { formatBytes, limits } from '../../../common/limits.ts';
import { divertStdoutInWorkers } from '../../../patches/divert-stdout.ts';
import { ToolError } from '../../../protocol/tool-error.ts';
import { ownerOf, sharesServer } from '../../caller.ts';
import type { CallContext } from '../../catalog/definitions.ts';
import type { ServerLog } from '../../log.ts';
import { Quota } from '../../quota.ts';
import { Channel, channelEnds, type Handler } from './channel.ts';
import { handlersOf } from './members.ts';
import { MemoryWatch } from './memory-cap.ts';
import { type ChannelEnd, decodeResult, type ThreadOutcome, type ThreadTask } from './protocol.ts';
import { Semaphores } from './semaphores.ts';

/** Time for code that listens to its signal to clean up, before its thread is ended. */
const GRACE_MS = 250;
const IDLE_MS = 60_000;
const MiB = 1024 * 1024;

export interface PoolOptions {
  log: ServerLog;
  /** What each thread starts with. */
  workerData: unknown;
  /** The cap of each method. */
  memoryCaps: number[];
  /** What a module's code gets outside any call. */
  outsideCalls(module: number): CallContext;
}

export interface IsolatedCall<Input> extends Pick<ThreadTask<Input>, 'label' | 'memoryBytes' | 'input'> {
  /** Gets the stored fields if the call changed them, whether it then returned or threw. */
  onFields(fields: string): void;
}

const overMemory = (bytes: number): ToolError =>
  new ToolError('EXECUTION_FAILED', `The call was stopped at its memory limit of ${formatBytes(bytes)}.`, {
    cause: 'To raise the limit, write it after the tag, as in @isolated 2GB.',
  });

/** V8 drops a request to end a thread that arrives while the thread is being measured, so it is repeated. */
function terminateUntilEnded(thread: Worker, delayMs = 10): void {
  setTimeout(() => {
    if (thread.threadId === -1) return;
    void thread.setMaxListeners(0).terminate();
    terminateUntilEnded(thread, delayMs * 2);
  }, delayMs).unref();
}

export class ThreadPool<Input> {
  readonly #piscina: Piscina<ThreadTask<Input>, ThreadOutcome>;
  readonly #memory: MemoryWatch;
  readonly #shares = new Semaphores(limits.isolatedThreadsPerCaller);
  /** Calls wait here, since Piscina would start no thread for its own queue after ending one. */
  readonly #threads = new Semaphores(limits.isolatedThreads);
  readonly #calls = new Quota('isolated calls', limits.isolatedCalls, limits.isolatedCallsPerCaller, {
    isCapped: sharesServer,
  });
  readonly #asking = new Quota(
    'isolated calls with input requests',
    limits.isolatedAskingCalls,
    limits.isolatedThreadsPerCaller,
    {
      isCapped: sharesServer,
    },
  );
  #running = 0;
  #lastId = 0;

  /** No thread starts before the first call. */
  constructor({ log, workerData, memoryCaps, outsideCalls }: PoolOptions) {
    divertStdoutInWorkers();
    this.#piscina = new (requireNow<typeof import('piscina')>('#piscina').Piscina)({
      filename: installedFile('dist/isolated-thread.cjs'),
      workerData,
      minThreads: 0,
      maxThreads: 1,
      idleTimeout: IDLE_MS,
      // An idle thread must go on running its timers and sockets.
      atomics: 'disabled',
      recordTiming: false,
      // Only for when the main thread is too busy to watch.
      resourceLimits: { maxOldGenerationSizeMb: 1_024 + (2 * Math.max(...memoryCaps)) / MiB },
    });
    this.#piscina.on('error', (error) => log.error('An isolated thread failed', error));
    this.#piscina.on('message', ({ module, end }: { module?: number; end?: ChannelEnd }) => {
      if (module === undefined || !end) return;
      new Channel(end, {
        ...handlersOf(outsideCalls(module)),
        fail: (error, what = 'Code outside any call failed') => log.error(what, error),
      });
    });
    this.#memory = new MemoryWatch(Math.min(...memoryCaps), (error) =>
      log.error('The memory of isolated calls cannot be measured', error),
    );
  }

  async run(call: IsolatedCall<Input>, context: CallContext): Promise<unknown> {
    const { caller, signal } = context;
    const releases = [this.#calls.take(caller)];
    try {
      if (sharesServer(caller)) releases.push(await this.#shares.acquire(ownerOf(caller), signal));
      const releaseThread = await this.#threads.acquire('', signal);
      releases.push(releaseThread);
      signal.throwIfAborted();
      let hasAsked = false;
      // A user may never answer, so a call that asks moves to a limit of its own.
      const beforeInputRequest = (): void => {
        if (!hasAsked) releases.push(this.#asking.take(caller));
        hasAsked = true;
        releaseThread();
      };
      return await this.#runOnThread(call, context, handlersOf(context, beforeInputRequest));
    } finally {
      for (const release of releases) release();
    }
  }

  /** Call this once the calls have ended. A thread that waits in native code ends only when that returns. */
  close(): void {
    this.#memory.close();
    void this.#piscina.destroy();
  }

  async #runOnThread(
    { onFields, ...call }: IsolatedCall<Input>,
    context: CallContext,
    members: Record<string, Handler>,
  ): Promise<unknown> {
    const { caller, clientCapabilities, signal } = context;
    const [ours, end] = channelEnds();
    const killer = new AbortController();
    const kill = (reason: unknown): void => {
      const { threads } = this.#piscina;
      killer.abort(reason);
      for (const thread of threads) if (!this.#piscina.threads.includes(thread)) terminateUntilEnded(thread);
    };
    const channel = new Channel(ours, { ...members, fail: kill });
    const id = ++this.#lastId;
    const stopWatching = this.#memory.watch(id, () => kill(overMemory(call.memoryBytes)));
    let grace: NodeJS.Timeout | undefined;
    const onAbort = (): void => {
      channel.call('abort', signal.reason).catch(() => {});
      grace = setTimeout(() => kill(signal.reason), GRACE_MS);
    };
    signal.addEventListener('abort', onAbort);
    // Whenever two calls wait, Piscina starts as many threads as it may. So it may have one for each call.
    this.#piscina.options.maxThreads = ++this.#running;
    try {
      const task = { ...call, id, end, caller, clientCapabilities };
      const outcome = await this.#piscina
        .run(task, { signal: killer.signal, transferList: [end.port as never] })
        .catch((error) => {
          killer.signal.throwIfAborted();
          if (systemCodeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY') throw overMemory(call.memoryBytes);
          throw new ToolError('EXECUTION_FAILED', `The call's thread ended: ${messageOf(error)}`, { cause: error });
        });
      // The outcome comes by another port, and may have overtaken the last notifications.
      channel.receiveNow();
      killer.signal.throwIfAborted();
      if (outcome.fields !== undefined) onFields(outcome.fields);
      if ('error' in outcome) throw channel.errors.decode(outcome.error);
      return decodeResult(outcome.value);
    } finally {
      this.#running--;
      stopWatching();
      signal.removeEventListener('abort', onAbort);
      clearTimeout(grace);
      channel.close(new Error('The call has ended.'));
    }
  }
}
