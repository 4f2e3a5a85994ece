// The server that is being explored, which may be chosen later from the host configs, and exchanged for another.
import { usageError } from '../../common/errors.ts';
import { installFirst } from '../../targets/install-first.ts';
import type { TargetFlags } from '../../targets/target.ts';
import { type ConfiguredServer, configuredServers } from './configured-servers.ts';
import type { InputRequestQueue } from './input-request-queue.ts';
import type { ExplorerSession } from './session.ts';

export interface OpenedSession {
  session: ExplorerSession;
  inputRequests: InputRequestQueue;
  /** The target and flags that it was opened with. */
  words: TargetFlags;
}

/** Makes a session for a target from the host configs, or else for the command line's. It does not connect. */
export type SessionOpener = (chosen?: string) => OpenedSession;

export class Workspace {
  current: OpenedSession | undefined;
  onChange = (): void => {};
  /** False if the command line named the target. */
  readonly canChoose: boolean;
  readonly #open: SessionOpener;
  readonly #note: (message: string) => void;
  #offered: ConfiguredServer[] = [];

  constructor(open: SessionOpener, canChoose: boolean, note: (message: string) => void) {
    this.#open = open;
    this.#note = note;
    this.canChoose = canChoose;
  }

  /** Throws if no server is open. */
  get opened(): OpenedSession {
    if (this.current) return this.current;
    throw usageError('explorer.no-server', 'No server is open.', 'Choose one first.');
  }

  servers(): ReturnType<typeof configuredServers> {
    const found = this.canChoose ? configuredServers() : { servers: [], problems: [] };
    this.#offered = found.servers;
    return found;
  }

  /** Starts a server from the latest list, if its config still says what the user was shown. */
  async choose(target: string): Promise<void> {
    const launchIn = (servers: ConfiguredServer[]) => servers.find((server) => server.target === target)?.launch;
    const shown = launchIn(this.#offered);
    if (shown === undefined || shown !== launchIn(configuredServers().servers))
      throw usageError('explorer.unlisted', 'That server is not in a config as it was listed.', 'Reload the list.');
    await this.start(target);
  }

  /**
   * Throws for a bad target. It does not wait for the connection, which begins after `connectAfter` and whose outcome
   * is the session's status.
   */
  async start(chosen?: string, connectAfter?: Promise<unknown>): Promise<void> {
    const previous = this.current;
    const opened = this.#open(chosen);
    const { session } = opened;
    this.current = opened;
    session.onChange = () => this.onChange();
    this.onChange();
    await previous?.session.close();
    // The connection reports the same failure, with its cause.
    void installFirst(session.target, this.#note)
      .catch(() => {})
      .then(() => connectAfter)
      .then(() => (this.current === opened ? session.tryConnect() : undefined));
  }

  async close(): Promise<void> {
    const { current } = this;
    this.current = undefined;
    this.onChange();
    await current?.session.close();
  }
}
