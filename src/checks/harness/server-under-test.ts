// The server under test: what the checks may do to it, and what is known about it across revisions.
import type { JsonObject } from '../../common/json.ts';
import { isLoopback } from '../../common/network.ts';
import type { Revision } from '../../protocol/revisions.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import type { Transport, TransportName } from '../../transport/transport.ts';
import type { PassiveChecker } from '../passive/checker.ts';
import type { TranscriptEvent } from '../transcript.ts';
import type { Case } from './cases.ts';
import { fullCapabilities } from './envelope.ts';
import { RawConnection } from './raw-connection.ts';
import type { Reply } from './reply.ts';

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
  /** The timeout for a response. */
  timeoutMs: number;
  /** The timeout for the first response of a new process. */
  startMs: number;
  /** The timeout for a tool call, including its input rounds and its task. */
  callMs: number;
  /** Returns the listener for the events of each new connection, for a trace or a recording. */
  onConnection?: ((transport: TransportName) => (event: TranscriptEvent) => void) | undefined;
}

export interface OpenOptions {
  capabilities?: JsonObject;
  /** Hides the connection from the passive checks, because it sends frames that no correct client would. */
  unchecked?: boolean;
  /** Skips `initialize` and `server/discover`. */
  skipHandshake?: boolean;
  /** The transport of a process that is already running. */
  transport?: Transport;
  /** The same server, with other credentials. */
  target?: ParsedTarget;
}

export class ServerUnderTest {
  readonly target: ParsedTarget;
  readonly transport: TransportName;
  readonly settings: Settings;
  /** We started it, or it is on loopback. */
  readonly isLocal: boolean;
  /** The reply to `initialize` for the newest legacy revision. */
  handshake: Reply | undefined;
  /** Methods that got no response, and tools, prompts and resources that timed out. They are not tried again. */
  readonly unanswered = new Set<string>();
  readonly slow = new Set<unknown>();
  crashes = 0;
  readonly #checker: PassiveChecker;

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
    { capabilities = fullCapabilities(revision), unchecked, transport, target = this.target }: OpenOptions = {},
  ): RawConnection {
    const { transport: transportName } = this;
    const checker = unchecked ? undefined : this.#checker.watch(transportName, revision);
    const record = this.settings.onConnection?.(transportName);
    const observe = (event: TranscriptEvent): void => {
      checker?.(event);
      record?.(event);
    };
    return new RawConnection({ target, transportName, revision, capabilities, observe, transport });
  }
}
