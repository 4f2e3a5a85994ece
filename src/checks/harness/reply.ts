import type { ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import type { Headers } from '../../protocol/headers.ts';
import { untested, type Verdict } from '../check.ts';
import type { Evidence } from '../report/report.ts';

const MOST_RESPONSES = 8;
/** These come from gatekeepers and overload, and say nothing about the server behind them. */
const GATE_STATUSES = [401, 403, 407, 408, 429, 502, 503, 504];

/** One thing that was sent, and all that has come back for it so far. */
export class Reply {
  /** The frame, or the method of an HTTP request that has none. */
  readonly sent: string;
  readonly sentHeaders: Record<string, string>;
  id: unknown;
  status: number | undefined;
  headers: Headers = {};
  /** An HTTP body that is not an event stream. */
  body = '';
  /** More than one only for a batch. */
  readonly responses: JsonObject[] = [];
  notifications = 0;
  /** The events of its stream: their ids, and whether they held data. */
  readonly events: { id: string | undefined; empty: boolean }[] = [];
  retryMs: number | undefined;
  /** The last event lacked the blank line that ends one. */
  unterminated = false;
  /** The server closed the stream before the response, to be polled. */
  resumed = false;
  /** Nothing more can come. */
  ended = false;
  failure: ToolkitError | undefined;
  /** Closes its HTTP response. */
  abort: () => void = () => {};
  readonly #waiting = new Set<() => void>();

  constructor(sent: string, sentHeaders: Record<string, string> = {}) {
    this.sent = sent;
    this.sentHeaders = sentHeaders;
  }

  get result(): JsonObject | undefined {
    const result = this.responses[0]?.result;
    return isObject(result) ? result : undefined;
  }

  get error(): JsonObject | undefined {
    const error = this.responses[0]?.error;
    return isObject(error) ? error : undefined;
  }

  get code(): unknown {
    return this.error?.code;
  }

  get isAnswered(): boolean {
    return this.responses.length > 0;
  }

  /** The verdict on a check whose request never got as far as the server. */
  get turnedAway(): Verdict | undefined {
    if (!GATE_STATUSES.includes(this.status ?? 0) && this.failure?.blame !== 'sign-in') return undefined;
    const message = this.failure?.message ?? `The request was turned away with HTTP ${this.status}.`;
    return untested(message, 'Check the credentials and rate limits, and run again.');
  }

  /** As in "was answered with …". */
  get summary(): string {
    const parts = [
      this.status !== undefined && `HTTP ${this.status}`,
      this.error && `error ${JSON.stringify(this.code)}`,
      this.result && (this.result.isError === true ? 'an isError result' : 'a result'),
    ];
    return parts.filter(Boolean).join(' and ') || 'nothing';
  }

  get evidence(): Evidence[] {
    const headers = Object.entries(this.sentHeaders).filter(([name]) => name !== 'accept' && name !== 'content-type');
    const received = this.responses[0] ? JSON.stringify(this.responses[0]) : this.body;
    return [
      { label: 'sent', text: this.sent },
      { label: 'headers', text: headers.map(([name, value]) => `${name}: ${value}`).join('\n') },
      { label: this.status === undefined ? 'received' : `received with HTTP ${this.status}`, text: received },
    ].filter(({ text }) => text !== '');
  }

  add(message: JsonObject): void {
    if ('method' in message) this.notifications++;
    else if (this.responses.length < MOST_RESPONSES) this.responses.push(message);
    this.changed();
  }

  end(failure?: ToolkitError): void {
    this.ended = true;
    this.failure = failure;
    this.changed();
  }

  changed(): void {
    for (const wake of this.#waiting) wake();
  }

  /** Waits until `test` holds, the reply ends or the time is up, and says whether it holds. */
  until(test: () => boolean, ms: number): Promise<boolean> {
    if (test() || this.ended) return Promise.resolve(test());
    return new Promise((resolve) => {
      const finish = (): void => {
        clearTimeout(timer);
        this.#waiting.delete(wake);
        resolve(test());
      };
      const wake = (): void => {
        if (test() || this.ended) finish();
      };
      // Timers run before I/O, and after a pause of our own the answer may be waiting unread.
      const timer = setTimeout(() => setImmediate(finish), ms);
      this.#waiting.add(wake);
    });
  }
}
