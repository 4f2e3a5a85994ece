// A host's call while it is open at the server. It can outlast its request: between rounds, or as a task.
import { type AbortSignalLike, LightSignal } from '../../../client/connection/light-signal.ts';
import { MAY_REQUEST_INPUT } from '../../../client/driver/driver.ts';
import type { Task } from '../../../client/options.ts';
import { dig, type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { Headers } from '../../../protocol/headers.ts';
import { notificationFrame } from '../../../protocol/jsonrpc.ts';
import type { LogLevel } from '../../../protocol/log-levels.ts';
import type { ParamsOf } from '../../../protocol/methods.ts';
import type { CacheHint, FinalOutcome } from '../../../protocol/outcome.ts';
import { hasTrait } from '../../../protocol/revisions.ts';
import { META } from '../../../protocol/shapes/base.ts';
import type { Call, StopReason } from '../../../server/dispatch/call.ts';
import { type Answer, NO_OPEN_CALL, type Requester } from '../upstream.ts';
import type { BridgedTask, BridgedTasks } from './bridged-tasks.ts';
import type { HeldCalls } from './held-calls.ts';
import { inputRequestRefusal, PendingInputRequests, withoutUnusableHint } from './input-requests.ts';
import type { LegacyHost } from './legacy-host.ts';
import type { TaskOwners } from './task-owners.ts';

export interface CallServices {
  readonly held: HeldCalls;
  readonly tasks: BridgedTasks;
  readonly owners: TaskOwners;
  /** Only for a session. */
  readonly legacy: LegacyHost | undefined;
  /** Counts the calls and subscriptions that are open at the server. */
  openWork: number;
}

const STOPPING = new Fault(
  'unavailable',
  'The proxy is shutting down, so the call was cancelled. It may have run in part.',
);
const CANCELLED = new Error('The client cancelled the request.');

function outcomeOf(answer: Answer, { method }: Call): FinalOutcome {
  if (answer instanceof Fault) return answer;
  const { resultType, ttlMs = 0, cacheScope = 'private' } = answer;
  const cache = method.cacheable && ({ ttlMs, cacheScope } as CacheHint);
  return {
    kind: 'complete',
    result: answer,
    cache,
    resultType: typeof resultType === 'string' ? resultType : undefined,
  };
}

export class ForwardedCall implements Requester {
  readonly client: ClientProfile;
  readonly signal = new LightSignal();
  readonly headers: Headers | undefined;
  readonly #services: CallServices;
  /** The latest request. It has ended while the call is between rounds or is a task. */
  #call: Call;
  #inputRequests: PendingInputRequests | undefined;
  #task: BridgedTask | undefined;
  #answer: Answer | undefined;
  #rounds = 0;

  constructor(call: Call, client: ClientProfile, services: CallServices) {
    this.client = client;
    this.headers = hasTrait(client.revision, 'mirroredHeaders') ? call.exchange.headers : undefined;
    this.#services = services;
    this.#call = call;
    this.#attach(call);
    services.openWork++;
  }

  /** Takes the server's answer. Between rounds, it is kept for the next one. */
  readonly finish = (answer: Answer): void => {
    if (this.#answer) return;
    this.#answer = answer;
    this.#services.openWork--;
    if (!(answer instanceof Fault)) this.#services.owners.note(this.#call, answer);
    if (this.#task) this.#task.finish(outcomeOf(answer, this.#call));
    else if (!this.#call.ended) this.#reply(answer);
  };

  /** Tells the server to stop. */
  cancel(): void {
    this.signal.abort(CANCELLED);
    this.#inputRequests?.abandon();
  }

  notify(method: string, params: JsonObject): void {
    const call = this.#call;
    const { legacy } = this.#services;
    if (method === 'notifications/progress') {
      const { progressToken } = call;
      const progress = { ...params, progressToken } as ParamsOf<typeof method>;
      if (progressToken === undefined) return;
      if (legacy && this.#task) legacy.send(call.encoder.notification(method, progress));
      else call.notify(method, progress);
    } else if (legacy) legacy.notify(method, params, call);
    else if (
      method === 'notifications/message'
        ? call.wantsLog(params.level as LogLevel)
        : method !== 'notifications/elicitation/complete'
    )
      call.send(notificationFrame(method, params));
  }

  async ask(method: string, given: JsonObject, withdrawn: AbortSignalLike): Promise<Answer> {
    const { legacy } = this.#services;
    // Between legacy peers, a request arrives as it was sent.
    const crossesEras = !legacy || dig(given._meta, META.questionKey) !== undefined;
    const params = crossesEras ? withoutUnusableHint(method, given, this.client) : given;
    if (legacy)
      return this.#task
        ? this.#task.askLegacy(legacy, method, params, withdrawn)
        : legacy.ask(method, params, withdrawn, this.#call);
    if (this.signal.aborted || !MAY_REQUEST_INPUT.includes(this.#call.method.name)) return NO_OPEN_CALL;
    return inputRequestRefusal(method, params, this.client) ?? this.#pendingInput.ask(method, params, withdrawn);
  }

  onTask(task?: Task): void {
    const call = this.#call;
    if (this.#task) this.#task.update(task);
    else if (!this.signal.aborted) {
      const created = this.#services.tasks.create(
        call,
        task,
        this.#pendingInput,
        () => this.cancel(),
        this.#services.legacy,
      );
      if (created instanceof Fault) {
        this.finish(created);
        this.cancel();
        return;
      }
      this.#task = created;
      this.#onInputRequests();
    }
  }

  /** Continues the call with the host's next request. Returns an error, and stays as it is, if a response is invalid. */
  resume(call: Call): Fault | undefined {
    const invalid = this.#pendingInput.supply(objectOr(call.params.inputResponses));
    if (invalid) return invalid;
    this.#call = call;
    this.#attach(call);
    if (this.#answer && !this.#task) this.#reply(this.#answer);
    else this.#onInputRequests();
    return undefined;
  }

  get #pendingInput(): PendingInputRequests {
    // Requests that a server sends together become one round.
    this.#inputRequests ??= new PendingInputRequests(() =>
      this.#task ? this.#onInputRequests() : setImmediate(() => this.#onInputRequests()),
    );
    return this.#inputRequests;
  }

  #attach(call: Call): void {
    call.isVerbatim = true;
    call.onStop = (reason: StopReason) => {
      if (reason === 'interrupted') call.finish(STOPPING);
      this.cancel();
    };
  }

  #reply(answer: Answer): void {
    this.#call.finish(outcomeOf(answer, this.#call));
    // The input request may belong to another call of the same caller, which can then carry it.
    this.#inputRequests?.abandon();
  }

  /** Ends the current request with the task or the open input requests, if there are any. */
  #onInputRequests(): void {
    const call = this.#call;
    const questions = this.#inputRequests?.open;
    this.#task?.setInputRequests(questions);
    if (call.ended) return;
    if (this.#task) call.finish({ kind: 'taskCreated', task: this.#task.state });
    else if (questions) {
      const state =
        ++this.#rounds > limits.rounds
          ? new Fault('internal', `The server still wants input after the limit of ${limits.rounds} rounds.`)
          : this.#services.held.hold(call, this);
      call.finish(state instanceof Fault ? state : { kind: 'needsInput', questions, state });
      if (state instanceof Fault) this.cancel();
    }
  }
}
