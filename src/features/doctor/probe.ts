// A check context that reuses the survey's results, and starts a process only when it must.

import type { Check } from '../../checks/check.ts';
import { CheckContext } from '../../checks/harness/check-context.ts';
import type { RawConnection } from '../../checks/harness/raw-connection.ts';
import type { OpenOptions, ServerUnderTest } from '../../checks/harness/server-under-test.ts';
import { LIST_NAMES, LISTS } from '../../protocol/methods.ts';
import type { StdioTransport } from '../../transport/stdio.ts';
import type { Visit } from './context.ts';

export type OwnCheck = Check<Probe>;

/** A method that the server is known to answer. Some servers lack ping, which hosts tolerate. */
export function safeMethodIn({ era, lists, answersPing }: Visit): string | undefined {
  if (answersPing) return 'ping';
  const list = LIST_NAMES.find((name) => lists[name]);
  return era === 'modern' ? 'server/discover' : list && LISTS[list];
}

type State =
  /** The next connection uses the survey's process, which is still running. */
  | { name: 'inheriting'; transport: StdioTransport }
  /** The next connection skips the handshake, because the check sends its own. */
  | { name: 'skipping-handshake' }
  /** A check asked for a new connection and got the current one, so its `close()` must do nothing. */
  | { name: 'shared' }
  | { name: 'normal' };

/** `capabilities` is left undefined, so no check sends `tools/call`. */
export class Probe extends CheckContext {
  readonly #visit: Visit;
  readonly #allowsReinitialize: boolean;
  #state: State;

  /** `inherited` is a running process to use first. */
  constructor(server: ServerUnderTest, visit: Visit, allowsReinitialize: boolean, inherited?: StdioTransport) {
    super(server, visit.protocolVersion);
    this.#visit = visit;
    this.#allowsReinitialize = allowsReinitialize;
    this.#state = inherited ? { name: 'inheriting', transport: inherited } : { name: 'normal' };
    this.isFirst = true;
  }

  override get safeMethod(): string {
    return safeMethodIn(this.#visit) ?? 'ping';
  }

  /** Declares no capabilities, so that the server sends no input requests. */
  override open(opening: OpenOptions): Promise<RawConnection> {
    const state = this.#state;
    this.#state = { name: 'normal' };
    const fresh = { ...opening, skipHandshake: state.name === 'skipping-handshake', capabilities: {} };
    if (state.name !== 'inheriting') return super.open(fresh);
    return super.open({ ...fresh, transport: state.transport }).catch(() => super.open(fresh));
  }

  /** A stdio process is reused if possible, because it is disposable anyway. */
  override async reopen(opening: OpenOptions = {}): Promise<RawConnection> {
    if (opening.skipHandshake && !this.#allowsReinitialize) {
      this.#state = { name: 'skipping-handshake' };
      return super.reopen({ unchecked: true });
    }
    const connection = await (this.server.transport === 'stdio' ? this.connection() : super.reopen(opening));
    if (opening.skipHandshake) this.#state = { name: 'shared' };
    return connection;
  }

  override async close(): Promise<void> {
    if (this.#state.name === 'shared') this.#state = { name: 'normal' };
    else await super.close();
  }
}
