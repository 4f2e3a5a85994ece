import { settlesWithin } from '../../common/eventually.ts';
import { Encoder } from '../../protocol/encoder.ts';
import type { Fault, FaultKind } from '../../protocol/faults.ts';
import { type Era, type Revision, revisionsOf } from '../../protocol/revisions.ts';
import type { Implementation } from '../../protocol/shapes/base.ts';
import { Cluster } from '../../store/cluster.ts';
import { SharedStore, type StoreLocation } from '../../store/shared.ts';
import { IN_MEMORY } from '../../store/store.ts';
import { flushTelemetry } from '../../telemetry/telemetry.ts';
import { faultFor } from '../failures.ts';
import { InFlight, type InFlightEntry } from '../in-flight.ts';
import { ServerLog } from '../log.ts';
import { RequestMemory } from '../request-memory.ts';
import { EventStore } from '../sessions/event-store.ts';
import { type SessionLimits, Sessions } from '../sessions/sessions.ts';
import { Changes } from '../subscriptions/changes.ts';
import { Streams } from '../subscriptions/streams.ts';
import type { Call } from './call.ts';
import type { GracePeriod, Provider } from './provider.ts';

export interface DispatcherOptions {
  /** Where instances share sessions and changes. The default is this process's memory. */
  store?: StoreLocation;
  /** Both eras are served without one. */
  era?: Era | undefined;
  sessions?: SessionLimits;
  log?: ServerLog;
}

const LAST_WRITES_MS = 3_000;

/** The protocol state that requests share, whatever their transport, era and provider. The store is opened at first use. */
export class Dispatcher<P extends Provider = Provider> {
  readonly era: Era | undefined;
  readonly revisions: readonly Revision[];
  readonly log: ServerLog;
  readonly calls = new InFlight<Call>();
  /** The `initialize` requests under way, which are not calls. */
  readonly handshakes = new InFlight<InFlightEntry>();
  readonly requestMemory = new RequestMemory();
  readonly store: SharedStore;
  readonly cluster: Cluster;
  readonly changes: Changes;
  readonly streams: Streams;
  readonly sessions: Sessions;
  readonly eventStore: EventStore;
  readonly provider: P;
  /** The keys of a caller's trace baggage that are passed on. */
  baggageKeys: ReadonlySet<string> = new Set();
  /** Set while messages have to wait, because a reload has stopped the old code and not yet started the new. */
  paused: Promise<void> | undefined;
  #resume: (() => void) | undefined;
  #encoders: Partial<Record<Revision, Encoder>> = {};
  #encodedInfo: Implementation | undefined;
  #closing = false;

  constructor(options: DispatcherOptions, createProvider: (dispatcher: Dispatcher) => P) {
    this.era = options.era;
    this.revisions = revisionsOf(options.era);
    this.log = options.log ?? new ServerLog();
    this.store = new SharedStore(options.store ?? { address: IN_MEMORY, name: 'mcprig' }, this.log.warn);
    this.cluster = new Cluster(this.store);
    this.changes = new Changes(this.store);
    this.streams = new Streams(this.changes);
    this.sessions = new Sessions(this, (session) => this.provider.sessionEnded?.(session), options.sessions);
    this.eventStore = new EventStore(this);
    this.provider = createProvider(this);
  }

  /** New requests are refused. */
  get closing(): boolean {
    return this.#closing;
  }

  pause(): void {
    this.paused ??= new Promise((resolve) => {
      this.#resume = resolve;
    });
  }

  resume(): void {
    this.paused = undefined;
    this.#resume?.();
  }

  encoder(revision: Revision): Encoder {
    const { info } = this.provider;
    if (info !== this.#encodedInfo) {
      this.#encoders = {};
      this.#encodedInfo = info;
    }
    this.#encoders[revision] ??= new Encoder(revision, info);
    return this.#encoders[revision];
  }

  cancel(matches: (call: Call) => boolean): void {
    for (const call of this.calls) if (matches(call)) call.cancel();
  }

  faultFor(what: string, error: unknown, reason?: FaultKind): Fault {
    return faultFor(this.log, what, error, reason);
  }

  /** Refuses new requests and ends every stream. Work that outlasts the grace period fails as interrupted. */
  async drain(grace: GracePeriod): Promise<void> {
    // Requests that a reload has queued arrived before the shutdown.
    if (grace.callMs === undefined) while (this.paused) await this.paused;
    else if (this.paused) await settlesWithin(LAST_WRITES_MS, this.paused);
    this.#closing = true;
    this.streams.close();
    const background = this.provider.drain?.(grace);
    for (const call of this.calls) if (call.isOpenEnded) call.onStop?.('interrupted');
    const calls = Promise.all([this.calls.settled(), this.handshakes.settled()]);
    await Promise.all([grace.callMs === undefined ? calls : settlesWithin(grace.callMs, calls), background]);

    const interrupted = this.provider.interrupt?.();
    for (const call of this.calls) call.onStop?.('interrupted');
    await settlesWithin(LAST_WRITES_MS, Promise.all([this.calls.settled(), interrupted]));
  }

  /** Call this last: a module's shutdown hook may still use the store. */
  async close(): Promise<void> {
    this.sessions.close();
    await settlesWithin(LAST_WRITES_MS, this.cluster.liveness.leave());
    await Promise.all([this.store.close(), flushTelemetry(this.log.warn)]);
  }
}
