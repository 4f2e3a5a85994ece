// The server under test: what the checks may do to it, and what is known about it across revisions.
import { type JsonObject, objectOr } from '../../common/json.ts';
import { isLoopback } from '../../common/network.ts';
import { NEWEST_LEGACY, type Revision } from '../../protocol/revisions.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import type { Transport, TransportName } from '../../transport/transport.ts';
import { readFrame } from '../frame.ts';
import type { PassiveChecker } from '../passive/checker.ts';
import type { TranscriptEvent } from '../transcript.ts';
import type { Case } from './cases.ts';
import { fullCapabilities } from './envelope.ts';
import { RawConnection } from './raw-connection.ts';
import type { Reply } from './reply.ts';
import type { RunningProcess } from './running-process.ts';

export const RESPONSE_ID = 'jsonrpc.response-id';

export interface Settings {
  /** `read-only`, `all`, or names of tools. */
  allowCalls: readonly string[];
  allowMalformed: boolean;
  cases: readonly Case[];
  seed: string;
  /** A valid token of a second user. */
  otherUserToken?: string | undefined;
  /** A valid token from the server's issuer for another resource. */
  foreignToken?: string | undefined;
  /** A key and a certificate for 127.0.0.1 that the server trusts, as PEM. */
  webhookCert?: string | undefined;
  /** The timeout for a response. */
  timeoutMs: number;
  /** The timeout for the first response of a new process. */
  startMs: number;
  /** The timeout for a tool call, including its input rounds and its task. */
  callMs: number;
  /** Returns the listener for the events of each new connection, for a trace or a recording. */
  onConnection?: ((transport: TransportName) => (event: TranscriptEvent) => void) | undefined;
  /** Ends the run: its connections are closed, and opening another throws the reason. */
  signal?: AbortSignal | undefined;
}

export interface OpenOptions {
  capabilities?: JsonObject;
  /** Hides the connection from the passive checks, because it sends frames that no correct client would. */
  unchecked?: boolean;
  /** Skips `initialize` and `server/discover`. */
  skipHandshake?: boolean;
  /** The transport of a process that is already running. */
  transport?: Transport;
  /** The same, but the passive checks see what it has sent so far. */
  process?: RunningProcess;
  /** The same server, with other credentials. */
  target?: ParsedTarget;
}

export interface Opened {
  connection: RawConnection;
  /** The reply to `server/discover` or `initialize`. */
  reply: Reply;
}

/** Whether an event of a scratch connection may be our doing. What a process prints as it exits is not. */
function mayBeProvoked(event: TranscriptEvent, { isClosed }: RawConnection): boolean {
  if (event.kind !== 'received') return true;
  const { method, jsonrpc } = objectOr([readFrame(event.frame)].flat()[0]);
  if (jsonrpc === undefined) return !isClosed;
  return method === undefined || method === 'notifications/message';
}

export class ServerUnderTest {
  readonly target: ParsedTarget;
  readonly transport: TransportName;
  readonly settings: Settings;
  /** We started it, or it is on loopback. */
  readonly isLocal: boolean;
  /** The reply to `initialize` for the newest legacy revision. */
  handshake: Reply | undefined;
  /** The reply to `initialize` for a version that does not exist, if detecting the era has already got it. */
  negotiation: Reply | undefined;
  /** Whether the run includes the newest legacy revision. */
  checksNewestLegacy = false;
  /** Methods that got no response, and tools, prompts and resources that timed out. They are not tried again. */
  readonly unanswered = new Set<string>();
  readonly slow = new Set<unknown>();
  /** Empty until a check needs the calls. */
  readonly listedTools = new Set<unknown>();
  /** The names of the tools that the run set out to call, that succeeded once, and that failed a case. */
  readonly allowedTools = new Set<unknown>();
  readonly succeededTools = new Set<unknown>();
  readonly toolsWithFailedCase = new Set<unknown>();
  crashes = 0;
  readonly #checker: PassiveChecker;
  /** A process that has only been opened. Starting a server takes longer than all the requests, so it is used next. */
  #spare: (Opened & { revision: Revision }) | undefined;

  constructor(target: ParsedTarget, transport: TransportName, settings: Settings, checker: PassiveChecker) {
    this.target = target;
    this.transport = transport;
    this.settings = settings;
    this.isLocal = 'command' in target || isLoopback(new URL(target.url).hostname);
    this.#checker = checker;
  }

  get supportsLegacy(): boolean {
    return typeof this.handshake?.result?.protocolVersion === 'string';
  }

  /** Whether `jsonrpc.response-id` has failed. Wrong response ids make requests look unanswered. */
  get hasWrongResponseIds(): boolean {
    return this.#checker.results().some(({ id, status }) => id === RESPONSE_ID && status === 'fail');
  }

  get allowsMalformed(): boolean {
    return this.isLocal || this.settings.allowMalformed;
  }

  connect(
    revision: Revision,
    {
      capabilities = fullCapabilities(revision),
      unchecked,
      transport,
      process,
      target = this.target,
    }: OpenOptions = {},
  ): RawConnection {
    const { transport: transportName } = this;
    const { signal } = this.settings;
    if (signal?.aborted) void (transport ?? process?.transport)?.close();
    signal?.throwIfAborted();
    const checker = unchecked ? undefined : this.#checker.watch(transportName, revision);
    const record = this.settings.onConnection?.(transportName);
    let connection: RawConnection | undefined;
    const observe = (event: TranscriptEvent): void => {
      if (!connection?.isScratch || !mayBeProvoked(event, connection)) checker?.(event);
      record?.(event);
    };
    connection = new RawConnection({
      target,
      transportName,
      revision,
      capabilities,
      observe,
      transport,
      process,
      signal,
    });
    return connection;
  }

  /** A connection on which only the opening request has been sent: the spare one, or else a new one. */
  async open(revision: Revision, options?: OpenOptions): Promise<Opened> {
    if (this.#spare?.revision !== revision) await this.closeSpare();
    const spare = this.#spare;
    this.#spare = undefined;
    if (spare) return spare;
    const connection = this.connect(revision, options);
    const reply = await connection.sendOpeningRequest(this.settings.startMs);
    if (revision === NEWEST_LEGACY) this.handshake ??= reply;
    return { connection, reply };
  }

  /** Opens the connection that the next `open()` returns. */
  async openSpare(revision: Revision, options?: OpenOptions): Promise<void> {
    this.#spare = { ...(await this.open(revision, options)), revision };
  }

  async closeSpare(): Promise<void> {
    const spare = this.#spare;
    this.#spare = undefined;
    await spare?.connection.close();
  }

  /** Sets `handshake`. On stdio no other process may be running. */
  async tryHandshake(): Promise<void> {
    const isKept = this.transport === 'stdio' && this.checksNewestLegacy;
    await this.openSpare(NEWEST_LEGACY, { unchecked: !isKept });
    if (!isKept) await this.closeSpare();
  }
}
