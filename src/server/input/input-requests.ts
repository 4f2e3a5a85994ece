// A job's questions. Rounds, live requests and tasks differ only in how they carry them.

import type { Eventually } from '../../common/eventually.ts';
import { type JsonObject, own } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import { type AnswerTo, type InputRequest, missingCapability } from '../../protocol/input-requests.ts';
import type { ClientCapabilities } from '../../protocol/shapes/base.ts';
import { suitsProvider } from '../../sampling/settings.ts';
import type { Call, StopReason } from '../dispatch/call.ts';
import type { ResponseSink } from '../execution/response-sink.ts';
import { refusal } from '../failures.ts';
import type { Quota } from '../quota.ts';
import type { Keyed } from './api.ts';
import { type Prepared, prepare, readAnswers } from './prepared.ts';
import type { Sampler } from './sampler.ts';

/** Each answer as JSON, with the digest of the question that it was given to. */
export type Answered = Record<string, [digest: string, json: string]>;

interface Open {
  question: InputRequest;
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
  /** Answers that this request brought, with the digests of what was asked, if sealed state vouches for that. */
  offered: { answers: JsonObject; asked: Record<string, string> | undefined } | undefined;
  /** How many times the client has been asked. */
  rounds = 0;
  readonly #job: Job;
  readonly #services: InputServices;
  readonly #open = new Map<string, Open>();
  readonly #keysUsed = new Set<string>();
  /** What each key has stood for in any attempt. A client may take a key that it has seen for the same question. */
  readonly #digests = new Map<string, string>();
  #hasAsked = false;
  #posing: NodeJS.Immediate | undefined;
  #giveBackPlace: (() => void) | undefined;

  constructor(job: Job, services: InputServices) {
    this.#services = services;
    this.#job = job;
  }

  get hasAsked(): boolean {
    return this.#hasAsked;
  }

  get open(): Record<string, InputRequest> {
    const open: Record<string, InputRequest> = {};
    for (const [key, { question }] of this.#open) open[key] = question;
    return open;
  }

  get openDigests(): Record<string, string> {
    const digests: Record<string, string> = {};
    for (const [key, { digest }] of this.#open) digests[key] = digest;
    return digests;
  }

  missing(question: InputRequest): ClientCapabilities | undefined {
    return missingCapability(question, this.#job.sink.client);
  }

  /** Whether an earlier round put this very question to the client. */
  wasAsked(question: InputRequest): boolean {
    return Object.values(this.offered?.asked ?? {}).includes(prepare(question).digest);
  }

  ask<Q extends InputRequest>(
    given: Q,
    run: { signal: AbortSignal },
    { key: chosen }: Keyed = {},
  ): Promise<AnswerTo<Q>> {
    if (this.#job.origin.method.name === 'completion/complete') throw new Error('A completer cannot ask questions.');
    const prepared = prepare(given);
    const { question, digest } = prepared;
    const key = this.#unusedKey(String(chosen ?? prepared.defaultKey), digest);
    const { sampler } = this.#services;
    if (sampler && suitsProvider(question))
      return this.#answerHere(key, digest, () => sampler.sample(question.params, run.signal)) as Promise<AnswerTo<Q>>;
    this.#hasAsked = true;
    const known = this.#knownAnswer(key, prepared, chosen !== undefined);
    if (known !== undefined) return Promise.resolve(JSON.parse(known));

    const requiredCapabilities = this.missing(question);
    if (requiredCapabilities) {
      throw refusal(
        'missingCapability',
        `This needs a client that can be asked, with the capability ${JSON.stringify(requiredCapabilities)}.`,
        { requiredCapabilities },
      );
    }
    // In any era, code that asks without end must not run for ever.
    if (this.#keysUsed.size > limits.rounds * limits.questionsPerRound)
      throw new Error(`The limit is ${limits.rounds * limits.questionsPerRound} questions a call.`);
    if (this.#open.size >= limits.questionsPerRound)
      throw new Error(`The limit is ${limits.questionsPerRound} questions at once.`);
    this.#poseSoon();
    return new Promise((resolve, reject) =>
      this.#open.set(key, { question, digest, resolve: resolve as Open['resolve'], reject }),
    );
  }

  /** Lets the code go on with the answers that fit. Questions that are still open are then posed again. */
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

  /** The client could not answer, which the code that asked may be able to get around. */
  reject(key: string, error: unknown): void {
    this.#open.get(key)?.reject(error);
    if (this.#open.delete(key)) this.#digests.set(key, 'withdrawn');
    this.#changed();
  }

  /** Keeps the job in memory until its questions are answered. */
  hold(ms = this.#services.answerTimeoutMs): void {
    this.#giveBackPlace ??= this.#services.waitingCalls.take(this.#job.origin.caller);
    this.#job.waitForAnswers(ms);
  }

  /** For a failed run, so that its code can unwind. */
  rejectOpen(error: unknown): void {
    for (const key of this.#open.keys()) this.reject(key, error);
  }

  /** A new attempt asks under the same keys, and so finds the answers that it already has. */
  startOver(): void {
    this.#keysUsed.clear();
    this.#hasAsked = false;
  }

  close(): void {
    clearImmediate(this.#posing);
    this.#giveBackPlace?.();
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

  /** Kept like a client's answer, so that code that runs again neither pays twice nor gets other words. */
  async #answerHere(key: string, digest: string, answer: () => Promise<unknown>): Promise<unknown> {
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
    // With no state, nothing shows that the user saw the question. That will do for a named one, but never for a confirmation.
    const { asked, answers } = this.offered;
    if (asked ? own(asked, key) !== digest : !isNamed || defaultKey === 'confirm') return undefined;
    const read = readAnswers([[key, prepared]], answers);
    if (read instanceof Fault) {
      // Ended here, so that no `catch` in the author's code can mistake a bad answer for a refusal and go on.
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
      this.#poseSoon();
      return;
    }
    this.#giveBackPlace?.();
    this.#giveBackPlace = undefined;
    this.#job.stopWaiting();
  }

  /** After the code has run as far as it can, so that questions asked together go out together. */
  #poseSoon(): void {
    this.#posing ??= setImmediate(async () => {
      this.#posing = undefined;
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
