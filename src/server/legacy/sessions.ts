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
import type { Change, ChangeListener } from '../changes.ts';
import type { Server } from '../server.ts';
import type { SessionStream } from './session-stream.ts';

interface SessionRecord {
  revision: Revision;
  capabilities: ClientCapabilities;
  /** Only this caller may use it. */
  owner: string;
  logLevel: LogLevel;
  uris: readonly string[];
}

const record = s.object({
  revision: s.literal(...revisionsOf('legacy')),
  capabilities: s.anyObject,
  owner: s.string,
  logLevel,
  uris: s.array(s.string),
});

const NO_URIS: readonly string[] = [];

/** What a legacy client said in its handshake and since. A modern request never touches one. */
export class Session implements ClientProfile, SessionRecord {
  readonly id: string;
  readonly revision: Revision;
  readonly capabilities: ClientCapabilities;
  readonly owner: string;
  logLevel: LogLevel;
  uris: readonly string[];
  stream: SessionStream | undefined;
  /** Whether it is shared through the store. On stdio the process is the session. */
  isShared = false;
  /** Whether the store is known to have it, so that its absence there means that it has ended. */
  isStored = false;
  usedAt = Date.now();
  storedAt = 0;

  constructor(
    {
      revision,
      capabilities,
      owner,
      logLevel = 'info',
      uris = NO_URIS,
    }: Pick<SessionRecord, 'revision' | 'capabilities' | 'owner'> & Partial<SessionRecord>,
    id = unguessableId(),
  ) {
    this.id = id;
    this.revision = revision;
    this.capabilities = capabilities;
    this.owner = owner;
    this.logLevel = logLevel;
    this.uris = uris;
  }
}

const recordOf = ({ revision, capabilities, owner, logLevel, uris }: Session): SessionRecord => ({
  revision,
  capabilities,
  owner,
  logLevel,
  uris,
});

export interface SessionLimits {
  most?: number | undefined;
  idleMs?: number | undefined;
}

/** A session in use is written again after this share of its idle time, and so may outlive that time by as much. */
const REFRESH_SHARE = 0.1;

/** The sessions of HTTP clients. The store has them all; each instance keeps a copy of those that it has seen. */
export class Sessions implements ChangeListener {
  readonly #server: Server;
  readonly #table: Table<SessionRecord>;
  readonly #copies = new Map<string, Session>();
  readonly #most: number;
  readonly #idleMs: number;
  #sweeper: NodeJS.Timeout | undefined;

  constructor(server: Server, { most = limits.sessions, idleMs = limits.sessionIdleMs }: SessionLimits = {}) {
    this.#server = server;
    this.#table = new Table(server.store, 'session', record);
    this.#most = most;
    this.#idleMs = idleMs;
    server.changes.add(this);
  }

  /** Says why there is no room, if there is none. While the store is down, the session lives on this instance alone. */
  async admit(session: Session): Promise<Fault | undefined> {
    if (this.#copies.size >= this.#most) this.#sweep();
    if (this.#copies.size >= this.#most) {
      return new Fault(
        'unavailable',
        `The server is at its limit of ${this.#most} sessions. Try again later, or raise --max-sessions.`,
      );
    }
    this.#keep(session);
    await Promise.all([this.#refresh(session), this.#server.changes.join()]).catch((error) =>
      this.#server.log.error('A session is not shared yet', error),
    );
    return undefined;
  }

  /** The copy, which is all that a plain call waits for. */
  known(id: string): Session | undefined {
    this.#server.store.catchUp();
    const session = this.#copies.get(id);
    const now = Date.now();
    if (!session || this.#isIdle(session, now)) return undefined;
    this.#touch(session, now);
    return session;
  }

  /** Makes a session known, if another instance has it. */
  async load(id: string): Promise<void> {
    if (!isUnguessableId(id)) return;
    await this.#server.changes.join();
    // Nothing but a new handshake can mend a damaged session, and an unknown id asks for just that.
    const stored = await this.#table
      .get(id)
      .catch((error) => (error instanceof StoreError && !error.retryable ? undefined : Promise.reject(error)));
    const copy = this.#copies.get(id);
    if (stored && (!copy || this.#isIdle(copy, Date.now())))
      this.#keep(Object.assign(new Session(stored, id), { isStored: true }));
  }

  /** Applies a change to the newest state of the session, wherever that was made. */
  async change(session: Session, change: (current: SessionRecord) => Partial<SessionRecord>): Promise<void> {
    const next = (current = recordOf(session)): SessionRecord => ({ ...current, ...change(current) });
    Object.assign(session, session.isShared ? await this.#table.update(session.id, next, this.#lifetimeMs) : next());
    const { id, logLevel, uris } = session;
    if (session.isShared)
      await this.#server.changes.announce({ kind: 'session', session: id, settings: { logLevel, uris } });
  }

  async end({ id }: Session): Promise<void> {
    await this.#table.put(id, undefined);
    await this.#server.changes.announce({ kind: 'session', session: id });
  }

  close(): void {
    clearInterval(this.#sweeper);
  }

  hear(change?: Change): void {
    if (!change) {
      // The store may have come back empty, so each session is written again at its next use.
      for (const session of this.#copies.values()) Object.assign(session, { storedAt: 0, isStored: false });
      return;
    }
    const session =
      change.kind === 'session' || change.kind === 'cancel' ? this.#copies.get(change.session) : undefined;
    if (!session) return;
    if (change.kind === 'cancel')
      this.#server.cancel((call) => call.session?.id === change.session && call.id === change.requestId);
    else if (change.kind === 'session' && change.settings) Object.assign(session, change.settings);
    else if (change.kind === 'session') this.#forget(session);
  }

  get #lifetimeMs(): number {
    return Math.ceil(this.#idleMs * (1 + REFRESH_SHARE));
  }

  #keep(session: Session): void {
    session.isShared = true;
    this.#copies.set(session.id, session);
    this.#sweeper ??= setInterval(() => this.#sweep(), this.#idleMs * REFRESH_SHARE).unref();
  }

  #touch(session: Session, now: number): void {
    session.usedAt = now;
    if (now - session.storedAt > this.#idleMs * REFRESH_SHARE) this.#refresh(session).catch(() => {});
  }

  async #refresh(session: Session): Promise<void> {
    session.storedAt = Date.now();
    const stored = await this.#table.update(
      session.id,
      (current) => current ?? (session.isStored ? KEEP : recordOf(session)),
      this.#lifetimeMs,
    );
    if (stored)
      Object.assign(session, {
        isStored: true,
        logLevel: stored.logLevel,
        uris: stored.uris.length > 0 ? stored.uris : NO_URIS,
      });
    else this.#forget(session);
  }

  #forget(session: Session): void {
    this.#copies.delete(session.id);
    session.stream?.close();
    this.#server.cancel((call) => call.session?.id === session.id);
  }

  /** A client that holds its stream open is still there. */
  #isIdle(session: Session, now: number): boolean {
    return now - session.usedAt > this.#idleMs && !session.stream;
  }

  #sweep(): void {
    const now = Date.now();
    // So is one that is waiting on a call.
    for (const { session } of this.#server.calls) if (session?.isShared) this.#touch(session, now);
    for (const session of this.#copies.values()) {
      if (session.stream) this.#touch(session, now);
      else if (this.#isIdle(session, now)) this.#copies.delete(session.id);
    }
  }
}
