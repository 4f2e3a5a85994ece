// Runs one recorded step against the live server, through the client's driver, in whichever era is spoken.

import { DEFAULT_TIMEOUT_MS } from '../../../client/connect.ts';
import type { Progress } from '../../../client/connection/channel.ts';
import { Call, type CallEnd, type CallHooks } from '../../../client/driver/call.ts';
import { RemoteError } from '../../../client/errors.ts';
import type { Task } from '../../../client/options.ts';
import { formatDuration, LONGEST_MS } from '../../../common/duration.ts';
import { ToolkitError } from '../../../common/errors.ts';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { textOf } from '../../../common/text.ts';
import { falseReadOnlyHint, isReadOnly } from '../../../contract/effects.ts';
import { hasTrait } from '../../../protocol/revisions.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { isOver, TASKS } from '../../../protocol/tasks.ts';
import { POLL, STREAM } from '../script/events.ts';
import { isHandshake, LISTEN, type Outcome, type Step } from '../script/model.ts';
import { changesIn, crossesEras, methodNamed, withoutProtocolMeta } from '../script/normalize.ts';
import type { LiveSession } from './session.ts';

const FIRST_POLL_MS = 10;

/** Ends a call early with this outcome, or with none to compare. */
class EarlyEnd extends Error {
  readonly outcome: Outcome | undefined;

  constructor(outcome?: Outcome) {
    super('The replay ended the call.');
    this.outcome = outcome;
  }
}

export class ReplayedCall {
  readonly step: Step;
  /** Whether the live call became a task. */
  isTask = false;
  /** The live progress notifications, by their value. */
  progress: Map<number, Progress> | undefined;
  onTask: (() => void) | undefined;
  readonly #session: LiveSession;
  readonly #expected: Outcome | undefined;
  readonly #timeoutMs: number;
  readonly #taskTimeMs: number;
  readonly #beganAt = performance.now();
  #call: Call | undefined;
  #isStopped = false;
  #rounds = 0;
  #pollMs = FIRST_POLL_MS;
  #taskTimer: NodeJS.Timeout | undefined;

  constructor(step: Step, expected: Outcome | undefined, session: LiveSession) {
    const { timeoutMs, maxTimeMs } = session.context.options;
    const recordedMs = (step.answer?.at ?? 0) - step.request.at;
    this.step = step;
    this.#expected = expected;
    this.#session = session;
    this.#timeoutMs = timeoutMs ?? Math.max(DEFAULT_TIMEOUT_MS, Math.min(3 * recordedMs, limits.taskMs));
    this.#taskTimeMs = Math.min(maxTimeMs ?? this.#timeoutMs, LONGEST_MS);
  }

  stop(): void {
    this.#isStopped = true;
    this.#call?.fail(new EarlyEnd());
  }

  /** Undefined if there is nothing to compare. It throws only when the replay cannot go on. */
  async perform(): Promise<Outcome | undefined> {
    const { connection } = this.#session;
    try {
      return await this.#perform();
    } catch (error) {
      if (error instanceof EarlyEnd) return error.outcome;
      if (error instanceof RemoteError) return { error: error.rpc };
      if (!(error instanceof ToolkitError) || connection.channel.ended.aborted) throw error;
      if (error.blame === 'sign-in' || error.code === 'http.unreachable') throw error;
      return { failure: error.message };
    } finally {
      clearTimeout(this.#taskTimer);
    }
  }

  #perform(): Promise<Outcome | undefined> | Outcome | undefined {
    const { step } = this;
    const { context, client, connection, revisions } = this.#session;
    if (isHandshake(step.method))
      return {
        result: { serverInfo: client.server, capabilities: client.capabilities, instructions: client.instructions },
      };
    const params = context.bindings.forward(context.script.paramsAt(step.request));
    if (step.method === LISTEN)
      return this.#session
        .subscribe(step, changesIn(params.notifications))
        .then((notifications) => ({ result: { notifications } }));
    if (step.task && !step.task.created) return this.#followExisting(params);
    const isAbsent = crossesEras(revisions) && methodNamed(step.method) && !connection.find(step.method);
    if (isAbsent) return this.#translate(params);
    return step.method === POLL || step.method === STREAM ? this.#followEvents(params) : this.#send(params);
  }

  async #followEvents(recorded: JsonObject): Promise<Outcome> {
    const { step } = this;
    const session = this.#session;
    const { cursors } = session.context;
    const expected = this.#expected && 'result' in this.#expected ? this.#expected.result : undefined;
    const send = async (params: JsonObject, onEvent?: CallHooks['onEvent']): Promise<JsonObject> => {
      const call = this.#newCall(recorded, this.#timeoutMs, onEvent);
      if (onEvent) session.keep(step, () => call.fail(new EarlyEnd()));
      return objectOr((await session.driver.run(call, { ...params, _meta: undefined })).result);
    };
    return { result: await cursors[step.method === POLL ? 'poll' : 'stream'](step, recorded, expected, send) };
  }

  /** The recorded request's `_meta`, translated if the live server speaks the other era. */
  #metaFor(params: JsonObject): JsonObject {
    const { revisions, logLevel, recorded, context } = this.#session;
    const { progressToken, ...meta } = objectOr(params._meta);
    if (progressToken !== undefined) this.progress = new Map();
    // Under its old key, a call would get its old result from the server's store, whatever the tool does now.
    const key = meta[META.idempotencyKey];
    const fresh = typeof key === 'string' && { [META.idempotencyKey]: `${key}-${context.nonce}` };
    if (!crossesEras(revisions)) return { ...meta, ...fresh };
    const own = { ...objectOr(withoutProtocolMeta(params)._meta), ...fresh };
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

  async #send(recorded: JsonObject): Promise<Outcome | undefined> {
    const { step } = this;
    const { revisions, context, driver } = this.#session;
    if (step.method === 'tools/call' && context.missing.has(step.subject ?? '')) {
      // An earlier call may have made it appear.
      const tool = await this.#session.tool(step.subject, true);
      if (!tool) return { failure: 'Not called: the server does not list this tool.' };
      if (!isReadOnly(tool))
        return { failure: `Not called: this tool ${falseReadOnlyHint(tool) ?? 'is not marked read-only'}.` };
    }
    const task = crossesEras(revisions) ? await this.#taskRequest() : recorded.task;
    const end = await driver.run(this.#newCall(recorded), { ...recorded, task, _meta: undefined });
    // The recorded client never fetched its task's result, so a live result has nothing to be compared with.
    const hasNoRecordedResult = this.#expectedStatus !== undefined && this.#expectedStatus !== 'cancelled';
    return hasNoRecordedResult && end.result && !end.result.isError ? this.#expected : this.#outcomeOf(end);
  }

  /** The step polls a task that another conversation started. */
  async #followExisting(params: JsonObject): Promise<Outcome> {
    const { driver, revisions } = this.#session;
    const taskId = textOf(params.taskId);
    const blocks = this.step.method === 'tasks/result' && hasTrait(revisions[1], 'clientRequestsTasks');
    const isOneRequest = blocks && this.#expectedStatus === undefined;
    const call = this.#newCall(params, isOneRequest ? this.#taskTimeMs : this.#timeoutMs);
    call.taskId = taskId;
    return this.#outcomeOf(await (isOneRequest ? driver.run(call, { taskId }) : driver.follow(call, taskId)));
  }

  /** The last status of the recorded task, if the recording does not hold its result. */
  get #expectedStatus(): string | undefined {
    return this.#expected && 'task' in this.#expected ? this.#expected.task.status : undefined;
  }

  get #wasLeftRunning(): boolean {
    return this.#expectedStatus !== undefined && this.step.task?.status === 'working';
  }

  #outcomeOf({ result, task }: CallEnd): Outcome {
    return task ? { task: { status: this.#wasLeftRunning ? 'working' : task.status } } : { result };
  }

  /** A modern server decides by itself to run a call as a task. In 2025-11-25 the client must request one. */
  async #taskRequest(): Promise<JsonObject | undefined> {
    const { method, subject, task } = this.step;
    if (method !== 'tools/call' || !hasTrait(this.#session.revisions[1], 'clientRequestsTasks')) return undefined;
    const support = (await this.#session.tool(subject))?.execution?.taskSupport;
    return support === 'required' || (support === 'optional' && task) ? {} : undefined;
  }

  #newCall(params: JsonObject, timeoutMs = this.#timeoutMs, onEvent?: CallHooks['onEvent']): Call {
    if (this.#isStopped) throw new EarlyEnd();
    const meta = this.#metaFor(params);
    const { progress } = this;
    const onProgress =
      progress && ((live: Progress) => progress.size < limits.rememberedRequests && progress.set(live.progress, live));
    // `#answer` and `#stopAt` apply limits that depend on the recording.
    const noLimits = { timeoutMs, maxTimeMs: Infinity, maxRounds: Infinity };
    this.#call = new Call(this.step.method, { onProgress }, noLimits, {
      verbatim: true,
      onEvent,
      meta: Object.keys(meta).length > 0 ? meta : undefined,
      answer: (requests) => this.#answer(Object.entries(requests)),
      stopAt: (task) => this.#stopAt(task),
      // Polling starts fast, so that a replay does not wait out the server's interval for a short task.
      pollDelayMs: (suggestedMs) => {
        this.#pollMs *= 1.5;
        return Math.min(this.#pollMs, suggestedMs);
      },
    });
    this.#session.steps.set(this.#call, this.step);
    return this.#call;
  }

  /** Returns the recorded responses to a round's input requests. */
  async #answer(requests: [string, unknown][]): Promise<Record<string, JsonObject>> {
    const isEndless =
      requests.length > 0
        ? this.#rounds >= limits.rounds + (this.step.serverRequests?.length ?? 0)
        : performance.now() > this.#beganAt + this.#timeoutMs;
    if (isEndless && !this.isTask)
      throw new EarlyEnd({ failure: `The server still wanted input after ${this.#rounds} rounds.` });
    this.#rounds++;
    this.#pollMs = FIRST_POLL_MS;
    const replies = await Promise.all(
      requests.map(async ([key, request]) => {
        const { method, params } = objectOr(request);
        const reply = await this.#session.responder.answer(textOf(method), objectOr(params), this.step);
        return reply && 'result' in reply ? [[key, reply.result] as const] : [];
      }),
    );
    const responses = replies.flat();
    if (requests.length > 0 && responses.length === 0 && !this.isTask)
      throw new EarlyEnd(
        this.#expected && { failure: 'An input request has no recorded response that this era can carry.' },
      );
    return Object.fromEntries(responses);
  }

  /** Follows the task only as far as the recorded client did. */
  #stopAt({ taskId, status }: Task): boolean {
    const { step } = this;
    const { context, responder } = this.#session;
    if (!this.isTask) {
      this.isTask = true;
      const failure = `The task had not ended after ${formatDuration(this.#taskTimeMs)}.`;
      this.#taskTimer = setTimeout(() => this.#call?.fail(new EarlyEnd({ failure })), this.#taskTimeMs);
      if (step.task?.created) context.bindings.bind(step.task.id, taskId, 'taskId');
      this.onTask?.();
    }
    if (isOver(status)) return status === 'cancelled' || this.#expectedStatus !== undefined;
    return this.#wasLeftRunning && !step.serverRequests?.some((serverRequest) => responder.isAwaited(serverRequest));
  }
}
