// Requests from the server, from their arrival until our response has been delivered.
import { limits } from '../../common/limits.ts';
import { errorFrame, type Frame, type Request, resultFrame } from '../../protocol/jsonrpc.ts';
import type { RequestId } from '../../protocol/shapes/base.ts';
import type { Delivery, Transport } from '../../transport/transport.ts';
import { HttpError } from '../errors.ts';
import type { AbortSignalLike } from './light-signal.ts';
import { type TracedChannel, traceAnswer } from './tracing.ts';
import { retryTransient } from './waiting.ts';

/**
 * Returns the reply to a server's request, or undefined to leave it open.
 * `signal` aborts when the server cancels it. `via` is the signal of our request on whose response stream it came.
 */
export type Responder = (request: Request, signal: AbortSignal, via?: AbortSignalLike) => Promise<Frame | undefined>;

interface ReplyChannel extends TracedChannel {
  readonly transport: Pick<Transport, 'drained'>;
  readonly ended: AbortSignal;
  sendOneWay(frame: Frame): Promise<Delivery | undefined>;
}

const REPLY_RETRY_MS = 10_000;

export const methodNotFound = ({ id }: Request): string =>
  errorFrame(id, { code: -32601, message: 'This client does not serve that method.' });

export class IncomingRequests {
  /** Until there is one, only `ping` is served. */
  responder: Responder | undefined;
  readonly #channel: ReplyChannel;
  readonly #onAnswered: () => void;
  readonly #open = new Map<RequestId, AbortController>();
  #unanswered = 0;

  constructor(channel: ReplyChannel, onAnswered: () => void) {
    this.#channel = channel;
    this.#onAnswered = onAnswered;
  }

  /** Whether the responder is handling a request. */
  get isBusy(): boolean {
    return this.#open.size > 0;
  }

  /** A server that keeps sending requests and reads no responses would use up our memory or sockets. */
  hasRoom(ourRequests: number): boolean {
    return this.#unanswered < limits.owedAnswers + ourRequests * limits.questionsPerRound;
  }

  async serve(request: Request, via: AbortSignalLike | undefined): Promise<void> {
    // A resumed stream can bring a request a second time.
    if (this.#open.has(request.id)) return;
    this.#unanswered++;
    const reply = await this.#replyTo(request, via);
    // A lost answer would leave its call waiting, and one that arrives twice is ignored.
    if (reply)
      await retryTransient(() => this.#send(request.method, reply), REPLY_RETRY_MS, this.#channel.ended).catch(
        () => {},
      );
    this.#unanswered--;
  }

  cancel(id: RequestId): void {
    this.#open.get(id)?.abort();
  }

  cancelAll(reason: unknown): void {
    for (const cancellation of this.#open.values()) cancellation.abort(reason);
  }

  async #replyTo(request: Request, via: AbortSignalLike | undefined): Promise<Frame | undefined> {
    const { responder } = this;
    if (request.method === 'ping') return resultFrame(request.id, '{}');
    if (!responder) return methodNotFound(request);
    const cancellation = new AbortController();
    this.#open.set(request.id, cancellation);
    const reply = await traceAnswer(this.#channel, request, () => responder(request, cancellation.signal, via));
    this.#open.delete(request.id);
    this.#onAnswered();
    return cancellation.signal.aborted ? undefined : reply;
  }

  async #send(method: string, reply: Frame): Promise<void> {
    const delivery = await this.#channel.sendOneWay(reply);
    if (delivery && delivery.status >= 300) throw new HttpError(`our reply to ${method}`, delivery);
    await this.#channel.transport.drained?.();
  }
}
