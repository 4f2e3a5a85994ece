import type { JsonObject } from '../common/json.ts';
import type { Encoder } from '../protocol/encoder.ts';
import type { ClientProfile } from '../protocol/eras/adapter.ts';
import type { RegisteredMethod } from '../protocol/extensions.ts';
import type { Request } from '../protocol/jsonrpc.ts';
import { LOG_LEVELS, type LogLevel } from '../protocol/log-levels.ts';
import type { NotificationName, ParamsOf } from '../protocol/methods.ts';
import type { Outcome } from '../protocol/outcome.ts';
import type { RequestId, RequestMeta } from '../protocol/shapes/base.ts';
import type { Catalog } from './catalog.ts';
import type { Exchange } from './exchange.ts';
import type { Server } from './server.ts';
import type { Session } from './sessions.ts';

/** Why a call is told to stop: the client gave up, or the server is going down. */
export type StopReason = 'cancelled' | 'interrupted';

/** One request, from its arrival to its one answer. */
export class Call {
  readonly server: Server;
  /** The catalog as it was on arrival, so that a reload does not change a call halfway. */
  readonly catalog: Catalog;
  readonly id: RequestId;
  readonly params: JsonObject;
  readonly method: RegisteredMethod;
  readonly client: ClientProfile;
  readonly session: Session | undefined;
  readonly exchange: Exchange;
  /** Set by whatever is working on the call. */
  onStop: ((reason: StopReason) => void) | undefined;
  readonly #encoder: Encoder;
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
    this.id = request.id;
    this.params = request.params;
    this.method = method;
    this.client = client;
    this.session = session;
    this.exchange = exchange;
    this.#encoder = server.encoder(client.revision);
    server.calls.add(this);
  }

  get ended(): boolean {
    return this.#ended;
  }

  finish(outcome: Outcome): void {
    if (this.#ended) return;
    let reply: ReturnType<Encoder['reply']>;
    try {
      reply = this.#encoder.reply(this.id, this.method, outcome);
    } catch (error) {
      reply = this.#encoder.refusal(this.id, this.server.internalFault(this.method.name, error));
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
    if (!this.#ended && !this.exchange.stalled) this.exchange.send(this.#encoder.notification(name, params));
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
    if (logLevel === undefined || LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(logLevel)) return;
    this.notify('notifications/message', { level, data: this.server.log.secrets.json(data) });
  }

  #end(reply: Parameters<Exchange['end']>[0]): void {
    this.#ended = true;
    this.exchange.end(reply);
    this.server.calls.delete(this);
  }
}
