import { settlesWithin } from '../../common/eventually.ts';
import { isEventStream } from '../../transport/transport.ts';
import { HttpError, isGateStatus } from '../errors.ts';
import type { Channel } from './channel.ts';
import { Backoff, patiently } from './waiting.ts';

/** `ended` resolves when this stretch of the stream is over. Nothing means that the server has no such stream. */
type Opened = { ended: Promise<unknown> } | undefined;

interface StreamOwner {
  readonly channel: Pick<Channel, 'link' | 'headers' | 'graceMs'>;
  readonly options: { timeoutMs: number };
  inSession<T>(attempt: () => Promise<T>, signal: AbortSignal): Promise<T>;
}

/** The GET stream of a legacy HTTP session, for what belongs to no request. Once wanted, it is kept open. */
export class StandingStream {
  /** Requests wait for this, since a question that is sent before the stream is open is lost. It never rejects. */
  headStart: Promise<unknown> | undefined;
  readonly #connection: StreamOwner;
  readonly #life = new AbortController();
  readonly #backoff = new Backoff();
  #opening: Promise<Opened> | undefined;
  #stretch: { stop: AbortController; ended: Promise<unknown> } | undefined;
  #hasOpened = false;
  #lastEventId: string | undefined;
  #retryMs = 0;

  constructor(connection: StreamOwner) {
    this.#connection = connection;
  }

  get isClosed(): boolean {
    return this.#life.signal.aborted;
  }

  open(): Promise<Opened> {
    return this.#opening ?? this.#openAfter(undefined);
  }

  /** For a call whose questions may come this way. It goes ahead whatever becomes of the stream. */
  tryOpen(): Promise<unknown> | undefined {
    if (!this.#opening) this.#holdRequestsFor(this.open());
    return this.headStart;
  }

  /** A new session knows nothing of the old one's stream. */
  startOver(): void {
    this.#lastEventId = undefined;
    this.#retryMs = 0;
    this.#stretch?.stop.abort();
    const reopened = this.#stretch?.ended.then(() => {
      // The server is back, however long the wait for it has grown.
      this.#backoff.cutShort();
      return this.#opening;
    });
    if (reopened) this.#holdRequestsFor(reopened);
    else this.#opening = undefined;
  }

  close(): void {
    this.#life.abort();
    this.#stretch?.stop.abort();
  }

  #holdRequestsFor(opening: Promise<unknown>): void {
    const headStart = settlesWithin(this.#connection.channel.graceMs, opening).then(() => {
      if (this.headStart === headStart) this.headStart = undefined;
    });
    this.headStart = headStart;
  }

  #openAfter(wait: Promise<void> | undefined): Promise<Opened> {
    const attempt = () => this.#connection.inSession(() => this.#request(), this.#life.signal);
    const opening = Promise.resolve(wait).then(() =>
      patiently(attempt, this.#connection.options.timeoutMs, this.#life.signal, this.#backoff),
    );
    opening.catch(() => {
      this.#opening = undefined;
    });
    this.#opening = opening;
    return opening;
  }

  async #request(): Promise<Opened> {
    const { link, headers, graceMs } = this.#connection.channel;
    this.#life.signal.throwIfAborted();
    const stop = new AbortController();
    let onStream = (): void => {};
    const streaming = new Promise<undefined>((resolve) => {
      onStream = () => {
        this.#hasOpened = true;
        resolve(undefined);
      };
    });
    const reading = link.fetch?.('GET', {
      headers: this.#lastEventId ? { ...headers, 'last-event-id': this.#lastEventId } : headers,
      signal: stop.signal,
      onHead: (status, head) => status === 200 && isEventStream(head) && onStream(),
    });
    const head = Promise.race([streaming, reading]);
    // Some servers hold back the head of the response until its first event.
    const refusal = (await settlesWithin(3 * graceMs, head)) ? await head : undefined;
    if (refusal) {
      // Servers have many ways to say that they have no stream, but not after they have given one.
      if (!this.#hasOpened && !isGateStatus(refusal.status)) return undefined;
      throw new HttpError('the request for its event stream', refusal);
    }
    const ended = Promise.resolve(reading)
      .catch(() => undefined)
      .then((delivery) => {
        if (!stop.signal.aborted) {
          this.#lastEventId = delivery?.lastEventId ?? this.#lastEventId;
          this.#retryMs = delivery?.retryMs ?? this.#retryMs;
        }
        if (this.#hasOpened || !delivery) this.#openAfter(this.#backoff.wait(this.#life.signal, this.#retryMs));
        else this.#opening = Promise.resolve(undefined);
      });
    this.#stretch = { stop, ended };
    return { ended };
  }
}
