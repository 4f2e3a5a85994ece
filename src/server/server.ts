import { settlesWithin } from '../common/eventually.ts';
import { limits } from '../common/limits.ts';
import { Encoder, failureAsFault } from '../protocol/encoder.ts';
import { type Extension, Registry } from '../protocol/extensions.ts';
import type { Fault } from '../protocol/faults.ts';
import { LISTS, type ListName } from '../protocol/methods.ts';
import { type Era, type Revision, revisionsOf } from '../protocol/revisions.ts';
import type { ServerCapabilities } from '../protocol/shapes/base.ts';
import type { Call } from './call.ts';
import { Catalog } from './catalog.ts';
import { Changes } from './changes.ts';
import { Deadlines } from './deadlines.ts';
import { HANDLERS, type Handler } from './handlers.ts';
import { InFlight } from './in-flight.ts';
import { ServerLog } from './log.ts';
import { type SessionLimits, Sessions } from './sessions.ts';

export interface ServerExtension extends Extension {
  readonly handlers: Readonly<Record<string, Handler>>;
}

export interface ServerOptions {
  /** Both eras are served without one. */
  era?: Era | undefined;
  callTimeoutMs?: number | undefined;
  sessions?: SessionLimits;
  extensions?: readonly ServerExtension[];
  log?: ServerLog;
}

// A module can add any kind at run time, so every kind is declared, if only with an empty list.
const CAPABILITIES: ServerCapabilities = {
  tools: { listChanged: true },
  resources: { subscribe: true, listChanged: true },
  prompts: { listChanged: true },
  completions: {},
  logging: {},
};

/** The state that requests share, whichever transport and era they arrive in. */
export class Server {
  readonly era: Era | undefined;
  readonly revisions: readonly Revision[];
  readonly callTimeoutMs: number;
  readonly registry: Registry;
  readonly handlers: ReadonlyMap<string, Handler>;
  readonly log: ServerLog;
  readonly sessions: Sessions;
  readonly calls = new InFlight<Call>();
  readonly deadlines = new Deadlines();
  readonly changes = new Changes();
  #catalog = new Catalog({ info: { name: 'mcprig', version: '0.0.0' } });
  #encoders: Partial<Record<Revision, Encoder>> = {};
  #closing = false;

  constructor({
    era,
    callTimeoutMs = limits.callMs,
    sessions,
    extensions = [],
    log = new ServerLog(),
  }: ServerOptions = {}) {
    this.era = era;
    this.revisions = revisionsOf(era);
    this.callTimeoutMs = callTimeoutMs;
    this.registry = new Registry(extensions);
    this.handlers = new Map(
      [HANDLERS, ...extensions.map(({ handlers }) => handlers)].flatMap((table) => Object.entries<Handler>(table)),
    );
    this.log = log;
    this.sessions = new Sessions(sessions);
  }

  get catalog(): Catalog {
    return this.#catalog;
  }

  get closing(): boolean {
    return this.#closing;
  }

  /** What `server/discover` and `initialize` both say. */
  get greeting(): { capabilities: ServerCapabilities; instructions: string | undefined } {
    return {
      capabilities: { ...CAPABILITIES, extensions: this.registry.advertised },
      instructions: this.#catalog.instructions,
    };
  }

  /** Serves `catalog` from now on. Resolves when the last call on the old one has ended. */
  use(catalog: Catalog): Promise<void> {
    const old = this.#catalog;
    old.onChange = undefined;
    catalog.onChange = (list) => this.changes.listChanged(list);
    this.#catalog = catalog;
    this.#encoders = {};
    for (const list of this.changes.listening > 0 ? (Object.keys(LISTS) as ListName[]) : []) {
      if (JSON.stringify(old.items(list)) !== JSON.stringify(catalog.items(list))) this.changes.listChanged(list);
    }
    return this.calls.settled((call) => call.method.name !== 'subscriptions/listen');
  }

  encoder(revision: Revision): Encoder {
    this.#encoders[revision] ??= new Encoder(revision, this.#catalog.info);
    return this.#encoders[revision];
  }

  /** For an error of our own. The client gets only the id under which it was logged. */
  internalFault(what: string, error: unknown): Fault {
    const failure = this.log.failure(what, error);
    return failureAsFault('internal', { ...failure, message: `Internal error (ref ${failure.correlationId}).` });
  }

  /** Refuses new requests, ends every stream, and gives running calls `graceMs` before they fail as interrupted. */
  async close(graceMs?: number): Promise<void> {
    this.#closing = true;
    this.changes.close();
    if (graceMs !== undefined && !(await settlesWithin(graceMs, this.calls.settled()))) {
      for (const call of this.calls) call.onStop?.('interrupted');
    }
    await this.calls.settled();
    this.deadlines.close();
  }
}
