import type { Eventually } from '../../common/eventually.ts';
import { type JsonObject, stringify } from '../../common/json.ts';
import type { Encoder, Reply } from '../../protocol/encoder.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { RegisteredMethod } from '../../protocol/extensions.ts';
import type { InputRequest } from '../../protocol/input-requests.ts';
import { parseFrame, type Request } from '../../protocol/jsonrpc.ts';
import { LOG_LEVELS, type LogLevel } from '../../protocol/log-levels.ts';
import type { NotificationName, ParamsOf } from '../../protocol/methods.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import type { RequestId, RequestMeta } from '../../protocol/shapes/base.ts';
import { digestOf } from '../../store/ids.ts';
import type { TraceContext } from '../../telemetry/trace-context.ts';
import { type Caller, ownerOf } from '../caller.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { Job } from '../execution/job.ts';
import type { ResponseSink } from '../execution/response-sink.ts';
import { refusal } from '../failures.ts';
import type { InFlightEntry } from '../in-flight.ts';
import type { Server } from '../server.ts';
import type { Session } from '../sessions/sessions.ts';
import type { Ending, Exchange } from './exchange.ts';
import { traceOfCall } from './tracing.ts';

/** One request, from its arrival to its one answer. */
export class Call implements ResponseSink, InFlightEntry {
  readonly server: Server;
  /** The catalog as it was on arrival, so that a reload does not change a call halfway. */
  readonly catalog: Catalog;
  readonly id: RequestId;
  readonly params: JsonObject;
  readonly method: RegisteredMethod;
  readonly client: ClientProfile;
  readonly session: Session | undefined;
  readonly exchange: Exchange;
  readonly encoder: Encoder;
  onStop: ResponseSink['onStop'];
  /** Called just before the answer goes out. */
  onEnd: (() => void) | undefined;
  /** It waits on something else and does no work of its own, so a shutdown need not wait for it. */
  isOpenEnded = false;
  /** The trace of the round or task that this request goes on with. */
  earlierTrace: TraceContext | undefined;
  /** Defaults and the author's code change the arguments in place, so from then on only the frame says what was sent. */
  argumentsTaken = false;
  slot = -1;
  readonly #frame: Request['frame'];
  #fingerprint: string | undefined;
  #ended = false;
  #progress = Number.NEGATIVE_INFINITY;

  constructor(
    server: Server,
    request: Request,
    method: RegisteredMethod,
    client: ClientProfile,
    exchange: Exchange,
    session?: Session,
  ) {
    this.server = server;
    this.catalog = server.catalog;
    this.#frame = request.frame;
    this.id = request.id;
    this.params = request.params;
    this.method = method;
    this.client = client;
    this.session = session;
    this.exchange = exchange;
    this.encoder = server.encoder(client.revision);
    if (exchange.observer) exchange.observer.call = this;
  }

  get caller(): Caller {
    return this.exchange.caller;
  }

  /** The same for two requests only if one caller asks the same thing in both. */
  get fingerprint(): string {
    if (this.#fingerprint === undefined) {
      const sent = this.argumentsTaken && this.#frame !== undefined ? parseFrame(this.#frame) : undefined;
      const { name, uri, arguments: args = {} } = sent && 'params' in sent ? sent.params : this.params;
      this.#fingerprint = digestOf([ownerOf(this.caller), this.method.name, name, uri, args]);
    }
    return this.#fingerprint;
  }

  /** The request as text. A member of a batch has no frame of its own. */
  get frame(): string | Uint8Array {
    return this.#frame ?? stringify(this.params);
  }

  get ended(): boolean {
    return this.#ended;
  }

  /** A call that was not answered at once can be cancelled, and is waited for at shutdown. */
  track(): void {
    this.server.calls.add(this);
    if (hasTrait(this.client.revision, 'disconnectCancels')) this.exchange.onDisconnect?.(() => this.cancel());
  }

  finish(outcome: Outcome): void {
    if (this.#ended) return;
    if (this.exchange.observer) this.exchange.observer.outcome = outcome;
    let reply: Reply;
    try {
      reply = this.encoder.reply(this.id, this.method, outcome);
    } catch (error) {
      reply = this.encoder.refusal(this.id, this.server.faultFor(this.method.name, error));
    }
    this.#end(reply);
  }

  /** A cancelled request gets no reply and no further message. */
  cancel(): void {
    if (this.#ended) return;
    this.#end('cancelled');
    this.onStop?.('cancelled');
  }

  notify<M extends NotificationName>(name: M, params: ParamsOf<M>): void {
    const outlet = this.#ended ? undefined : this.exchange.outlet();
    if (outlet && !outlet.stalled) outlet.send(this.encoder.notification(name, params));
  }

  /** Sends a question as a request of our own, on this call's stream. */
  ask(id: string, key: string, question: InputRequest, taskId?: string): void {
    if (this.#ended) return;
    const outlet = this.exchange.outlet();
    if (!outlet)
      throw refusal('missingCapability', 'This needs a client that can be asked, and so accepts text/event-stream.');
    outlet.send(this.encoder.question(id, key, question, taskId, traceOfCall(this)));
  }

  /** Progress must rise, so anything else is dropped. */
  progress(progress: number, total: number | undefined, message: string | undefined): void {
    const progressToken = (this.params._meta as RequestMeta | undefined)?.progressToken;
    if (progressToken === undefined || progress <= this.#progress) return;
    // A value between 0 and 1 with no total is a fraction, and so is the 1 that follows it.
    const isFraction = progress > 0 && progress <= 1 && (progress < 1 || this.#progress > 0);
    this.#progress = progress;
    this.notify('notifications/progress', {
      progressToken,
      progress,
      total: total ?? (isFraction ? 1 : undefined),
      message,
    });
  }

  log(level: LogLevel, data: unknown): void {
    const { logLevel } = this.client;
    if (logLevel !== undefined && LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(logLevel))
      this.notify('notifications/message', { level, data });
  }

  pose(job: Job): Eventually<void> {
    return hasTrait(this.client.revision, 'inputRounds')
      ? this.server.rounds.end(job)
      : this.server.liveQuestions.poseFor(job, this);
  }

  #end(ending: Ending): void {
    this.onEnd?.();
    this.#ended = true;
    this.exchange.end(ending);
    this.server.calls.delete(this);
  }
}
