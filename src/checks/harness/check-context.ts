// What an active check is given: the server in one revision, and a way to ask that copes with its hanging or dying.
import { formatDuration } from '../../common/duration.ts';
import type { ToolkitError } from '../../common/errors.ts';
import type { Eventually } from '../../common/eventually.ts';
import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { MODERN, type Revision } from '../../protocol/revisions.ts';
import { blockedBy, broken, stop, untested, type Verdict, verdictOfError } from '../check.ts';
import type { SpecRule } from '../rule.ts';
import { FLOOD, type Peer, type RequestOverrides } from './peer.ts';
import type { Reply } from './reply.ts';
import { type Opening, RESPONSE_ID, type Subject } from './subject.ts';

export interface ActiveCheck extends SpecRule {
  needs?: readonly string[];
  /** It makes the traffic that the passive checks judge, so it runs whenever one of those is wanted. */
  exercises?: true;
  run(exam: CheckContext): Eventually<Verdict>;
}

/** The checks that any request can break. */
export type Trouble = 'server.answers' | 'server.survives' | 'server.rate-limit';

/** After this many silences or deaths, the server is left alone. */
const MOST_TROUBLES = 3;

export class CheckContext {
  readonly subject: Subject;
  readonly revision: Revision;
  readonly isModern: boolean;
  /** The answer to discovery or the handshake. */
  greeting: Reply | undefined;
  capabilities: JsonObject | undefined;
  /** The first revision examined also gets the work that is the same in all. */
  isFirst = false;
  lacksPing = false;
  readonly troubles = new Map<Trouble, Verdict>();
  readonly #memory = new Map<unknown, unknown>();
  #peer: Promise<Peer> | undefined;
  #opening: Opening = {};

  constructor(subject: Subject, revision: Revision) {
    this.subject = subject;
    this.revision = revision;
    this.isModern = revision === MODERN;
  }

  get patienceMs(): number {
    return this.subject.settings.patienceMs;
  }

  get isHttp(): boolean {
    return this.subject.transport === 'http';
  }

  /** A request that every server of this revision answers, and that changes nothing. */
  get harmless(): string {
    if (this.isModern && (this.greeting?.result || !this.declares('tools'))) return 'server/discover';
    return this.isModern || (this.lacksPing && this.declares('tools')) ? 'tools/list' : 'ping';
  }

  declares(...path: string[]): boolean {
    return Boolean(dig(this.capabilities, ...path));
  }

  /** Whether the server speaks this revision. */
  async begin(): Promise<boolean> {
    const peer = this.subject.connect(this.revision);
    this.#peer = Promise.resolve(peer);
    this.greeting = await peer.greet(this.subject.settings.startMs);
    const { result } = this.greeting;
    this.capabilities = result && objectOr(result.capabilities);
    return this.isModern || result?.protocolVersion === this.revision;
  }

  /** Does `work` once for this revision, however many checks need it. */
  once<T>(work: (exam: CheckContext) => T): T {
    if (!this.#memory.has(work)) this.#memory.set(work, work(this));
    return this.#memory.get(work) as T;
  }

  /** The connection in use, opened again if the last one was given up. */
  peer(): Promise<Peer> {
    const { silent, deaths } = this.subject;
    if (silent.size + deaths >= MOST_TROUBLES)
      stop(untested('The server hung or died too often to go on.', 'Fix the findings about the server itself first.'));
    this.#peer ??= this.open(this.#opening);
    return this.#peer;
  }

  /** Replaces the connection in use. A server may hold a lock or a port, so two of its processes never run at once. */
  async reopen(opening: Opening = {}): Promise<Peer> {
    await this.close();
    this.#opening = opening;
    return this.peer();
  }

  /** One more connection, which the caller closes. */
  async open(opening: Opening): Promise<Peer> {
    const peer = this.subject.connect(this.revision, opening);
    const greeting = opening.bare ? undefined : await peer.greet(this.subject.settings.startMs);
    if (!greeting || greeting.result || (this.isModern && greeting.isAnswered)) return peer;
    await peer.close();
    return stop(
      untested(
        `A new connection was answered with ${greeting.summary}.`,
        'Have the server accept one client after another.',
      ),
    );
  }

  async close(): Promise<void> {
    const peer = this.#peer;
    this.#peer = undefined;
    await (await peer?.catch(() => undefined))?.close();
  }

  /** A well-formed request. If there is no answer, that is noted once, and the check that asked stays untested. */
  async ask(method: string, params?: JsonObject, twist?: RequestOverrides, ms = this.patienceMs): Promise<Reply> {
    if (this.subject.silent.has(method)) stop(blockedBy('server.answers'));
    const peer = await this.peer();
    const { strays } = peer;
    let reply = await peer.settle(peer.request(method, params, twist), ms);
    // A kept-alive connection may be closed just as it is used.
    if (this.isHttp && reply.failure && !reply.isAnswered)
      reply = await peer.settle(peer.request(method, params, twist), ms);
    if (reply.turnedAway && !(reply.status === 403 && twist?.headers?.origin)) stop(reply.turnedAway);
    if (reply.isAnswered || (reply.status ?? 0) >= 300) return reply;
    if (reply.failure) return this.lose(peer, reply.failure, reply);
    const isBusy = this.subject.slow.size > 0 && !reply.ended;
    // Before closing, which ends every reply.
    const how = reply.ended ? `${reply.summary} and no response` : `no answer in ${formatDuration(ms)}`;
    this.subject.silent.add(method);
    await this.close();
    if (peer.strays > strays && this.subject.misnumbers) this.#note('server.answers', blockedBy(RESPONSE_ID));
    if (isBusy) stop(untested('The server may still be busy with a slow request.', 'Raise --timeout.'));
    return this.#note(
      'server.answers',
      broken(`${method} got ${how}.`, { evidence: reply.evidence, subjects: [method] }),
    );
  }

  /** Notes that the server died or flooded us while `reply` was open, and stops the check. */
  async lose(peer: Peer, failure: ToolkitError, reply: Reply): Promise<never> {
    if (this.isHttp && !this.subject.isLocal && !peer.lost) {
      this.subject.deaths++;
      stop(untested(failure.message, 'Check the network, and run again.'));
    }
    if (peer === (await this.#peer?.catch(() => undefined))) {
      this.subject.deaths++;
      await this.close();
    }
    const { message, evidence = [] } = verdictOfError(failure);
    const isFlood = failure.code === FLOOD || failure.code === 'server.reply-too-large';
    return this.#note(
      isFlood ? 'server.rate-limit' : 'server.survives',
      broken(message, { evidence: [...reply.evidence, ...evidence] }),
    );
  }

  /** Stops the check unless frames that could crash the server are allowed. */
  needMalformed(): void {
    if (!this.subject.mayBreak)
      stop(untested('It takes a frame that could crash a remote server.', 'Add --allow-malformed.'));
  }

  #note(trouble: Trouble, verdict: Verdict): never {
    if (!this.troubles.has(trouble)) this.troubles.set(trouble, verdict);
    stop(blockedBy(trouble));
  }
}
