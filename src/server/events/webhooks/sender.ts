// Signed requests to callback URLs, which callers choose. So none reaches a private address unless the operator allows it.
import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { Webhook } from 'standardwebhooks';
import { isGloballyRoutable } from '../../../auth/ssrf-guard.ts';
import { systemCodeOf } from '../../../common/errors.ts';
import { VERSION } from '../../../common/installation.ts';
import { limits } from '../../../common/limits.ts';
import { isLoopback, parseWebUrl } from '../../../common/network.ts';
import { type DeliveryError, WEBHOOK_HEADER } from '../../../protocol/events.ts';
import { HttpPoster } from '../../../transport/http-poster.ts';
import { type Caller, ownerOf } from '../../caller.ts';
import { Quota } from '../../quota.ts';

export interface Message {
  url: string;
  subscriptionId: string;
  /** The same for each attempt. */
  id: string;
  body: string;
  secrets: string[];
}

export type Answer = { error: DeliveryError; status?: number; body?: undefined } | { error?: undefined; body: string };

const ANSWER_BYTES = 16 * 1024;
const TLS_ERROR = /CERT|SELF_SIGNED|UNABLE_TO_|^ERR_(SSL|TLS)|^EPROTO$|^INVALID_(CA|PURPOSE)$/;

/** The socket connects to the very addresses that were checked, so a name cannot change in between. */
const lookUpPublic: LookupFunction = (hostname, options, done) =>
  lookup(hostname, { ...options, all: true }, (error, addresses) => {
    const [first] = addresses ?? [];
    if (error || !first || !addresses.every(({ address }) => isGloballyRoutable(address)))
      done(error ?? new Error(`${hostname} has a private address`), []);
    else if (options.all) done(null, addresses);
    else done(null, first.address, first.family);
  });

export class Sender {
  readonly #allowed: readonly URL[];
  readonly #toPublic = new HttpPoster(lookUpPublic);
  readonly #toAllowed = new HttpPoster();
  readonly #open = new Quota('requests', limits.webhookRequests, limits.webhookRequestsPerCaller, {
    isCapped: () => true,
  });
  /** By owner, in the order in which they get their turns. */
  readonly #waiting = new Map<string, { caller: Caller; turns: (() => void)[] }>();

  /** `allowed` are origins. One without a port stands for every port. */
  constructor(allowed: readonly string[]) {
    this.#allowed = allowed.map((origin) => new URL(origin));
  }

  /** Why the URL cannot be a callback, as far as that shows without resolving its name. */
  refusal(text: string): string | undefined {
    const url = text.length <= limits.uriLength ? parseWebUrl(text) : undefined;
    if (!url) return 'must be an https URL';
    if (url.username || url.password) return 'must not hold credentials';
    if (this.#isAllowed(url)) return undefined;
    const address = url.hostname.replace(/^\[|\]$/g, '');
    const isPrivate = isLoopback(url.hostname) || (isIP(address) !== 0 && !isGloballyRoutable(address));
    const fix = `The server's operator can allow it with --allow-webhook ${url.protocol}//${url.hostname}`;
    if (url.protocol !== 'https:') return `must be an https URL${isLoopback(url.hostname) ? `. ${fix}` : ''}`;
    return isPrivate ? `is a local or private address. ${fix}` : undefined;
  }

  /** One attempt, when it is the caller's turn. `prepare` gives nothing if the message is no longer wanted by then. */
  async send(caller: Caller, prepare: () => Promise<Message | undefined>): Promise<Answer | undefined> {
    await this.#turnOf(caller);
    try {
      const message = await prepare();
      return message && (await this.#post(message));
    } finally {
      this.#open.add(caller, -1);
      this.#giveNextTurn();
    }
  }

  close(): void {
    this.#toPublic.close();
    this.#toAllowed.close();
  }

  #isAllowed({ protocol, hostname, port }: URL): boolean {
    return this.#allowed.some(
      (origin) =>
        origin.protocol === protocol && origin.hostname === hostname && (!origin.port || origin.port === port),
    );
  }

  #turnOf(caller: Caller): Promise<void> | undefined {
    if (!this.#open.refusal(caller)) return void this.#open.add(caller, 1);
    const queue = this.#waiting.get(ownerOf(caller)) ?? { caller, turns: [] };
    this.#waiting.set(ownerOf(caller), queue);
    return new Promise((resolve) => queue.turns.push(resolve));
  }

  #giveNextTurn(): void {
    for (const [owner, queue] of this.#waiting) {
      if (this.#open.refusal(queue.caller)) continue;
      this.#open.add(queue.caller, 1);
      queue.turns.shift()?.();
      this.#waiting.delete(owner);
      if (queue.turns.length > 0) this.#waiting.set(owner, queue);
      return;
    }
  }

  async #post({ url: address, subscriptionId, id, body, secrets }: Message): Promise<Answer> {
    if (this.refusal(address)) return { error: 'connection_refused' };
    const url = new URL(address);
    const now = new Date();
    const headers = {
      'content-type': 'application/json',
      'user-agent': `mcprig/${VERSION}`,
      [WEBHOOK_HEADER.id]: id,
      [WEBHOOK_HEADER.timestamp]: String(Math.floor(now.getTime() / 1_000)),
      [WEBHOOK_HEADER.signature]: secrets.map((secret) => signerOf(secret).sign(id, now, body)).join(' '),
      [WEBHOOK_HEADER.subscription]: subscriptionId,
    };
    const poster = this.#isAllowed(url) ? this.#toAllowed : this.#toPublic;
    try {
      const answer = await poster.post(url, {
        headers,
        body,
        timeoutMs: limits.webhookAnswerMs,
        maxBytes: ANSWER_BYTES,
      });
      const { status } = answer;
      if (status >= 200 && status < 300) return { body: answer.body };
      return { error: status >= 500 ? 'http_5xx' : 'http_4xx', status };
    } catch (error) {
      const code = systemCodeOf(error) ?? '';
      return { error: code === 'ETIMEDOUT' ? 'timeout' : TLS_ERROR.test(code) ? 'tls_error' : 'connection_refused' };
    }
  }
}

/** The library wants base64 with its padding, which a client may leave out. */
const signerOf = (secret: string): Webhook =>
  new Webhook(Buffer.from(secret.slice('whsec_'.length), 'base64'), { format: 'raw' });
