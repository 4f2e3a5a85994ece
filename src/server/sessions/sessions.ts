import { limits } from '../../common/limits.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { Fault } from '../../protocol/faults.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import { type Revision, revisionsOf } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { type ClientCapabilities, logLevel } from '../../protocol/shapes/base.ts';
import { isUnguessableId, unguessableId } from '../../store/ids.ts';
import { StoreError } from '../../store/shared.ts';
import { KEEP, Table } from '../../store/table.ts';
import { type Caller, ownerOf, sharesServer } from '../caller.ts';
import { Refusal } from '../failures.ts';
import { Quota } from '../quota.ts';
import type { SharedState } from '../state/shared-state.ts';
import type { Change, ChangeListener, SessionSettings } from '../subscriptions/changes.ts';
import type { Stream } from '../subscriptions/streams.ts';

interface SessionRecord extends SessionSettings {
  revision: Revision;
  capabilities: ClientCapabilities;
  /** Only this caller may use it. */
  owner: string;
}

/** Replaces an ended session in the store, so that an instance that missed the end does not restore it as lost data. */
const ENDED = 'ended';

const record = s.either(
  s.object({
    revision: s.literal(...revisionsOf('legacy')),
    capabilities: s.anyObject,
    owner: s.string,
    logLevel,
    uris: s.array(s.string),
    scope: s.optional(s.string),
    version: s.integer,
  }),
  s.literal(ENDED),
);

const NO_URIS: readonly string[] = [];

/** A legacy client's handshake and later settings. A modern request never uses one. */
export class Session implements ClientProfile, SessionRecord {
  #id: string | undefined;
  readonly revision: Revision;
  readonly capabilities: ClientCapabilities;
  readonly owner: string;
  logLevel: LogLevel;
  uris: readonly string[];
  scope: string | undefined;
  version: number;
  stream: (Stream & { readonly openedAt: number }) | undefined;
  /** Whether it is shared through the store. On stdio the process is the session. */
  isShared = false;
  /** The caller whose session quota it counts against. */
  opener: Caller | undefined;
  usedAt = Date.now();
  storedAt = 0;

  constructor(init: Pick<SessionRecord, 'revision' | 'capabilities' | 'owner'> & Partial<SessionRecord>, id?: string) {
    this.#id = id;
    this.revision = init.revision;
    this.capabilities = init.capabilities;
    this.owner = init.owner;
    this.logLevel = init.logLevel ?? 'info';
    this.uris = init.uris ?? NO_URIS;
    this.scope = init.scope;
    this.version = init.version ?? 0;
  }

  /** Generated at first use. On stdio it is often never needed. */
  get id(): string {
    this.#id ??= unguessableId();
    return this.#id;
  }

  adopt({ logLevel, uris, scope, version }: SessionSettings): void {
    if (version > this.version) Object.assign(this, { logLevel, uris, scope, version });
  }
}

const recordOf = ({ revision, capabilities, owner, logLevel, uris, scope, version }: Session): SessionRecord => ({
  revision,
  capabilities,
  owner,
  logLevel,
  uris,
  scope,
  version,
});

export interface SessionLimits {
  most?: number | undefined;
  idleMs?: number | undefined;
  /** With this many sessions, a new one ends the least recently used. An open call or stream counts as use. */
  evictAt?: number;
}

interface Services extends SharedState {
  readonly calls: Iterable<{
    readonly id: unknown;
    readonly session: Session | undefined;
    cancel(fault?: Fault): void;
  }>;
}

/** An active session is stored again after this fraction of the idle timeout, and so may outlive it by as much. */
const REFRESH_SHARE = 0.1;

/** Not the error for an unknown session, on which a client would send the call again. */
const SESSION_ENDED = new Fault(
  'internal',
  'The session has ended, so the call was cancelled. It may have run in part.',
);

/** The sessions of HTTP clients. The store has them all; each instance keeps a copy of those that it has seen. */
export class Sessions implements ChangeListener {
  readonly #services: Services;
  readonly #onEnd: (session: Session) => void;
  readonly #table: Table<SessionRecord | typeof ENDED>;
  readonly #copies = new Map<string, Session>();
  readonly #quota: Quota;
  readonly #idleMs: number;
  readonly #evictAt: number;
  #sweptAt = 0;
  #sweeper: NodeJS.Timeout | undefined;

  constructor(
    services: Services,
    onEnd: (session: Session) => void,
    { most = limits.sessions, idleMs = limits.sessionIdleMs, evictAt = Infinity }: SessionLimits = {},
  ) {
    this.#services = services;
    this.#onEnd = onEnd;
    this.#table = new Table(services.store, 'session', record, { mayBeLocal: true, isRestorable: true });
    const mostPerCaller = Math.ceil((most * limits.sessionsPerCaller) / limits.sessions);
    this.#quota = new Quota('sessions', most, mostPerCaller, { isCapped: sharesServer });
    this.#idleMs = idleMs;
    this.#evictAt = evictAt;
    services.changes.add(this);
  }

  /** Returns an error if there is no room. While the store is down, the session exists on this instance only. */
  async admit(session: Session, caller: Caller): Promise<Fault | undefined> {
    const noRoom = this.#refusal(caller);
    if (noRoom) return noRoom;
    if (this.#copies.size >= this.#evictAt) this.#evict();
    this.#keep(session, caller);
    await Promise.all([this.#refresh(session), this.#services.changes.join()]).catch((error) =>
      this.#services.log.error('A session could not be stored, so other instances do not have it yet', error),
    );
    return undefined;
  }

  /** This instance's copy. It is synchronous, so a plain call does not wait for the store. */
  known(id: string): Session | undefined {
    this.#services.store.catchUp();
    const session = this.#copies.get(id);
    const now = Date.now();
    if (!session || this.#isIdle(session, now)) return undefined;
    this.#touch(session, now);
    return session;
  }

  /** Loads one of the caller's sessions from the store, where another instance put it. */
  async load(id: string, caller: Caller): Promise<void> {
    if (!isUnguessableId(id)) return;
    await this.#services.changes.join();
    // A corrupt session counts as unknown, which makes the client send initialize again.
    const stored = await this.#table
      .get(id)
      .catch((error) => (error instanceof StoreError && !error.retryable ? undefined : Promise.reject(error)));
    const copy = this.#copies.get(id);
    if (!stored || stored === ENDED || stored.owner !== ownerOf(caller)) return;
    if (copy && !this.#isIdle(copy, Date.now())) return;
    this.#drop(id);
    const noRoom = this.#refusal(caller);
    if (noRoom) throw new Refusal(noRoom);
    this.#keep(new Session(stored, id), caller);
  }

  /** Applies a change to the newest state of the session, wherever that was made. */
  async change(session: Session, change: (current: SessionRecord) => Partial<SessionSettings>): Promise<void> {
    const next = (current: SessionRecord) => ({ ...current, ...change(current), version: current.version + 1 });
    if (!session.isShared) return session.adopt(next(recordOf(session)));
    await this.#write(session, next);
    const { id, logLevel, uris, scope, version } = session;
    const settings = { logLevel, uris, scope, version };
    await this.#services.changes.publish({ kind: 'session', session: id, settings });
  }

  async end({ id }: Session): Promise<void> {
    await this.#table.put(id, ENDED, this.#lifetimeMs);
    await this.#services.changes.publish({ kind: 'session', session: id });
  }

  close(): void {
    clearInterval(this.#sweeper);
  }

  onChange(change?: Change): void {
    if (!change) {
      void this.#refreshAll();
      return;
    }
    const session = 'session' in change ? this.#copies.get(change.session ?? '') : undefined;
    if (!session) return;
    if (change.kind === 'cancel') this.#cancelCalls(session, (id) => id === change.requestId);
    else if (change.kind === 'stream' && change.instance !== this.#services.cluster.id)
      // Two streams that open together close each other, and the client must be able to resume one.
      session.stream?.close(change.openedAt > session.stream.openedAt);
    else if (change.kind === 'session' && change.settings) session.adopt(change.settings);
    else if (change.kind === 'session') this.#forget(session);
  }

  get #lifetimeMs(): number {
    return Math.ceil(this.#idleMs * (1 + REFRESH_SHARE));
  }

  #refusal(caller: Caller): Fault | undefined {
    // Rate-limited, or one caller at its limit could keep the server sweeping.
    if (this.#quota.refusal(caller) && Date.now() - this.#sweptAt > this.#idleMs / 1_000) this.#sweep();
    const refusal = this.#quota.refusal(caller);
    return refusal ? new Fault('unavailable', `${refusal} Try again later, or raise --max-sessions.`) : undefined;
  }

  #evict(): void {
    const calling = new Set([...this.#services.calls].map(({ session }) => session));
    const activity = (session: Session): number => (calling.has(session) ? 2 : session.stream ? 1 : 0);
    const [evicted] = [...this.#copies.values()].sort((a, b) => activity(a) - activity(b) || a.usedAt - b.usedAt);
    if (!evicted) return;
    const which = ['an idle session', 'a session with an open stream', 'a session with an open call'][
      activity(evicted)
    ];
    this.#services.log.warn(
      `At the limit of ${this.#evictAt} sessions, ${which} was ended. Raise --max-sessions to keep more.`,
    );
    this.#forget(evicted);
    this.end(evicted).catch(() => {});
  }

  #drop(id: string): void {
    const session = this.#copies.get(id);
    if (!session?.opener) return;
    this.#copies.delete(id);
    this.#quota.add(session.opener, -1);
    this.#onEnd(session);
  }

  #keep(session: Session, caller: Caller): void {
    session.isShared = true;
    session.opener = caller;
    this.#quota.add(caller, 1);
    this.#copies.set(session.id, session);
    this.#sweeper ??= setInterval(() => this.#sweep(), this.#idleMs * REFRESH_SHARE).unref();
  }

  #touch(session: Session, now: number): void {
    session.usedAt = now;
    if (now - session.storedAt > this.#idleMs * REFRESH_SHARE) this.#refresh(session).catch(() => {});
  }

  async #refresh(session: Session): Promise<void> {
    session.storedAt = Date.now();
    await this.#write(session, (current) => current).catch((error) => {
      session.storedAt = 0;
      throw error;
    });
  }

  /** After an outage a copy may be stale, and the store may have come back empty. */
  async #refreshAll(): Promise<void> {
    for (const session of this.#copies.values()) session.storedAt = 0;
    for (const session of this.#copies.values())
      if (session.storedAt === 0) await this.#refresh(session).catch(() => {});
  }

  /** Changes the newer of the stored record and the copy, and updates both. */
  async #write(session: Session, change: (current: SessionRecord) => SessionRecord): Promise<void> {
    const stored = await this.#table.update(
      session.id,
      (current) =>
        current === ENDED ? KEEP : change(current && current.version >= session.version ? current : recordOf(session)),
      this.#lifetimeMs,
    );
    if (stored && stored !== ENDED) session.adopt(stored);
    else this.#forget(session);
  }

  #forget(session: Session): void {
    this.#cancelCalls(session, () => true, SESSION_ENDED);
    this.#drop(session.id);
    session.stream?.close();
  }

  #cancelCalls({ id }: Session, matches: (requestId: unknown) => boolean, fault?: Fault): void {
    for (const call of this.#services.calls) if (call.session?.id === id && matches(call.id)) call.cancel(fault);
  }

  /** A session with an open stream is not idle. */
  #isIdle(session: Session, now: number): boolean {
    return now - session.usedAt > this.#idleMs && !session.stream;
  }

  #sweep(): void {
    const now = Date.now();
    this.#sweptAt = now;
    // A session with a running call is not idle either.
    for (const { session } of this.#services.calls) if (session?.isShared) this.#touch(session, now);
    for (const session of this.#copies.values()) {
      if (session.stream) this.#touch(session, now);
      else if (this.#isIdle(session, now)) this.#drop(session.id);
    }
  }
}
