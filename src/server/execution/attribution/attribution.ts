// Which call the executing code works for.
//
// AsyncLocalStorage is right across `await` and direct calls. In a callback from a connection, timer or queue it names the
// call that opened that resource, which may be another caller's. So it is trusted only in the first case, and callbacks.ts
// decides the second.

import { AsyncLocalStorage, executionAsyncId, executionAsyncResource } from 'node:async_hooks';
import { otherRuntime } from '../../../common/runtime.ts';
import type { TraceContext } from '../../../telemetry/trace-context.ts';
import type { Caller } from '../../caller.ts';
import type { CallContext } from '../../catalog/definitions.ts';
import type { Period } from './periods.ts';

/** The part of a `Run` that code outside it needs. */
export interface AttributedRun {
  readonly ended: boolean;
  readonly job: {
    readonly entry: { readonly label: string };
    readonly origin: { readonly caller: Caller };
    readonly trace: TraceContext | undefined;
  };
  abort(error: unknown): void;
  contextFor(attribution: Attribution): CallContext;
}

export interface Attribution {
  readonly run: AttributedRun;
  /**
   * - `call`: the code works for `run`.
   * - `setup`: so does this, but it initialises something lazily, so later calls may use the functions that it creates.
   * - `shared`: the code may work for any call, and `run` is only the likeliest.
   */
  readonly scope: 'call' | 'setup' | 'shared';
  readonly period: Period;
  /** The handler that this code runs inside, or was started by. */
  readonly handler?: object;
}

const storage = new AsyncLocalStorage<Attribution>();

/** Set while `runAs` is on the stack. */
let entered: Attribution | undefined;
/** By the time that Node reports an uncaught error, the context in which it was thrown has been left. */
let lastThrown: { error: unknown; attribution: Attribution } | undefined;

export function runAs<Args extends unknown[], Result>(
  attribution: Attribution,
  code: (...args: Args) => Result,
  ...args: Args
): Result {
  const outer = entered;
  entered = attribution;
  try {
    return storage.run(attribution, code, ...args);
  } catch (error) {
    if (!lastThrown) queueMicrotask(forgetThrown);
    if (!lastThrown || lastThrown.error !== error) lastThrown = { error, attribution };
    throw error;
  } finally {
    entered = outer;
  }
}

function forgetThrown(): void {
  lastThrown = undefined;
}

export const asShared = (attribution: Attribution): Attribution =>
  attribution.scope === 'shared' ? attribution : { ...attribution, scope: 'shared' };

/** What AsyncLocalStorage says, trusted or not. */
export const inherited = (): Attribution | undefined => storage.getStore();

/** Whether control came here by direct calls and `await`, and not by an event. Newer Node gives promises no async id. */
const isDirect = (attribution: Attribution): boolean =>
  attribution === entered || executionAsyncId() === 0 || executionAsyncResource() instanceof Promise;

/** Bun and Deno give no async ids, so there an event looks like an `await`. */
const HAS_ASYNC_IDS = !otherRuntime;

/** The same for a callback, which an event may well invoke. Where that cannot be known, it is assumed. */
export const isInvokedDirectly = (attribution: Attribution): boolean =>
  HAS_ASYNC_IDS ? isDirect(attribution) : attribution === entered;

export function currentAttribution(): Attribution | undefined {
  const attribution = storage.getStore();
  return attribution && (isDirect(attribution) ? attribution : asShared(attribution));
}

/** The run, unless the code may be working for another client. */
export const certainRun = (attribution: Attribution | undefined): AttributedRun | undefined =>
  attribution?.scope !== 'shared' || attribution.period.isExclusive ? attribution?.run : undefined;

export const currentRun = (): AttributedRun | undefined => certainRun(currentAttribution());

/** For the handler of an uncaught error. */
export const runThatThrew = (error: unknown): AttributedRun | undefined =>
  lastThrown && lastThrown.error === error ? certainRun(lastThrown.attribution) : currentRun();
