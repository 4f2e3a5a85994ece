// A job's elicitation, sampling and roots requests. Modern rounds, legacy requests and tasks
// differ only in how they send them.

import type { Eventually } from '../../common/eventually.ts';
import { type JsonObject, own } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import { type AnswerTo, type InputRequest, missingCapability } from '../../protocol/input-requests.ts';
import type { ClientCapabilities } from '../../protocol/shapes/base.ts';
import { canProviderAnswer } from '../../sampling/settings.ts';
import type { Call, StopReason } from '../dispatch/call.ts';
import type { ResponseSink } from '../execution/response-sink.ts';
import { refusal } from '../failures.ts';
import type { Quota } from '../quota.ts';
import type { Keyed } from './api.ts';
import { type Prepared, prepare, readAnswers } from './prepared.ts';
import type { Sampler } from './sampler.ts';

/** Each response as JSON, with the digest of its input request. */
export type Answered = Record<string, [digest: string, json: string]>;

interface Open {
  request: InputRequest;
  digest: string;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

export interface InputServices {
  readonly answerTimeoutMs: number;
  readonly waitingCalls: Quota;
  /** Without one, sampling requests go to the client. */
  readonly sampler: Sampler | undefined;
  isClosing(): boolean;
}

interface Job {
  readonly origin: Call;
  readonly sink: ResponseSink;
  readonly concluded: boolean;
  readonly task: Promise<void> | undefined;
  sendInputRequests(): Eventually<void>;
  waitForAnswers(ms: number): void;
  stopWaiting(): void;
  stop(reason: StopReason): void;
  abort(error: unknown): void;
}

export class InputRequests {
  /** Answers from earlier rounds or attempts, for code that runs again. */
  answered: Answered = {};
  /**
   * The responses that this request brought. `asked` has the digests of their input
   * requests, if `requestState` had them.
   */
  offered: { answers: JsonObject; asked: Record<string, string> | undefined } | undefined;
  /** How many `input_required` results the call has had. */
  rounds = 0;
  readonly #job: Job;
  readonly #services: InputServices;
  readonly #open = new Map<string, Open>();
  readonly #keysUsed = new Set<string>();
  /**
   * The request that each key stood for in any attempt. A key is not reused for another,
   * since a client may cache by key.
   */
  readonly #digests = new Map<string, string>();
  #hasAsked = false;
  #sending: NodeJS.Immediate | undefined;
  #releaseQuota: (() => void) | undefined;

  constructor(job: Job, services: InputServices) {
    this.#services = services;
    this.#job = job;
  }

  get hasAsked(): boolean {
    return this.#hasAsked;
  }

  get open(): Record<string, InputRequest> {
    const open: Record<string, InputRequest> = {};
    for (const [key, { request }] of this.#open) open[key] = request;
    return open;
  }

  get openDigests(): Record<string, string> {
    const digests: Record<string, string> = {};
    for (const [key, { digest }] of this.#open) digests[key] = digest;
    return digests;
  }

  missing(request: InputRequest): ClientCapabilities | undefined {
    return missingCapability(request, this.#job.sink.client);
  }

  /** Whether the last round sent this same request to the client. */
  wasAsked(request: InputRequest): boolean {
    return Object.values(this.offered?.asked ?? {}).includes(prepare(request).digest);
  }

  ask<Q extends InputRequest>(
    given: Q,
    run: { signal: AbortSignal },
    { key: chosen }: Keyed = {},
  ): Promise<AnswerTo<Q>> {
    if (this.#job.origin.method.name === 'completion/complete')
      throw new Error('A completer cannot use elicitation, sampling or roots.');
    const prepared = prepare(given);
    const { request, digest } = prepared;
    const key = this.#unusedKey(String(chosen ?? prepared.defaultKey), digest);
    const { sampler } = this.#services;
    if (sampler && canProviderAnswer(request))
      return this.#answerLocally(key, digest, () => sampler(request.params, run.signal)) as Promise<AnswerTo<Q>>;
    this.#hasAsked = true;
    const known = this.#knownAnswer(key, prepared, chosen !== undefined);
    if (known !== undefined) return Promise.resolve(JSON.parse(known));

    const requiredCapabilities = this.missing(request);
    if (requiredCapabilities) {
      throw refusal(
        'missingCapability',
        `This needs a client with the capability ${JSON.stringify(requiredCapabilities)}.`,
        { requiredCapabilities },
      );
    }
    // In any era, code that sends input requests in an endless loop must be stopped.
    if (this.#keysUsed.size > limits.rounds * limits.questionsPerRound)
      throw new Error(`The limit is ${limits.rounds * limits.questionsPerRound} input requests in one call.`);
    if (this.#open.size >= limits.questionsPerRound)
      throw new Error(`The limit is ${limits.questionsPerRound} input requests at once.`);
    this.#sendSoon();
    return new Promise((resolve, reject) =>
      this.#open.set(key, { request, digest, resolve: resolve as Open['resolve'], reject }),
    );
  }

  /** Resolves the requests that these responses answer. Those that stay open are sent again. */
  supply(given: unknown): Fault | undefined {
    const answers = readAnswers(this.#open, given);
    if (answers instanceof Fault) return answers;
    for (const [key, json] of answers) {
      const { digest, resolve } = this.#open.get(key) as Open;
      this.answered[key] = [digest, json];
      this.#open.delete(key);
      resolve(JSON.parse(json));
    }
    this.#changed();
    return undefined;
  }

  /** The client could not answer. The code may catch the error and continue. */
  reject(key: string, error: unknown): void {
    this.#open.get(key)?.reject(error);
    if (this.#open.delete(key)) this.#digests.set(key, 'withdrawn');
    this.#changed();
  }

  /** Keeps the job in memory until its input requests are answered. */
  hold(ms = this.#services.answerTimeoutMs): void {
    this.#releaseQuota ??= this.#services.waitingCalls.take(this.#job.origin.caller);
    this.#job.waitForAnswers(ms);
  }

  /** For a failed run, so that its code can unwind. */
  rejectOpen(error: unknown): void {
    for (const key of this.#open.keys()) this.reject(key, error);
  }

  /** A new attempt uses the same keys, and so finds the responses that it already has. */
  startOver(): void {
    this.#keysUsed.clear();
    this.#hasAsked = false;
  }

  close(): void {
    clearImmediate(this.#sending);
    this.#releaseQuota?.();
    this.#open.clear();
  }

  #unusedKey(wanted: string, digest: string): string {
    let key = wanted === '__proto__' ? 'form' : wanted;
    const isTaken = (): boolean => this.#keysUsed.has(key) || (this.#digests.get(key) ?? digest) !== digest;
    for (let count = 2; isTaken(); count++) key = `${wanted}_${count}`;
    this.#digests.set(key, digest);
    this.#keysUsed.add(key);
    return key;
  }

  /** Kept like a client's response, so that code that runs again gets the same text and is not billed twice. */
  async #answerLocally(key: string, digest: string, answer: () => Promise<unknown>): Promise<unknown> {
    const [earlierDigest, earlier = ''] = own(this.answered, key) ?? [];
    const json = earlierDigest === digest ? earlier : JSON.stringify(await answer());
    this.answered[key] = [digest, json];
    return JSON.parse(json);
  }

  #knownAnswer(key: string, prepared: Prepared, isNamed: boolean): string | undefined {
    const { digest, defaultKey } = prepared;
    const [earlierDigest, earlier] = own(this.answered, key) ?? [];
    if (earlierDigest === digest) return earlier;
    if (!this.offered) return undefined;
    // Without `requestState`, nothing shows that the user saw the request. That is accepted for an
    // explicit key, but never for a confirmation.
    const { asked, answers } = this.offered;
    if (asked ? own(asked, key) !== digest : !isNamed || defaultKey === 'confirm') return undefined;
    const read = readAnswers([[key, prepared]], answers);
    if (read instanceof Fault) {
      // Aborted here, so that no `catch` in the author's code can mistake an invalid response for a decline and continue.
      const error = refusal(read.reason, read.message);
      this.#job.abort(error);
      throw error;
    }
    const json = read[0]?.[1];
    if (json) this.answered[key] = [digest, json];
    return json;
  }

  #changed(): void {
    if (this.#open.size > 0) {
      this.#sendSoon();
      return;
    }
    this.#releaseQuota?.();
    this.#releaseQuota = undefined;
    this.#job.stopWaiting();
  }

  /** Waits until the code has run as far as it can, so that concurrent input requests are sent together. */
  #sendSoon(): void {
    this.#sending ??= setImmediate(async () => {
      this.#sending = undefined;
      if (this.#job.concluded || this.#open.size === 0) return;
      try {
        if (this.#services.isClosing()) return this.#job.stop('interrupted');
        if (this.#job.task) await this.#job.task;
        if (!this.#job.concluded) await this.#job.sendInputRequests();
      } catch (error) {
        this.#job.abort(error);
      }
    });
  }
}
