import type { AuthPolicy } from '../auth/resource-server/auth-policy.ts';
import { providerSettings } from '../sampling/settings.ts';
import { findTraceWith, startTelemetry } from '../telemetry/telemetry.ts';
import { allowedBaggageKeys } from '../telemetry/trace-context.ts';
import type { Access } from './catalog/access.ts';
import type { Catalog, CatalogOptions } from './catalog/catalog.ts';
import type { CallContext } from './catalog/definitions.ts';
import { Dispatcher, type DispatcherOptions } from './dispatch/dispatcher.ts';
import type { Events } from './events/events.ts';
import { currentRun } from './execution/attribution/attribution.ts';
import { Context } from './execution/context.ts';
import { Executor, type ExecutorOptions } from './execution/executor.ts';
import { createSampler } from './input/sampler.ts';
import { ModuleProvider } from './module-provider.ts';

export interface ServerOptions extends DispatcherOptions, ExecutorOptions {
  checkEntry?: CatalogOptions['checkEntry'];
  /** That of its HTTP listener, if it has one. */
  authPolicy?: AuthPolicy | undefined;
  /** Origins that webhooks may reach although they are private. */
  allowWebhook?: readonly string[] | undefined;
}

/** A dispatcher that serves modules. */
export class Server extends Dispatcher<ModuleProvider> {
  readonly executor: Executor;
  readonly jobs: Executor['jobs'];
  readonly callTimeoutMs: number;
  readonly checkEntry: CatalogOptions['checkEntry'];
  readonly authPolicy: AuthPolicy | undefined;
  readonly #allowWebhook: readonly string[];
  #events: Events | undefined;

  constructor(options: ServerOptions) {
    super(options, (dispatcher) => new ModuleProvider(dispatcher, new Executor(dispatcher, options)));
    this.executor = this.provider.executor;
    this.jobs = this.executor.jobs;
    this.callTimeoutMs = this.executor.callTimeoutMs;
    this.checkEntry = options.checkEntry;
    this.authPolicy = options.authPolicy;
    this.#allowWebhook = options.allowWebhook ?? [];
  }

  get catalog(): Catalog {
    return this.provider.catalog;
  }

  /** Whether it can tell who is calling. */
  get hasCallers(): boolean {
    return this.authPolicy?.isEnabled ?? true;
  }

  get access(): Access | undefined {
    return this.provider.access;
  }

  set access(access: Access | undefined) {
    this.provider.access = access;
  }

  set beforeRun(listener: () => void) {
    this.executor.beforeRun = listener;
  }

  /** Call this once the environment is complete, and before modules load: they may ask for a tracer or a meter. */
  readSettings(name: string, variables = process.env): void {
    this.log.readSettings(variables);
    this.baggageKeys = allowedBaggageKeys(variables);
    const model = providerSettings(variables);
    this.executor.sampler = model && createSampler(model, this.log);
    // Looked up only when something passes it on, so that a plain call pays nothing for it.
    findTraceWith(() => currentRun()?.job.trace);
    startTelemetry({ name, warn: this.log.warnLocally });
  }

  /** Loads what only some catalogs need. Call this before the catalog's code starts, which may publish events. */
  async prepareFor(catalog: Catalog): Promise<void> {
    if (catalog.events.size === 0 || this.store.isAbsent) return;
    const { Events } = await import('./events/events.ts');
    this.#events ??= new Events(this, this.#allowWebhook);
    this.executor.events = this.#events;
    this.provider.addHandlers(this.#events.handlers);
  }

  /** For code outside the modules. */
  readonly publish: CallContext['publish'] = (...event) =>
    new Context(this.executor, this.catalog, '').publish(...event);

  /** Serves `catalog` from now on. Resolves when the last call on the old one has ended. */
  use(catalog: Catalog): Promise<void> {
    return this.provider.use(catalog);
  }

  /** Resolves when the work that is running now has ended. */
  async idle(): Promise<void> {
    await this.calls.settled((call) => !call.isOpenEnded);
    await this.provider.settled();
  }

  override async close(): Promise<void> {
    this.executor.deadlines.close();
    if (this.#events) await this.#events.close();
    return super.close();
  }
}
