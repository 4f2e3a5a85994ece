import type { ToolkitError } from '../../common/errors.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import type { Headers } from '../../protocol/headers.ts';
import { untested, type Verdict } from '../check.ts';
import type { Evidence } from '../report/report.ts';

const MAX_RESPONSES = 8;
/** These statuses come from auth layers, proxies and overload, and say nothing about the MCP server. */
const GATEWAY_STATUSES = [401, 403, 407, 408, 429, 502, 503, 504];

/** A frame or HTTP request that was sent, and everything received for it so far. */
export class Reply {
  /** The frame, or the HTTP method if the request has no body. */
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
  /** The SSE events received. */
  readonly events: { id: string | undefined; empty: boolean }[] = [];
  retryMs: number | undefined;
  /** The last event had no closing blank line. */
  unterminated = false;
  /** The server closed the stream before the response, and we resumed it. */
  resumed = false;
  /** Nothing more can arrive. */
  ended = false;
  failure: ToolkitError | undefined;
  /** Closes the HTTP response. */
  abort: () => void = () => {};
  onNotification: ((message: JsonObject) => void) | undefined;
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

  /** The verdict if the request was rejected before it reached the MCP server. */
  get gatewayVerdict(): Verdict | undefined {
    if (!GATEWAY_STATUSES.includes(this.status ?? 0) && this.failure?.blame !== 'sign-in') return undefined;
    const message = this.failure?.message ?? `The request was rejected with HTTP ${this.status}.`;
    return untested(message, 'Check the credentials and rate limits, and run again.');
  }

  /** Completes the message "… was answered with …". */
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
    if ('method' in message) {
      this.notifications++;
      this.onNotification?.(message);
    } else if (this.responses.length < MAX_RESPONSES) this.responses.push(message);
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

  /** Waits until `test` passes, the reply ends or `ms` elapse, and returns the result of `test`. */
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
      // Timers run before I/O, so if our event loop was blocked the response may be waiting unread.
      const timer = setTimeout(() => setImmediate(finish), ms);
      this.#waiting.add(wake);
    });
  }
}
