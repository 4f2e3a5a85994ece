// A job's questions. Rounds, live requests and tasks differ only in how they carry them.

import { isObject, type JsonObject, own } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { parseWebUrl } from '../../common/network.ts';
import { Fault } from '../../protocol/faults.ts';
import { type AnswerTo, missingCapability, type Question, readAnswer } from '../../protocol/questions.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { describeIssue } from '../../protocol/shape.ts';
import type { ClientCapabilities } from '../../protocol/shapes/base.ts';
import { question as questionShape } from '../../protocol/shapes/questions.ts';
import { suitsProvider } from '../../sampling/settings.ts';
import { digestOf } from '../../store/ids.ts';
import { refusal } from '../failures.ts';
import type { Job } from '../job.ts';
import type { Run } from '../run.ts';
import type { Keyed } from './asks.ts';

/** An answer, with the digest of the question that it was given to. */
export type Answered = Record<string, [digest: string, answer: unknown]>;

interface Open {
  question: Question;
  digest: string;
  resolve(answer: unknown): void;
  reject(error: unknown): void;
}

function defaultKey({ method, params }: Question): string {
  if (method !== 'elicitation/create') return method === 'roots/list' ? 'roots' : 'sample';
  if (params.mode === 'url') return 'url';
  const [only, ...others] = Object.keys(params.requestedSchema.properties);
  return only && others.length === 0 ? only : 'form';
}

function checked(given: Question): Question {
  const question: Question = JSON.parse(JSON.stringify(given));
  const issue = questionShape.at(MODERN).check(question);
  if (issue) throw new TypeError(`The question is invalid: ${describeIssue(issue, 'question')}.`);
  if (question.method === 'elicitation/create' && question.params.mode === 'url' && !parseWebUrl(question.params.url)) {
    throw new TypeError('The question is invalid: its url must be an http or https URL.');
  }
  return question;
}

/** Checks the answers to `questions`, and ignores any other. One bad answer refuses them all. */
export function readAnswers(
  questions: Record<string, Question>,
  given: unknown,
): [key: string, answer: unknown][] | Fault {
  const answers: [string, unknown][] = [];
  for (const [key, question] of Object.entries(questions)) {
    const answer = isObject(given) ? own(given, key) : undefined;
    if (answer === undefined) continue;
    if (JSON.stringify(answer).length > limits.answerBytes)
      return new Fault('badParams', `The answer to ${key} is over the limit of ${formatBytes(limits.answerBytes)}.`);
    const read = readAnswer(question, answer);
    if (read.issue)
      return new Fault('badParams', `The answer does not fit its question: ${describeIssue(read.issue, key)}.`);
    answers.push([key, read.answer]);
  }
  return answers;
}

export class Questions {
  /** Answers from earlier rounds or attempts, for code that runs again. */
  answered: Answered = {};
  /** Answers that this request brought, with the digests of what was asked, if sealed state vouches for that. */
  offered: { answers: JsonObject; asked: Record<string, string> | undefined } | undefined;
  /** How many times the client has been asked. */
  rounds = 0;
  readonly #job: Job;
  readonly #open = new Map<string, Open>();
  readonly #keysUsed = new Set<string>();
  /** What each key has stood for in any attempt. A client may take a key that it has seen for the same question. */
  readonly #digests = new Map<string, string>();
  #hasAsked = false;
  #posing: NodeJS.Immediate | undefined;
  #giveBackPlace: (() => void) | undefined;

  constructor(job: Job) {
    this.#job = job;
  }

  get hasAsked(): boolean {
    return this.#hasAsked;
  }

  get open(): Record<string, Question> {
    return Object.fromEntries([...this.#open].map(([key, { question }]) => [key, question]));
  }

  get openDigests(): Record<string, string> {
    return Object.fromEntries([...this.#open].map(([key, { digest }]) => [key, digest]));
  }

  missing(question: Question): ClientCapabilities | undefined {
    return missingCapability(question, this.#job.audience.client);
  }

  /** Whether an earlier round put this very question to the client. */
  wasAsked(question: Question): boolean {
    return Object.values(this.offered?.asked ?? {}).includes(digestOf(question));
  }

  ask<Q extends Question>(given: Q, run: Pick<Run, 'signal'>, { key: chosen }: Keyed = {}): Promise<AnswerTo<Q>> {
    if (this.#job.origin.method.name === 'completion/complete') throw new Error('A completer cannot ask questions.');
    const question = checked(given);
    const digest = digestOf(question);
    const key = this.#unusedKey(chosen ?? defaultKey(question), digest);
    const { sampler } = this.#job.server;
    if (sampler && suitsProvider(question))
      return this.#answerHere(key, digest, () => sampler.sample(question.params, run.signal)) as Promise<AnswerTo<Q>>;
    this.#hasAsked = true;
    const known = this.#knownAnswer(key, question, digest, chosen !== undefined);
    if (known !== undefined) return Promise.resolve(structuredClone(known) as AnswerTo<Q>);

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
    const answers = readAnswers(this.open, given);
    if (answers instanceof Fault) return answers;
    for (const [key, answer] of answers) {
      const { digest, resolve } = this.#open.get(key) as Open;
      this.answered[key] = [digest, structuredClone(answer)];
      this.#open.delete(key);
      resolve(answer);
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
  hold(ms = this.#job.server.answerTimeoutMs): void {
    this.#giveBackPlace ??= this.#job.server.waitingCalls.take(this.#job.origin.caller);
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
    if (own(this.answered, key)?.[0] !== digest) this.answered[key] = [digest, await answer()];
    return structuredClone(this.answered[key]?.[1]);
  }

  #knownAnswer(key: string, question: Question, digest: string, isNamed: boolean): unknown {
    const [earlierDigest, earlier] = own(this.answered, key) ?? [];
    if (earlierDigest === digest) return earlier;
    if (!this.offered) return undefined;
    // With no state, nothing shows that the user saw the question. That will do for a named one, but never for a confirmation.
    const { asked, answers } = this.offered;
    if (asked ? own(asked, key) !== digest : !isNamed || defaultKey(question) === 'confirm') return undefined;
    const read = readAnswers({ [key]: question }, answers);
    if (read instanceof Fault) {
      // Ended here, so that no `catch` in the author's code can mistake a bad answer for a refusal and go on.
      const error = refusal(read.reason, read.message);
      this.#job.abort(error);
      throw error;
    }
    if (read[0]) this.answered[key] = [digest, read[0][1]];
    return read[0]?.[1];
  }

  #changed(): void {
    this.#poseSoon();
    if (this.#open.size > 0) return;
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
        if (this.#job.server.closing) return this.#job.stop('interrupted');
        await this.#job.task;
        if (this.#job.concluded) return;
        await this.#job.audience.pose(this.#job);
      } catch (error) {
        this.#job.abort(error);
      }
    });
  }
}
