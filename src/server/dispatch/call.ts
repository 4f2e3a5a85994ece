import { type JsonObject, stringify } from '../../common/json.ts';
import type { Encoder, Reply } from '../../protocol/encoder.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { RegisteredMethod } from '../../protocol/extensions.ts';
import type { Fault } from '../../protocol/faults.ts';
import type { InputRequest } from '../../protocol/input-requests.ts';
import { parseFrame, type Request } from '../../protocol/jsonrpc.ts';
import { LOG_LEVELS, type LogLevel } from '../../protocol/log-levels.ts';
import type { NotificationName, ParamsOf } from '../../protocol/methods.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { hasTrait, type Revision } from '../../protocol/revisions.ts';
import type { RequestId, RequestMeta } from '../../protocol/shapes/base.ts';
import { digestOf } from '../../store/ids.ts';
import { filterBaggage, firstOf, readTraceContext, type TraceContext } from '../../telemetry/trace-context.ts';
import { type Caller, ownerOf } from '../caller.ts';
import { faultFor, refusal } from '../failures.ts';
import type { InFlight, InFlightEntry } from '../in-flight.ts';
import type { ServerLog } from '../log.ts';
import type { Session } from '../sessions/sessions.ts';
import type { Ending, Exchange } from './exchange.ts';

/** Why work is told to stop: the client cancelled it, or the server is shutting down. */
export type StopReason = 'cancelled' | 'interrupted';

/** Takes a call's outcome before it is sent, and sends its own with `reply`. */
export interface Interceptor {
  finish(outcome: Outcome): void;
  /** The call's next outcome is the handle of a task, whose own outcome will come to `taskEnded`. */
  taskStarted(): void;
  /** Gives the outcome to store for the task. */
  taskEnded(outcome: Outcome): Promise<Outcome>;
}

interface Services {
  readonly calls: InFlight<Call>;
  readonly log: ServerLog;
  readonly baggageKeys: ReadonlySet<string>;
  readonly store: { readonly isAbsent: boolean };
  encoder(revision: Revision): Encoder;
}

/** A caller's baggage would reach every service that a tool calls, so only the allowed keys are kept. */
export const withAllowedBaggage = (
  context: TraceContext | undefined,
  { baggageKeys }: Pick<Services, 'baggageKeys'>,
): TraceContext | undefined => filterBaggage(context, (key) => baggageKeys.has(key));

/** One request, from its arrival to its one answer. */
export class Call implements InFlightEntry {
  readonly id: RequestId;
  readonly params: JsonObject;
  readonly method: RegisteredMethod;
  readonly client: ClientProfile;
  readonly session: Session | undefined;
  readonly exchange: Exchange;
  onStop: ((reason: StopReason) => void) | undefined;
  /** Called just before the answer goes out. */
  onEnd: (() => void) | undefined;
  /** It waits on something else and does no work of its own, so a shutdown need not wait for it. */
  isOpenEnded = false;
  /** The trace of the earlier round or the task that this request continues. */
  earlierTrace: TraceContext | undefined;
  /**
   * Set once defaults or the author's code may have changed the arguments in place. Then
   * only the frame has the originals.
   */
  argumentsMayBeChanged = false;
  /** The result is sent as it is, and not fitted to the client's revision. */
  isVerbatim = false;
  /** Only on a server whose modules export middleware. */
  interceptor: Interceptor | undefined;
  slot = -1;
  readonly #services: Services;
  readonly #frame: Request['frame'];
  #fingerprint: string | undefined;
  #ended = false;
  #progress = Number.NEGATIVE_INFINITY;

  constructor(
    services: Services,
    request: Request,
    method: RegisteredMethod,
    client: ClientProfile,
    exchange: Exchange,
    session?: Session,
  ) {
    this.#services = services;
    this.#frame = request.frame;
    this.id = request.id;
    this.params = request.params;
    this.method = method;
    this.client = client;
    this.session = session;
    this.exchange = exchange;
    if (exchange.observer) exchange.observer.call = this;
  }

  /** Looked up at each use, since a proxy learns its server's name during the first call. */
  get encoder(): Encoder {
    return this.#services.encoder(this.client.revision);
  }

  get caller(): Caller {
    return this.exchange.caller;
  }

  /** A digest of the caller, method, name and arguments. */
  get fingerprint(): string {
    if (this.#fingerprint === undefined) {
      const sent = this.argumentsMayBeChanged && this.#frame !== undefined ? parseFrame(this.#frame) : undefined;
      this.#fingerprint = this.#digestOf(sent && 'params' in sent ? sent.params : this.params);
    }
    return this.#fingerprint;
  }

  #digestOf({ name, uri, arguments: args = {} }: JsonObject): string {
    return digestOf([ownerOf(this.caller), this.method.name, name, uri, args]);
  }

  /** From here on the call counts as if it had been sent with these arguments, whatever its frame says. */
  correctArguments(args: JsonObject): void {
    this.params.arguments = args;
    this.#fingerprint = this.#digestOf(this.params);
  }

  /** The request as text. A member of a batch has no frame of its own. */
  get frame(): string | Uint8Array {
    return this.#frame ?? stringify(this.params);
  }

  get ended(): boolean {
    return this.#ended;
  }

  get progressToken(): RequestMeta['progressToken'] {
    return (this.params._meta as RequestMeta | undefined)?.progressToken;
  }

  /** The trace context to pass on. With telemetry off, that is the one that the request brought. */
  get trace(): TraceContext | undefined {
    const { params, exchange, earlierTrace } = this;
    if (exchange.observer) return exchange.observer.operation.trace;
    const brought = firstOf(readTraceContext(params._meta), readTraceContext(exchange.headers), earlierTrace);
    return withAllowedBaggage(brought, this.#services);
  }

  /** A call that was not answered at once can be cancelled, and is waited for at shutdown. */
  track(): void {
    this.#services.calls.add(this);
    // With no store, a legacy client can neither resume the call nor reach it with a cancellation.
    if (hasTrait(this.client.revision, 'disconnectCancels') || this.#services.store.isAbsent)
      this.exchange.onDisconnect?.(() => this.cancel());
  }

  finish(outcome: Outcome): void {
    if (this.interceptor) this.interceptor.finish(outcome);
    else this.reply(outcome);
  }

  reply(outcome: Outcome): void {
    if (this.#ended) return;
    if (this.exchange.observer) this.exchange.observer.outcome = outcome;
    let reply: Reply;
    try {
      reply = this.encoder.reply(
        this.id,
        this.isVerbatim ? { ...this.method, result: undefined } : this.method,
        outcome,
      );
    } catch (error) {
      reply = this.encoder.refusal(this.id, faultFor(this.#services.log, this.method.name, error));
    }
    this.#end(reply);
  }

  /** A cancelled request gets no reply and no further message. A client that did not cancel it gets `fault`. */
  cancel(fault?: Fault): void {
    if (this.#ended) return;
    if (fault) this.reply(fault);
    else this.#end('cancelled');
    this.onStop?.('cancelled');
  }

  /** Sends a notification on this call's stream, unless the call has ended or the client has stopped reading. */
  send(frame: string): void {
    const messageStream = this.#ended ? undefined : this.exchange.messageStream();
    if (messageStream && !messageStream.stalled) messageStream.send(frame);
  }

  notify<M extends NotificationName>(name: M, params: ParamsOf<M>): void {
    this.send(this.encoder.notification(name, params));
  }

  /** Sends an input request to a legacy client, on this call's stream. */
  sendInputRequest(id: string, key: string, request: InputRequest, taskId?: string): void {
    if (this.#ended) return;
    const messageStream = this.exchange.messageStream();
    if (!messageStream)
      throw refusal(
        'missingCapability',
        'This call sends an input request, so the client must accept text/event-stream.',
      );
    messageStream.send(this.encoder.inputRequest(id, key, request, taskId, this.trace));
  }

  /** Progress must rise, so anything else is dropped. */
  progress(progress: number, total: number | undefined, message: string | undefined): void {
    const { progressToken } = this;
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

  wantsLog(level: LogLevel): boolean {
    const { logLevel } = this.client;
    // Such a session could not keep a level, so it is not offered logging.
    if (this.session && this.#services.store.isAbsent) return false;
    return logLevel !== undefined && LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(logLevel);
  }

  log(level: LogLevel, data: unknown): void {
    if (this.wantsLog(level)) this.notify('notifications/message', { level, data });
  }

  #end(ending: Ending): void {
    this.onEnd?.();
    this.#ended = true;
    this.exchange.end(ending);
    this.#services.calls.delete(this);
  }
}
