import { limits } from '../common/limits.ts';
import type { ClientProfile } from '../protocol/eras/adapter.ts';
import { Fault } from '../protocol/faults.ts';
import type { LogLevel } from '../protocol/log-levels.ts';
import type { Revision } from '../protocol/revisions.ts';
import type { ClientCapabilities } from '../protocol/shapes/base.ts';
import type { ChangeListener } from './changes.ts';

/** What a legacy client said in its handshake and since. A modern request never touches one. */
export class Session implements ClientProfile {
  readonly revision: Revision;
  readonly capabilities: ClientCapabilities;
  /** Empty on stdio, where the process is the session. */
  id = '';
  logLevel: LogLevel = 'info';
  uris: readonly string[] = [];
  stream: ChangeListener | undefined;
  lastUsed = Date.now();

  constructor(revision: Revision, capabilities: ClientCapabilities) {
    this.revision = revision;
    this.capabilities = capabilities;
  }
}

export interface SessionLimits {
  most?: number | undefined;
  idleMs?: number | undefined;
}

const SWEEP_EVERY_MS = 1_000;

/** The sessions of HTTP clients, by id. */
export class Sessions {
  readonly #byId = new Map<string, Session>();
  readonly #most: number;
  readonly #idleMs: number;
  #lastSweep = 0;

  constructor({ most = limits.sessions, idleMs = limits.sessionIdleMs }: SessionLimits = {}) {
    this.#most = most;
    this.#idleMs = idleMs;
  }

  /** Gives the session its id, or says why there is no room. */
  admit(session: Session): Fault | undefined {
    this.#sweep();
    if (this.#byId.size >= this.#most) {
      return new Fault(
        'unavailable',
        `The server is at its limit of ${this.#most} sessions. Try again later, or raise --max-sessions.`,
      );
    }
    session.id = crypto.randomUUID();
    this.#byId.set(session.id, session);
    return undefined;
  }

  find(id: string): Session | undefined {
    const session = this.#byId.get(id);
    const now = Date.now();
    if (!session || this.#expired(session, now)) return undefined;
    session.lastUsed = now;
    return session;
  }

  end(session: Session): void {
    this.#byId.delete(session.id);
    session.stream?.close();
  }

  /** A client that holds its stream open is still there. */
  #expired(session: Session, now: number): boolean {
    return now - session.lastUsed > this.#idleMs && !session.stream;
  }

  // Only a new session can make the table grow, so that is when the expired ones go.
  #sweep(): void {
    const now = Date.now();
    if (now - this.#lastSweep < Math.min(SWEEP_EVERY_MS, this.#idleMs)) return;
    this.#lastSweep = now;
    for (const session of this.#byId.values()) if (this.#expired(session, now)) this.end(session);
  }
}
