// The requests that a server makes of us, from their arrival until our answer has been taken.
import { limits } from '../../common/limits.ts';
import { errorFrame, type Frame, type Request, resultFrame } from '../../protocol/jsonrpc.ts';
import type { RequestId } from '../../protocol/shapes/base.ts';
import type { Delivery, Transport } from '../../transport/transport.ts';
import { HttpError } from '../errors.ts';
import type { Stoppable } from './light-signal.ts';
import { type TracedChannel, traceAnswer } from './tracing.ts';
import { patiently } from './waiting.ts';

/**
 * Gives the reply to a server's request, or nothing to leave it open.
 * `signal` aborts when it is withdrawn. `via` is the signal of the request on whose own response it came.
 */
export type Responder = (request: Request, signal: AbortSignal, via?: Stoppable) => Promise<Frame | undefined>;

interface ReplyChannel extends TracedChannel {
  readonly link: Pick<Transport, 'transport' | 'drained'>;
  readonly ended: AbortSignal;
  sendOneWay(frame: Frame): Promise<Delivery | undefined>;
}

const ANSWER_PATIENCE_MS = 10_000;

export const refusalOf = ({ id }: Request): string =>
  errorFrame(id, { code: -32601, message: 'This client does not serve that method.' });

export class Inbox {
  /** Until there is one, only `ping` is served. */
  responder: Responder | undefined;
  readonly #channel: ReplyChannel;
  readonly #onAnswered: () => void;
  readonly #open = new Map<RequestId, AbortController>();
  #owed = 0;

  constructor(channel: ReplyChannel, onAnswered: () => void) {
    this.#channel = channel;
    this.#onAnswered = onAnswered;
  }

  /** Whether the responder is at work on a request. */
  get isBusy(): boolean {
    return this.#open.size > 0;
  }

  /** A server that asks without end, and takes no answer, would fill our memory or use up our sockets. */
  hasRoom(ourRequests: number): boolean {
    return this.#owed < limits.owedAnswers + ourRequests * limits.questionsPerRound;
  }

  async serve(request: Request, via: Stoppable | undefined): Promise<void> {
    // A resumed stream can bring a request a second time.
    if (this.#open.has(request.id)) return;
    this.#owed++;
    const reply = await this.#replyTo(request, via);
    // A lost answer would leave its call waiting, and one that arrives twice is ignored.
    if (reply)
      await patiently(() => this.#send(request.method, reply), ANSWER_PATIENCE_MS, this.#channel.ended).catch(() => {});
    this.#owed--;
  }

  withdraw(id: RequestId): void {
    this.#open.get(id)?.abort();
  }

  withdrawAll(reason: unknown): void {
    for (const withdrawal of this.#open.values()) withdrawal.abort(reason);
  }

  async #replyTo(request: Request, via: Stoppable | undefined): Promise<Frame | undefined> {
    const { responder } = this;
    if (request.method === 'ping') return resultFrame(request.id, '{}');
    if (!responder) return refusalOf(request);
    const withdrawal = new AbortController();
    this.#open.set(request.id, withdrawal);
    const reply = await traceAnswer(this.#channel, request, () => responder(request, withdrawal.signal, via));
    this.#open.delete(request.id);
    this.#onAnswered();
    return withdrawal.signal.aborted ? undefined : reply;
  }

  async #send(method: string, reply: Frame): Promise<void> {
    const delivery = await this.#channel.sendOneWay(reply);
    if (delivery && delivery.status >= 300) throw new HttpError(`our reply to ${method}`, delivery);
    await this.#channel.link.drained?.();
  }
}
