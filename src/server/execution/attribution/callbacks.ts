// What compiled modules call, so that a function created during one call is never taken for another caller's.
import { type Attribution, asShared, currentAttribution, inherited, isInvokedDirectly, runAs } from './attribution.ts';

/** What the source does with a function that it creates. */
export type FunctionRole =
  /** It is stored for later calls to use: `this.format ??= () => …`. */
  | 'reusable'
  /** It is given to a library once, for all later calls: `this.api ??= new Client({ token: () => … })`. */
  | 'handler'
  /** It settles the promises of calls that wait in a field: `socket.on('data', (reply) => this.pending.get(reply.id)(…))`. */
  | 'dispatcher'
  /** It settles a promise that is created around it: `new Promise((done) => db.query(sql, (row) => done(row)))`. */
  | 'continuation'
  /** It is registered for any number of events: `socket.on('data', () => …)`. */
  | 'listener'
  /** It is passed to another function: `queue.add(() => …)`. */
  | 'callback'
  | 'unknown';

type AnyFunction = (...args: unknown[]) => unknown;

const TRACKER = Symbol('tracker');

/** Runs one function for the call that created it or for the call that invokes it, whichever it works for. */
class Tracker implements ProxyHandler<AnyFunction> {
  role: FunctionRole;
  readonly #creator: Attribution | undefined;
  #hasRun = false;
  /** A memoised function is nearly always used by the call that created it, and a pending callback never is. */
  #wasUsedByCreator = false;
  /** Set from the end of an async handler's invocation until the event loop turns. */
  #justEndedFor: Attribution['run'] | undefined;

  constructor(role: FunctionRole, creator: Attribution | undefined) {
    this.role = role;
    this.#creator = creator;
  }

  apply(code: AnyFunction, self: unknown, args: unknown[]): unknown {
    const context = inherited();
    const invoker = context && context.scope !== 'shared' && isInvokedDirectly(context) ? context : undefined;
    const attribution = this.#attribute(invoker, context);
    this.#hasRun = true;
    if (invoker && attribution === invoker && this.#isHandler) return this.#applyHandler(invoker, code, self, args);
    if (!attribution || attribution === invoker) return Reflect.apply(code, self, args);
    return runAs(attribution, Reflect.apply, code, self, args);
  }

  get #isHandler(): boolean {
    return this.role === 'handler' || (this.role === 'callback' && this.#creator?.scope !== 'call');
  }

  /** A queue starts its next job as the last one ends, and so in the context of that job's call, whose job it may not be. */
  #applyHandler(invoker: Attribution, code: AnyFunction, self: unknown, args: unknown[]): unknown {
    const followsItself = invoker.handler === this || this.#justEndedFor === invoker.run;
    const attribution = followsItself ? asShared(invoker) : { ...invoker, handler: this };
    const result: unknown = runAs(attribution, Reflect.apply, code, self, args);
    if (!(result instanceof Promise) || result.constructor !== Promise) return result;
    return result.finally(() => {
      this.#justEndedFor = invoker.run;
      setImmediate(() => {
        if (this.#justEndedFor === invoker.run) this.#justEndedFor = undefined;
      });
    });
  }

  /** A proxy has no source text, and libraries such as Playwright read a function's. */
  get(code: AnyFunction, key: PropertyKey): unknown {
    if (key === TRACKER) return this;
    const value: unknown = Reflect.get(code, key);
    return value === Function.prototype.toString ? Function.prototype.toString.bind(code) : value;
  }

  /** `invoker` is absent when an event or shared code invokes the function. `context` then only says who started that. */
  #attribute(invoker: Attribution | undefined, context: Attribution | undefined): Attribution | undefined {
    const creator = this.#creator;
    if (this.role === 'dispatcher') return context && asShared(context);
    if (!creator || this.role === 'reusable' || this.role === 'handler')
      return invoker ?? (context && asShared(context));
    if (invoker?.run === creator.run) {
      this.#wasUsedByCreator = true;
      return invoker;
    }
    if (this.#worksForCreator(creator, invoker, context)) return creator;
    const isMemoised = this.role === 'unknown' || (this.role === 'callback' && creator.scope !== 'call');
    if (invoker && isMemoised && this.#wasUsedByCreator) return invoker;
    const likeliest = context && (creator.run.ended || (invoker && !invoker.run.ended)) ? context : creator;
    const period = creator.period.isExclusive ? likeliest.period : creator.period;
    return { run: likeliest.run, scope: 'shared', period };
  }

  #worksForCreator(creator: Attribution, invoker: Attribution | undefined, context: Attribution | undefined): boolean {
    // What goes on firing after its call has ended may be serving later calls.
    if (creator.run.ended && (this.#hasRun || this.role === 'listener')) return false;
    if (this.role === 'continuation') return true;
    if (creator.scope !== 'call') return false;
    const isOwnContext = context?.run === creator.run;
    if (this.role === 'unknown') return !invoker && (isOwnContext || !this.#hasRun);
    return this.role === 'listener' || !this.#wasUsedByCreator || (isOwnContext && !invoker);
  }
}

/** `value` is a function, except where the source calls some other method named `bind`. */
export function track(value: unknown, role: FunctionRole): unknown {
  if (typeof value !== 'function') return value;
  return new Proxy(value as AnyFunction, new Tracker(role, currentAttribution()));
}

/** Runs code that lazily initialises something which outlives the call. */
export function initialise<Result>(code: () => Result, scope: 'setup' | 'shared'): Result {
  const attribution = currentAttribution();
  return attribution && attribution.scope !== 'shared' ? runAs({ ...attribution, scope }, code) : code();
}

/** For a function that the server itself will invoke for any caller, such as a tool that a call adds. */
export function markReusable(value: unknown): void {
  const tracker: unknown = typeof value === 'function' && Reflect.get(value, TRACKER);
  if (tracker instanceof Tracker) tracker.role = 'reusable';
}
