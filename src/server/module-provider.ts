import { settlesWithin } from '../common/eventually.ts';
import type { Fault } from '../protocol/faults.ts';
import type { Notification, Response } from '../protocol/jsonrpc.ts';
import type { Implementation, ServerCapabilities } from '../protocol/shapes/base.ts';
import type { Caller } from './caller.ts';
import type { Access } from './catalog/access.ts';
import { Catalog } from './catalog/catalog.ts';
import { findResource } from './catalog/find-resource.ts';
import { CALL_HANDLERS, correctToolArguments, LIST_HANDLERS } from './catalog/handlers.ts';
import type { Call } from './dispatch/call.ts';
import type { Dispatcher } from './dispatch/dispatcher.ts';
import type { GracePeriod, Handler, Provider, ServerDescription, TaskSource } from './dispatch/provider.ts';
import type { Executor } from './execution/executor.ts';
import { declaredExtensions, EXTENSION_HANDLERS, isServed } from './extensions.ts';
import { MiddlewareRunner } from './middleware/module-middleware.ts';
import type { Session } from './sessions/sessions.ts';

// A module can add any kind at run time, so every kind is declared, if only with an empty list.
const CAPABILITIES: ServerCapabilities = {
  tools: { listChanged: true },
  resources: { subscribe: true, listChanged: true },
  prompts: { listChanged: true },
  completions: {},
  logging: {},
};

/** With no store there are no subscriptions and no tasks, and only a modern request can carry a log level. */
const withoutStore = (isLegacy: boolean, extensions: ServerCapabilities['extensions']): ServerCapabilities => ({
  tools: {},
  resources: {},
  prompts: {},
  completions: {},
  logging: isLegacy ? undefined : {},
  extensions,
});

/** Serves a catalog of definitions, and runs their code in an executor. */
export class ModuleProvider implements Provider {
  readonly executor: Executor;
  readonly tasks: TaskSource;
  catalog = new Catalog({ info: { name: 'mcprig', version: '0.0.0' } });
  /** Only on a server that checks tokens. Without it, every caller may use everything. */
  access: Access | undefined;
  readonly #dispatcher: Dispatcher;
  readonly #middleware: MiddlewareRunner;
  readonly #handlers = new Map<string, Handler>();

  constructor(dispatcher: Dispatcher, executor: Executor) {
    const { tasks } = executor;
    this.#dispatcher = dispatcher;
    this.executor = executor;
    this.#middleware = new MiddlewareRunner(executor);
    this.tasks = {
      visibleTo: (caller, id) => tasks.visibleTo(caller, id, this.access),
      find: (owner, id) => tasks.records.find(owner, id),
      watch: (owner, id, signal) => tasks.records.watch(owner, id, signal),
    };
    for (const [method, handler] of Object.entries({ ...LIST_HANDLERS, ...EXTENSION_HANDLERS }))
      this.#handlers.set(method, (params, call) => handler(params, call, this));
    for (const [method, handler] of Object.entries(CALL_HANDLERS))
      this.#handlers.set(method, (params, call) => {
        const { catalog, access } = this;
        // A server that does not offer tasks must ignore a request for one.
        if (dispatcher.store.isAbsent) delete call.params.task;
        if (method === 'tools/call') correctToolArguments(params, call, catalog);
        if (catalog.middleware.length === 0) return handler(params, call, this);
        return this.#middleware.run(call, catalog, () => handler(params, call, { catalog, access, executor }));
      });
  }

  /** For an extension that is loaded on demand. */
  addHandlers(handlers: Record<string, Handler>): void {
    for (const [method, handler] of Object.entries(handlers)) this.#handlers.set(method, handler);
  }

  get info(): Implementation {
    return this.catalog.info;
  }

  describe({ caller, session }: Parameters<Provider['describe']>[0]): ServerDescription {
    const { access, catalog } = this;
    const tasks = { list: caller.anonymous ? undefined : {}, cancel: {}, requests: { tools: { call: {} } } };
    const hasStore = !this.#dispatcher.store.isAbsent;
    const extensions = declaredExtensions(catalog, hasStore);
    return {
      capabilities: hasStore ? { ...CAPABILITIES, tasks, extensions } : withoutStore(session !== undefined, extensions),
      instructions: access ? access.instructions(caller, catalog) : catalog.instructions,
      cacheScope: access ? 'private' : 'public',
    };
  }

  handlerFor(method: string): Handler | undefined {
    return isServed(method, this.catalog) ? this.#handlers.get(method) : undefined;
  }

  has(list: 'tools' | 'prompts', name: string): boolean {
    return this.catalog[list].has(name);
  }

  receive(message: Notification | Response, session: Session, caller: Caller): Promise<void> | undefined {
    return message.kind === 'notification' ? undefined : this.executor.legacyInput.receive(message, session, caller);
  }

  /** Subscribing to a resource takes the same rights as reading it. */
  subscriptionRefusal(call: Call, uris: readonly string[]): Fault | undefined {
    return this.access?.refusal(
      call,
      uris.flatMap((uri) => findResource(this.catalog, uri)?.[0] ?? []),
    );
  }

  mayRead(caller: Caller, uri: string): boolean {
    return this.access?.allows(caller, findResource(this.catalog, uri)?.[0].access ?? {}) ?? true;
  }

  /** Serves `catalog` from now on. Resolves when the last call on the old one has ended. */
  use(catalog: Catalog): Promise<void> {
    const { changes, streams, store } = this.#dispatcher;
    const old = this.catalog;
    catalog.isFixed = store.isAbsent;
    old.onChange = undefined;
    catalog.onChange = (list) => void changes.publish({ kind: 'list', list });
    this.catalog = catalog;
    for (const list of catalog.differencesFrom(old)) changes.publishLocally({ kind: 'list', list });
    // Only reading a resource could show whether the new code changed it.
    for (const uri of streams.subscribedUris) changes.publishLocally({ kind: 'resource', uri });
    return this.settled(old);
  }

  /** Resolves when the calls that are running now have ended, with the jobs that their middleware has yet to start. */
  async settled(catalog = this.catalog): Promise<void> {
    const { jobs } = this.executor;
    const running = jobs.settled();
    if (catalog.middleware.length === 0) return running;
    await Promise.all([running, this.#middleware.settled(catalog)]);
    await jobs.settled((job) => job.catalog === catalog);
    await this.#middleware.settled(catalog);
  }

  drain({ callMs, taskMs }: GracePeriod): Promise<unknown> {
    const { jobs, tasks } = this.executor;
    // No answer could reach these any more.
    for (const job of jobs) if (job.state === 'waitingForInput') job.stop('interrupted');
    // A suspended call can be answering a request that another instance received.
    const calls = jobs.settled((job) => !job.task);
    return Promise.all([
      callMs === undefined ? calls : settlesWithin(callMs, calls),
      settlesWithin(taskMs, tasks.running.settled()),
    ]);
  }

  async interrupt(): Promise<void> {
    const { jobs, tasks } = this.executor;
    for (const job of jobs) job.stop('interrupted');
    await jobs.settled();
    await tasks.running.settled();
  }
}
