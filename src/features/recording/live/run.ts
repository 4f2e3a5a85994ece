// One step against the live server: its request, its rounds and its task, in whichever era is spoken.

import { DEFAULT_TIMEOUT_MS } from '../../../client/connect.ts';
import type { Progress } from '../../../client/connection/channel.ts';
import { LightSignal } from '../../../client/connection/light-signal.ts';
import { Backoff, pause } from '../../../client/connection/waiting.ts';
import { RemoteError } from '../../../client/errors.ts';
import { formatDuration } from '../../../common/duration.ts';
import { ToolkitError } from '../../../common/errors.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { isObject, type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { textOf } from '../../../common/text.ts';
import { modern } from '../../../protocol/eras/modern.ts';
import { hasTrait } from '../../../protocol/revisions.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import { changesIn, crossesEras, methodNamed, withoutCarriers } from '../script/meaning.ts';
import { isGreeting, LISTEN, type Outcome, type Step } from '../script/model.ts';
import { endOfTask } from '../script/script.ts';
import type { LiveSession } from './session.ts';

const FIRST_POLL_MS = 10;
const DEFAULT_POLL_MS = 1_000;
const RUNNING: Outcome = { task: { status: 'working' } };
const STOPPED = new Error('The recorded client went no further.');

export class ReplayedCall {
  readonly step: Step;
  /** Whether the live call became a task. */
  isTask = false;
  /** The live progress notifications, by their value. */
  progress: Map<number, Progress> | undefined;
  onTask: (() => void) | undefined;
  readonly #session: LiveSession;
  readonly #expected: Outcome | undefined;
  readonly #signal = new LightSignal();
  readonly #timeoutMs: number;
  #meta: JsonObject = {};

  constructor(step: Step, expected: Outcome | undefined, session: LiveSession) {
    this.step = step;
    this.#expected = expected;
    this.#session = session;
    const recordedMs = (step.answer?.at ?? 0) - step.request.at;
    this.#timeoutMs =
      session.context.options.timeoutMs ?? Math.max(DEFAULT_TIMEOUT_MS, Math.min(3 * recordedMs, limits.taskMs));
  }

  stop(): void {
    this.#signal.abort(STOPPED);
  }

  /** Nothing if there is nothing to compare. It throws only when the replay cannot go on. */
  async perform(): Promise<Outcome | undefined> {
    const { owners, connection } = this.#session;
    owners.set(this.#signal, this.step);
    try {
      return await this.#perform();
    } catch (error) {
      if (error === STOPPED) return undefined;
      if (error instanceof RemoteError) return { error: error.rpc };
      if (!(error instanceof ToolkitError) || connection.channel.ended.aborted) throw error;
      if (error.blame === 'sign-in' || error.code === 'http.unreachable') throw error;
      return { failure: error.message };
    } finally {
      owners.delete(this.#signal);
    }
  }

  #perform(): Promise<Outcome | undefined> | Outcome | undefined {
    const { step } = this;
    const { context, client, connection, revisions } = this.#session;
    if (isGreeting(step.method))
      return {
        result: { serverInfo: client.server, capabilities: client.capabilities, instructions: client.instructions },
      };
    const params = context.bindings.forward(context.script.paramsAt(step.request));
    if (step.method === LISTEN)
      return this.#session
        .subscribe(step, changesIn(params.notifications))
        .then((notifications) => ({ result: { notifications } }));
    this.#meta = this.#metaFor(params);
    if (step.task && !step.task.created) return this.#follow(textOf(params.taskId));
    const isAbsent = crossesEras(revisions) && methodNamed(step.method) && !connection.find(step.method);
    return isAbsent ? this.#translate(params) : this.#call(params);
  }

  /** What the recorded request said about its client. Across eras, the same in the other era's words. */
  #metaFor(params: JsonObject): JsonObject {
    const { revisions, logLevel, recorded, context } = this.#session;
    const { progressToken, ...meta } = objectOr(params._meta);
    if (progressToken !== undefined) this.progress = new Map();
    // Under its old key, a call would get its old result from the server's store, whatever the tool does now.
    const key = meta[META.idempotencyKey];
    const fresh = typeof key === 'string' && { [META.idempotencyKey]: `${key}-${context.nonce}` };
    if (!crossesEras(revisions)) return { ...meta, ...fresh };
    const own = { ...objectOr(withoutCarriers(params)._meta), ...fresh };
    if (!hasTrait(revisions[1], 'inputRounds')) return own;
    const { tasks: _, extensions, ...capabilities } = recorded.capabilities;
    const takesTasks = params.task !== undefined || this.step.method.startsWith('tasks/');
    const declared = {
      ...capabilities,
      extensions: takesTasks ? { ...objectOr(extensions), [TASKS.id]: {} } : extensions,
    };
    return { ...own, [META.clientCapabilities]: declared, [META.logLevel]: logLevel };
  }

  /** A legacy request that the modern era does not have. */
  async #translate({ uri, level }: JsonObject): Promise<Outcome | undefined> {
    const session = this.#session;
    const { method } = this.step;
    if (method === 'logging/setLevel') session.logLevel = level;
    else if (method === 'resources/unsubscribe') session.unsubscribe(textOf(uri));
    else if (method === 'resources/subscribe') {
      const { resourceSubscriptions } = await session.subscribe(textOf(uri), { resourceSubscriptions: [textOf(uri)] });
      return resourceSubscriptions?.includes(textOf(uri))
        ? { result: {} }
        : { failure: 'The subscription was not honoured.' };
    }
    return undefined;
  }

  async #call({ task, ...params }: JsonObject): Promise<Outcome | undefined> {
    const { step } = this;
    const { revisions, context } = this.#session;
    if (step.method === 'tools/call' && context.missing.has(step.subject ?? '')) {
      // An earlier call may have made it appear.
      const tool = await this.#session.tool(step.subject, true);
      if (tool?.annotations?.readOnlyHint !== true)
        return { failure: `Not called: the server does not ${tool ? 'mark this tool read-only' : 'list this tool'}.` };
    }
    const asked = { ...params, task: crossesEras(revisions) ? await this.#taskRequest() : task };
    let result = await this.#request(asked);
    let backoff: Backoff | undefined;
    const giveUpAt = performance.now() + this.#timeoutMs;
    for (let rounds = 0; result.resultType === 'input_required'; rounds++) {
      const questions = Object.entries(objectOr(result.inputRequests));
      const isEndless =
        questions.length > 0 ? rounds >= limits.rounds + (step.asks?.length ?? 0) : performance.now() > giveUpAt;
      if (isEndless) return { failure: `The server still wanted input after ${rounds} rounds.` };
      const inputResponses = await this.#answer(questions);
      if (questions.length > 0 && !inputResponses)
        return this.#expected && { failure: 'A question has no recorded answer that this era can carry.' };
      backoff ??= new Backoff();
      if (questions.length === 0) await backoff.wait(this.#session.connection.channel.ended);
      result = await this.#request({ ...asked, inputResponses, requestState: result.requestState });
    }
    const { taskId } = objectOr(result.resultType === 'task' ? result : asked.task && !result.content && result.task);
    if (typeof taskId !== 'string') {
      const wasOnlyWatched = this.#expected && 'task' in this.#expected && this.#expected.task.status !== 'cancelled';
      return wasOnlyWatched && !result.isError ? this.#expected : { result };
    }
    this.isTask = true;
    if (step.task) context.bindings.bind(step.task.id, taskId, 'taskId');
    this.onTask?.();
    return this.#follow(taskId);
  }

  /** In 2025-11-25 the client must ask for what a modern server decided alone. */
  async #taskRequest(): Promise<JsonObject | undefined> {
    const { method, subject, task } = this.step;
    if (method !== 'tools/call' || !hasTrait(this.#session.revisions[1], 'clientRequestsTasks')) return undefined;
    const support = (await this.#session.tool(subject))?.execution?.taskSupport;
    return support === 'required' || (support === 'optional' && task) ? {} : undefined;
  }

  async #request(params: JsonObject, isStale = false): Promise<JsonObject> {
    const { method, subject } = this.step;
    const mirrors = method === 'tools/call' && this.#session.connection.usesHeaders;
    const mirrored = mirrors ? (await this.#session.tool(subject, isStale))?.mirrored : undefined;
    const { progress } = this;
    const onProgress =
      progress && ((told: Progress) => progress.size < limits.rememberedRequests && progress.set(told.progress, told));
    return this.#send(method, params, { mirrored, onProgress }).catch((error) => {
      const isMismatch = error instanceof RemoteError && error.rpc.code === modern.faults.headerMismatch.code;
      if (!mirrors || isStale || !isMismatch) throw error;
      return this.#request(params, true);
    });
  }

  #send(method: string, params: JsonObject, more?: object): Promise<JsonObject> {
    const _meta = Object.keys(this.#meta).length > 0 ? this.#meta : undefined;
    return this.#session.connection.send(
      method,
      { ...params, _meta },
      { timeoutMs: this.#timeoutMs, signal: this.#signal, ...more },
    );
  }

  /** Nothing if none of them has an answer. */
  async #answer(questions: [string, unknown][]): Promise<JsonObject | undefined> {
    const replies = await Promise.all(
      questions.slice(0, limits.questionsPerRound).map(async ([key, question]) => {
        const { method, params } = objectOr(question);
        const reply = await this.#session.answers.answer(textOf(method), objectOr(params), this.step);
        return reply && 'result' in reply ? [[key, reply.result] as const] : [];
      }),
    );
    return replies.flat().length > 0 ? Object.fromEntries(replies.flat()) : undefined;
  }

  /** Polls as far as the recorded client did, but at its own pace. */
  async #follow(taskId: string): Promise<Outcome> {
    const { step } = this;
    const { owners, answers, revisions, connection, context } = this.#session;
    const resultBlocks = hasTrait(revisions[1], 'clientRequestsTasks');
    const wantsResult = !this.#expected || !('task' in this.#expected);
    const wantsEnd = wantsResult || step.task?.status !== 'working';
    const allowedMs = context.options.maxTimeMs ?? this.#timeoutMs;
    const giveUpAt = performance.now() + allowedMs;
    const answered = new Set<string>();
    let result: Promise<JsonObject> | undefined;
    const askForResult = (): Promise<JsonObject> => {
      result ??= this.#send('tasks/result', { taskId }, { timeoutMs: allowedMs });
      result.catch(() => {});
      return result;
    };
    if (step.method === 'tasks/result' && resultBlocks && wantsResult) return { result: await askForResult() };
    owners.set(taskId, step);
    try {
      for (let restMs = FIRST_POLL_MS; performance.now() < giveUpAt; restMs *= 1.5) {
        const isLastPoll = !wantsEnd && !step.asks?.some((ask) => answers.isAwaited(ask));
        if (isLastPoll && step.task?.created) return RUNNING;
        const state = await this.#send('tasks/get', { taskId });
        const { status, inputRequests, pollIntervalMs = state.pollInterval } = state;
        if (isLastPoll) return RUNNING;
        if (status !== 'working' && status !== 'input_required') {
          if (!wantsEnd) return RUNNING;
          if (status === 'cancelled' || !wantsResult) return { task: { status: textOf(status) } };
          return resultBlocks ? { result: await askForResult() } : endOfTask(state);
        }
        if (status === 'input_required' && resultBlocks) void askForResult();
        const open = Object.entries(isObject(inputRequests) ? inputRequests : {}).filter(([key]) => !answered.has(key));
        for (const [key] of open) answered.add(key);
        const inputResponses = await this.#answer(open);
        if (inputResponses) await this.#send('tasks/update', { taskId, inputResponses });
        if (inputResponses) restMs = FIRST_POLL_MS;
        const ms = Math.max(FIRST_POLL_MS, Math.min(restMs, Number(pollIntervalMs) || DEFAULT_POLL_MS));
        if (!result || (await settlesWithin(ms, result)))
          await pause(result ? FIRST_POLL_MS : ms, connection.channel.ended);
      }
      return { failure: `The task had not ended after ${formatDuration(allowedMs)}.` };
    } finally {
      owners.delete(taskId);
    }
  }
}
