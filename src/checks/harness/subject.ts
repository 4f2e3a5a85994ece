// The server under test: what may be done to it, and what is known of it across revisions.
import type { JsonObject } from '../../common/json.ts';
import { isLoopback } from '../../common/network.ts';
import type { Revision } from '../../protocol/revisions.ts';
import type { ParsedTarget } from '../../targets/target.ts';
import type { Transport, TransportName } from '../../transport/transport.ts';
import type { PassiveJudge } from '../passive/judge.ts';
import type { TranscriptEvent } from '../transcript.ts';
import type { Case } from './cases.ts';
import { fullCapabilities } from './envelope.ts';
import { Peer } from './peer.ts';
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
  /** How long an answer may take. */
  patienceMs: number;
  /** How long the first answer of a new process may take. */
  startMs: number;
  /** How long a tool call may take, with its rounds and its task. */
  callMs: number;
  /** Gives what takes the events of each new connection, for a trace or a recording. */
  onConnection?: ((transport: TransportName) => (event: TranscriptEvent) => void) | undefined;
}

export interface Opening {
  capabilities?: JsonObject;
  /** Not shown to the passive checks, because what is sent on it is not what a client would send. */
  unjudged?: boolean;
  /** With no handshake or discovery. */
  bare?: boolean;
  /** To a process that is already running. */
  link?: Transport;
  /** The same server, with other credentials. */
  target?: ParsedTarget;
}

export class Subject {
  readonly target: ParsedTarget;
  readonly transport: TransportName;
  readonly settings: Settings;
  /** We started it, or it is on loopback. */
  readonly isLocal: boolean;
  /** How it answered a handshake for the newest legacy revision. */
  handshake: Reply | undefined;
  /** Methods that went unanswered, and tools, prompts and resources that took too long. None is waited for twice. */
  readonly silent = new Set<string>();
  readonly slow = new Set<unknown>();
  deaths = 0;
  readonly #judge: PassiveJudge;

  constructor(target: ParsedTarget, transport: TransportName, settings: Settings, judge: PassiveJudge) {
    this.target = target;
    this.transport = transport;
    this.settings = settings;
    this.isLocal = 'command' in target || isLoopback(new URL(target.url).hostname);
    this.#judge = judge;
  }

  get speaksLegacy(): boolean {
    return typeof this.handshake?.result?.protocolVersion === 'string';
  }

  /** Whether the report will say that responses have wrong ids, which makes their requests look unanswered. */
  get misnumbers(): boolean {
    return this.#judge.results().some(({ id, status }) => id === RESPONSE_ID && status === 'fail');
  }

  get mayBreak(): boolean {
    return this.isLocal || this.settings.allowMalformed;
  }

  connect(
    revision: Revision,
    { capabilities = fullCapabilities(revision), unjudged, link, target = this.target }: Opening = {},
  ): Peer {
    const { transport } = this;
    const judge = unjudged ? undefined : this.#judge.watch(transport, revision);
    const record = this.settings.onConnection?.(transport);
    const observe = (event: TranscriptEvent): void => {
      judge?.(event);
      record?.(event);
    };
    return new Peer({ target, transport, revision, capabilities, observe, link });
  }
}
