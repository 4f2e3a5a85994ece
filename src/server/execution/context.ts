import { exchangeTokenOf } from '../../auth/resource-server/delegation.ts';
import type { Eventually } from '../../common/eventually.ts';
import { isObject } from '../../common/json.ts';
import { LOG_LEVELS, type LogLevel } from '../../protocol/log-levels.ts';
import type { ClientCapabilities } from '../../protocol/shapes/base.ts';
import { needsStore } from '../../store/shared.ts';
import type { Table } from '../../store/table.ts';
import { ANONYMOUS, type Caller, isSameCaller } from '../caller.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { CallContext, CatalogEditor } from '../catalog/definitions.ts';
import { confirm, elicit, type InputApi, sample } from '../input/api.ts';
import type { ServerLog } from '../log.ts';
import { type HandleRecord, Handles } from '../state/handles.ts';
import { Memory } from '../state/memory.ts';
import type { Changes } from '../subscriptions/changes.ts';
import { type Attribution, certainRun, currentAttribution, currentRun } from './attribution/attribution.ts';
import type { Periods } from './attribution/periods.ts';
import type { Job } from './job.ts';

export interface Publisher {
  publish(catalog: Catalog, ...event: Parameters<CallContext['publish']>): Promise<void>;
}

export interface ContextServices {
  readonly log: ServerLog;
  readonly changes: Pick<Changes, 'publish'>;
  readonly store: { readonly isAbsent: boolean };
  readonly periods: Periods;
  readonly events: Publisher | undefined;
  readonly memories: Table<unknown>;
  readonly handles: Table<HandleRecord>;
  readonly locks: { hold<T>(run: Run, name: string, work: () => Eventually<T>): Promise<T> };
  readonly tasks: { start(job: Job): Promise<void> };
}

interface Run {
  readonly job: Job;
  readonly ended: boolean;
  readonly isStopRequested: boolean;
  readonly signal: AbortSignal;
  readonly whileWaiting: (<T>(answer: Promise<T>) => Promise<T>) | undefined;
}

const asLevel = (value: unknown): LogLevel | undefined =>
  value === 'warn' ? 'warning' : LOG_LEVELS.find((level) => level === value);
const asText = (value: unknown): string | undefined => (value === undefined ? undefined : String(value));

export const ambiguousCaller = (what: string): Error =>
  new Error(
    `This code is shared by calls from different callers, so ${what} is not known here. ` +
      'Take what it needs in the tool itself and pass that in, as in "const { caller, memory } = this", ' +
      'or write the callback inside the tool.',
  );

// Every function comes from a getter, so that it survives destructuring yet costs a call nothing until used.
export class Context implements CallContext {
  readonly #services: ContextServices;
  readonly #catalog: Catalog;
  readonly #module: string;
  /** Both are absent outside a call, as in a lifecycle hook. */
  readonly #likeliestRun: Run | undefined;
  readonly #attribution: Attribution | undefined;

  /** `module` is the name under which `memory` is kept. */
  constructor(services: ContextServices, catalog: Catalog, module: string, run?: Run, attribution?: Attribution) {
    this.#services = services;
    this.#catalog = catalog;
    this.#module = module;
    this.#likeliestRun = run;
    this.#attribution = attribution;
  }

  get caller(): Caller {
    const run = this.#services.periods.hasOneCaller ? this.#likeliestRun : this.#knownRun('the caller');
    return run?.job.origin.caller ?? ANONYMOUS;
  }

  get exchangeToken(): CallContext['exchangeToken'] {
    return async (request) => {
      const token = await exchangeTokenOf(this.#running('exchangeToken()').job.origin.caller, request);
      // A test's stand-in may return anything.
      this.#services.log.secrets.addToken(String(token));
      return token;
    };
  }

  get clientCapabilities(): ClientCapabilities {
    return this.#knownRun('clientCapabilities')?.job.sink.client.capabilities ?? {};
  }

  get signal(): AbortSignal {
    return this.#knownRun('signal')?.signal ?? new AbortController().signal;
  }

  get catalog(): CatalogEditor {
    return this.#catalog.editorFor(this.#module);
  }

  get memory(): Memory {
    const scope = this.#catalog.modules.get(this.#module)?.memoryScope;
    return new Memory(this.#services.memories, this.#module, () => this.#ownerOfState(), scope);
  }

  get handles(): Handles {
    return new Handles(this.#services.handles, () => this.#ownerOfState());
  }

  get progress(): CallContext['progress'] {
    return (value: number, second?: number | string, third?: string) => {
      if (!Number.isFinite(value) || this.#run?.ended !== false) return;
      const total = typeof second === 'number' && Number.isFinite(second) ? second : undefined;
      this.#run.job.sink.progress(value, total, asText(typeof second === 'string' ? second : third));
    };
  }

  get log(): CallContext['log'] {
    return (first: unknown, second?: unknown) => {
      const leadingLevel = second === undefined ? undefined : asLevel(first);
      if (leadingLevel) return this.#log(leadingLevel, second);
      const isOptions = isObject(second) && ('level' in second || 'data' in second);
      const { level, data } = isOptions ? second : { level: undefined, data: second };
      return this.#log(asLevel(level) ?? 'info', data === undefined ? first : { message: first, data });
    };
  }

  get emit(): CallContext['emit'] {
    return (emission) => {
      if (emission.emit === 'progress')
        return this.progress(emission.value, emission.total ?? Number.NaN, emission.message);
      // Photon's display-only kinds, such as `toast` and `stream`, become logs too, so that nothing is lost.
      const { message, level, data } = emission;
      return message === undefined ? this.log(emission) : this.log(message, { level, data });
    };
  }

  get notifyResourceUpdated(): CallContext['notifyResourceUpdated'] {
    return (uri) => {
      if (this.#services.store.isAbsent) throw needsStore('notifyResourceUpdated()');
      return this.#services.changes.publish({ kind: 'resource', uri: String(uri) });
    };
  }

  get publish(): CallContext['publish'] {
    return (name, payload, options) =>
      this.#services.events?.publish(this.#catalog, name, payload, options) ??
      Promise.reject(
        new TypeError('There are no event types yet. Declare one with @event, and publish from onInitialize on.'),
      );
  }

  get ask(): InputApi['ask'] {
    return async (request, options) => {
      const run = this.#running('An input request');
      const answer = run.job.inputRequests.ask(request, run, options);
      return run.whileWaiting?.(answer) ?? answer;
    };
  }

  get confirm(): InputApi['confirm'] {
    return (message, options) => confirm(this.ask, message, options);
  }

  get elicit(): InputApi['elicit'] {
    return ((request: Parameters<typeof elicit>[1]) => elicit(this.ask, request)) as InputApi['elicit'];
  }

  get sample(): InputApi['sample'] {
    return (request) => sample(this.ask, request);
  }

  get roots(): InputApi['roots'] {
    return async (options) => (await this.ask({ method: 'roots/list' }, options)).roots;
  }

  get withLock(): CallContext['withLock'] {
    return async (name, work) => this.#services.locks.hold(this.#running('withLock()'), name, work);
  }

  get becomeTask(): CallContext['becomeTask'] {
    return async () => this.#services.tasks.start(this.#running('becomeTask()').job);
  }

  get releaseConnection(): CallContext['releaseConnection'] {
    return () => {
      if (this.#run?.job.origin.ended === false) this.#run.job.origin.exchange.releaseConnection?.();
    };
  }

  /** Also absent where the code may be running for another client. Progress and logs to the client are then dropped. */
  get #run(): Run | undefined {
    return certainRun(this.#attribution) && this.#likeliestRun;
  }

  #knownRun(what: string): Run | undefined {
    const run = this.#run;
    if (!run && this.#attribution) throw ambiguousCaller(what);
    return run;
  }

  /** `memory` and `handles` can be saved in a field, and so be used during another caller's call. */
  #ownerOfState(): Caller {
    const { caller } = this;
    const user = this.#attribution?.run.ended ? currentRun() : undefined;
    if (user?.ended === false && !isSameCaller(user.job.origin.caller, caller)) throw ambiguousCaller('the caller');
    return caller;
  }

  #running(what: string): Run {
    const run = this.#knownRun('the client');
    if (!run) throw new Error(`${what} needs a call, and this code runs outside any.`);
    if (run.ended || run.isStopRequested)
      throw run.signal.reason ?? new Error(`${what} came after its call had ended.`);
    return run;
  }

  #log(level: LogLevel, data: unknown): void {
    const { log } = this.#services;
    const safe = log.secrets.json(data);
    log.relay(this.#run?.job.entry.label ?? this.#module, level, safe);
    if (this.#run?.ended === false) this.#run.job.sink.log(level, safe);
  }
}

/** What `this` gives the code that is executing, if any call is known to have led to it. */
export function currentContext(): CallContext | undefined {
  const attribution = currentAttribution();
  return attribution?.run.contextFor(attribution);
}
