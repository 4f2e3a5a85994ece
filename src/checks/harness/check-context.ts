// The context of an active check: the server in one revision, and requests that cope with a hang or a crash.
import { formatDuration } from '../../common/duration.ts';
import type { ToolkitError } from '../../common/errors.ts';
import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { MODERN, type Revision } from '../../protocol/revisions.ts';
import { StdioTransport } from '../../transport/stdio.ts';
import {
  blockedBy,
  broken,
  type Check,
  orVerdict,
  stop,
  untested,
  type Verdict,
  verdictOfError,
  warn,
} from '../check.ts';
import type { SpecRule } from '../rule.ts';
import { FLOOD, type RawConnection, type RequestOverrides } from './raw-connection.ts';
import type { Reply } from './reply.ts';
import { type OpenOptions, RESPONSE_ID, type ServerUnderTest } from './server-under-test.ts';

export interface ActiveCheck extends SpecRule, Pick<Check<CheckContext>, 'needs' | 'run'> {
  /** This check generates traffic for the passive checks, so it runs whenever one of those is selected. */
  generatesTraffic?: true;
}

/** The checks that any request can fail. */
export type ServerFault = 'server.answers' | 'server.survives' | 'server.rate-limit';

/** After this many hangs and crashes, no more requests are sent. */
const MAX_FAULTS = 3;

const LATE_CRASH_FIX = 'Await the work that a tool starts, or catch its errors.';

export class CheckContext {
  readonly server: ServerUnderTest;
  readonly revision: Revision;
  readonly isModern: boolean;
  /** The reply to `server/discover` or `initialize`. */
  openingReply: Reply | undefined;
  capabilities: JsonObject | undefined;
  /** Work that does not depend on the revision is done only in the first revision checked. */
  isFirst = false;
  lacksPing = false;
  /** One of its processes exited when its stdin closed. */
  exitedOnEof = false;
  readonly faults = new Map<ServerFault, Verdict>();
  /** What the checks leave to be undone after the last of them. */
  readonly atEnd: (() => Promise<void>)[] = [];
  readonly #memory = new Map<unknown, unknown>();
  #connection: Promise<RawConnection> | undefined;
  #opening: OpenOptions = {};

  constructor(server: ServerUnderTest, revision: Revision) {
    this.server = server;
    this.revision = revision;
    this.isModern = revision === MODERN;
  }

  get timeoutMs(): number {
    return this.server.settings.timeoutMs;
  }

  get isHttp(): boolean {
    return this.server.transport === 'http';
  }

  /** A method that every server of this revision answers, and that has no side effects. */
  get safeMethod(): string {
    if (this.isModern && (this.openingReply?.result || !this.declares('tools'))) return 'server/discover';
    return this.isModern || (this.lacksPing && this.declares('tools')) ? 'tools/list' : 'ping';
  }

  declares(...path: string[]): boolean {
    return Boolean(dig(this.capabilities, ...path));
  }

  /** Connects, and returns whether the server supports this revision. */
  async begin(): Promise<boolean> {
    const { connection, reply } = await this.server.open(this.revision);
    this.#connection = Promise.resolve(connection);
    this.openingReply = reply;
    const { result } = reply;
    this.capabilities = result && objectOr(result.capabilities);
    return this.isModern || result?.protocolVersion === this.revision;
  }

  /** The reply to `initialize`. On stdio, getting it ends the current process, so the checks that need it run last. */
  async handshake(): Promise<Reply | undefined> {
    if (!this.server.handshake) {
      await this.close();
      await this.server.tryHandshake();
    }
    return this.server.handshake;
  }

  /** Does `work` once for this revision, however many checks need it. */
  once<T>(work: (context: CheckContext) => T): T {
    if (!this.#memory.has(work)) this.#memory.set(work, work(this));
    return this.#memory.get(work) as T;
  }

  get isConnected(): boolean {
    return this.#connection !== undefined;
  }

  /** The current connection, reopened if it was closed. */
  connection(): Promise<RawConnection> {
    const { unanswered, crashes } = this.server;
    if (unanswered.size + crashes >= MAX_FAULTS)
      stop(untested('The server hung or crashed too often to continue.', 'Fix the server.* findings first.'));
    this.#connection ??= this.open(this.#opening);
    return this.#connection;
  }

  /**
   * Replaces the current connection. It closes the old one first, because a server process may hold a lock or a port.
   */
  async reopen(opening: OpenOptions = {}): Promise<RawConnection> {
    await this.close();
    this.#opening = opening;
    return this.connection();
  }

  /** Opens another connection, which the caller must close. */
  async open(opening: OpenOptions): Promise<RawConnection> {
    await this.server.closeSpare();
    const connection = this.server.connect(this.revision, opening);
    const openingReply = opening.skipHandshake
      ? undefined
      : await connection.sendOpeningRequest(this.server.settings.startMs);
    if (!openingReply || openingReply.result || (this.isModern && openingReply.isAnswered)) return connection;
    await connection.close();
    return stop(
      untested(
        `A new connection was answered with ${openingReply.summary}.`,
        'Make the server accept a new client after the previous one disconnects.',
      ),
    );
  }

  async close(): Promise<void> {
    const opening = this.#connection;
    this.#connection = undefined;
    const connection = await opening?.catch(() => undefined);
    await connection?.close();
    if (!(connection?.transport instanceof StdioTransport)) return;
    this.exitedOnEof ||= connection.transport.exitedOnEof;
    this.#noteExit(connection, connection.transport);
  }

  /** A tool may leave work behind that ends the process when no request is pending. */
  #noteExit({ lost, hasCalledTools }: RawConnection, transport: StdioTransport): void {
    if (lost?.code === 'server.exited' && hasCalledTools)
      this.note('server.survives', { ...verdictOfError(lost), fix: LATE_CRASH_FIX });
    const { exitCode, stderr } = transport.evidence();
    if (!transport.exitedOnEof || !exitCode || this.server.slow.size > 0) return;
    const evidence = typeof stderr === 'string' ? [{ label: 'stderr', text: stderr }] : undefined;
    const message = `The server exited with code ${exitCode} soon after its tools were called, as its stdin closed.`;
    if (hasCalledTools) this.note('server.survives', warn(message, { evidence, fix: LATE_CRASH_FIX }));
    // It exits this way without any call too.
    else if (this.faults.get('server.survives')?.status === 'warn') this.faults.delete('server.survives');
  }

  /** Records a crash that came after the last response. */
  async noteIdleCrash(): Promise<void> {
    const connection = await this.#connection?.catch(() => undefined);
    if (connection?.lost) await orVerdict(this.lose(connection, connection.lost));
  }

  /**
   * Sends a well-formed request. A missing response is reported once, under `server.answers`, and the calling check is
   * untested.
   */
  async request(
    method: string,
    params?: JsonObject,
    overrides?: RequestOverrides,
    ms = this.timeoutMs,
  ): Promise<Reply> {
    if (this.server.unanswered.has(method)) stop(blockedBy('server.answers'));
    const connection = await this.connection();
    const { unmatchedResponses } = connection;
    let reply = await connection.ask(method, ms, params, overrides);
    // The server may close a keep-alive connection just as it is reused.
    if (this.isHttp && reply.failure && !reply.isAnswered) reply = await connection.ask(method, ms, params, overrides);
    if (reply.gatewayVerdict && !(reply.status === 403 && overrides?.headers?.origin)) stop(reply.gatewayVerdict);
    if (reply.isAnswered || (reply.status ?? 0) >= 300) return reply;
    if (reply.failure) return this.lose(connection, reply.failure, reply);
    const isBusy = this.server.slow.size > 0 && !reply.ended;
    // Read this before closing, which ends every reply.
    const how = reply.ended ? `${reply.summary} and no response` : `no response within ${formatDuration(ms)}`;
    this.server.unanswered.add(method);
    await this.close();
    if (connection.unmatchedResponses > unmatchedResponses && this.server.hasWrongResponseIds)
      this.#stopWith('server.answers', blockedBy(RESPONSE_ID));
    const hint = isBusy ? ' The server may still be busy with an earlier, slow call.' : '';
    return this.#stopWith(
      'server.answers',
      broken(`${method} got ${how}.${hint}`, { evidence: reply.evidence, subjects: [method] }),
    );
  }

  /** Sends the harmless request with these header overrides. */
  requestWithHeaders(headers: RequestOverrides['headers']): Promise<Reply> {
    return this.request(this.safeMethod, {}, { headers });
  }

  /** Records that the server crashed or flooded the connection, with `reply` pending if there is one, and stops the check. */
  async lose(connection: RawConnection, failure: ToolkitError, reply?: Reply): Promise<never> {
    if (this.isHttp && !this.server.isLocal && !connection.lost) {
      const fix = 'Check the network, and run again.';
      if (++this.server.crashes + this.server.unanswered.size < MAX_FAULTS) stop(untested(failure.message, fix));
      this.#stopWith(
        'server.answers',
        broken(`The connection failed too often to finish. ${failure.message}`, { fix }),
      );
    }
    const { message, evidence = [] } = verdictOfError(failure);
    const isFlood = failure.code === FLOOD || failure.code === 'server.reply-too-large';
    const fault = isFlood ? 'server.rate-limit' : 'server.survives';
    this.note(fault, broken(message, { evidence: [...(reply?.evidence ?? []), ...evidence] }));
    if (connection === (await this.#connection?.catch(() => undefined))) {
      this.server.crashes++;
      await this.close();
    }
    stop(blockedBy(fault));
  }

  /** Stops the check unless frames that could crash the server are allowed. */
  requireMalformedAllowed(): void {
    if (!this.server.allowsMalformed)
      stop(untested('This check sends a frame that could crash a remote server.', 'Add --allow-malformed.'));
  }

  /** The first verdict stands, unless it is only a warning. */
  note(fault: ServerFault, verdict: Verdict): void {
    if ((this.faults.get(fault)?.status ?? 'warn') === 'warn') this.faults.set(fault, verdict);
  }

  #stopWith(fault: ServerFault, verdict: Verdict): never {
    this.note(fault, verdict);
    stop(blockedBy(fault));
  }
}
