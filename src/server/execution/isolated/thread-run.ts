// A call as its thread sees it. A thread serves many callers in turn, and one's timer may fire during another's call.
// So `this` is attributed here just as on the main thread.
import { parentPort } from 'node:worker_threads';
import { ANONYMOUS, type Caller, frozenCopy } from '../../caller.ts';
import type { CallContext } from '../../catalog/definitions.ts';
import { type AttributedRun, type Attribution, certainRun, runAs } from '../attribution/attribution.ts';
import { Periods } from '../attribution/periods.ts';
import { ambiguousCaller } from '../context.ts';
import { resultOf } from '../generators.ts';
import { Channel, channelEnds } from './channel.ts';
import { membersOver, type Sender } from './members.ts';
import { measureAgainst } from './memory-cap.ts';
import { encodeResult, type ThreadOutcome, type ThreadTask } from './protocol.ts';

const periods = new Periods();

/** Opens the channel of a module's code that runs outside any call. */
export function openOutsideCalls(module: number): Channel {
  const [ours, end] = channelEnds();
  parentPort?.postMessage({ module, end }, [end.port]);
  return new Channel(ours, {});
}

/** The main thread's own `onInitialize` has already made these changes. */
const UNCHANGED_CATALOG: CallContext['catalog'] = {
  addTool() {},
  addResource() {},
  addPrompt() {},
  removeTool: () => false,
  removeResource: () => false,
  removePrompt: () => false,
};

export const contextOutsideCalls = (channel: Channel): CallContext => ({
  ...membersOver(channel),
  caller: ANONYMOUS,
  clientCapabilities: {},
  signal: new AbortController().signal,
  catalog: UNCHANGED_CATALOG,
});

function refuse(context: CallContext, name: keyof CallContext, error: () => Error): void {
  Object.defineProperty(context, name, {
    get() {
      throw error();
    },
  });
}

export class ThreadRun implements AttributedRun {
  readonly job: AttributedRun['job'];
  readonly context: CallContext;
  ended = false;
  readonly #channel: Channel;
  readonly #outside: Channel;
  readonly #controller = new AbortController();
  /** Reads and writes of memory and handles, and events, which the code need not await. */
  readonly #storing = new Set<Promise<unknown>>();
  #attribution: Attribution | undefined;
  #isAborted = false;

  constructor(task: ThreadTask<unknown>, outside: Channel) {
    const caller: Caller = frozenCopy(task.caller);
    this.job = { entry: { label: task.label }, origin: { caller }, trace: undefined };
    this.#channel = new Channel(task.end, { abort: (reason) => this.#requestStop(reason) });
    this.#outside = outside;
    measureAgainst(task.memoryBytes, task.id);
    const sender: Sender = {
      notify: (name, ...args) => (this.ended ? outside : this.#channel).notify(name, ...args),
      call: (name, ...args) => this.#call(name, args),
    };
    const { clientCapabilities } = task;
    this.context = {
      ...membersOver(sender),
      caller,
      clientCapabilities,
      signal: this.signal,
      catalog: UNCHANGED_CATALOG,
    };
    refuse(this.context, 'catalog', () => new Error('An @isolated method cannot use this.catalog.'));
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Code that may be working for another client can only log, publish and notify subscribers. */
  contextFor(attribution: Attribution): CallContext {
    if (certainRun(attribution)) return this.context;
    const context = contextOutsideCalls(this.#outside);
    const { progress, log, emit, notifyResourceUpdated, publish, releaseConnection, ...others } = context;
    for (const name of Object.keys(others) as (keyof CallContext)[]) refuse(context, name, () => ambiguousCaller(name));
    return context;
  }

  /** Fails the call while its code may still be going, and so has the main thread end this thread. */
  abort(error: unknown): void {
    this.#isAborted = true;
    this.#channel.notify('fail', error instanceof Error ? error : new Error(String(error)));
  }

  /** `prepare` runs outside the call, and gives the code that runs inside it. */
  async run(prepare: () => Promise<(run: ThreadRun) => unknown>): Promise<ThreadOutcome> {
    const period = periods.runStarted({ caller: this.job.origin.caller, session: undefined });
    this.#attribution = { run: this, scope: 'call', period };
    try {
      // Code that failed to load cannot be loaded again in this thread.
      const code = await prepare().catch((error) => {
        this.abort(error);
        throw error;
      });
      // The call may have been cancelled while it waited for this thread.
      this.#channel.receiveNow();
      this.signal.throwIfAborted();
      return { value: encodeResult(await runAs(this.#attribution, () => resultOf(code(this), this))) };
    } catch (error) {
      return { error: this.#channel.errors.encode(error) };
    } finally {
      await Promise.allSettled(this.#storing);
      // With an outcome, the pool would give this thread another call before ending it.
      if (this.#isAborted) await new Promise(() => {});
      this.ended = true;
      periods.runEnded();
    }
  }

  async #call(name: string, args: unknown[]): Promise<unknown> {
    if (this.ended && name === 'publish') return this.#outside.call(name, ...args);
    if (this.ended) throw new Error(`this.${name}() came after its @isolated call had ended.`);
    const attribution = this.#attribution as Attribution;
    const inThisCall = (arg: unknown): unknown =>
      typeof arg === 'function' ? (...values: unknown[]) => runAs(attribution, () => arg(...values)) : arg;
    const reply = this.#channel.call(name, ...args.map(inThisCall));
    if (name.includes('.') || name === 'publish') this.#storing.add(reply);
    return reply.finally(() => this.#storing.delete(reply));
  }

  #requestStop(reason: unknown): void {
    runAs(this.#attribution as Attribution, () => this.#controller.abort(reason));
  }
}
