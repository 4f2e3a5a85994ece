import type { JsonObject } from '../common/json.ts';
import type { EraAdapter, RevisionResult } from './eras/adapter.ts';
import { adapterOf } from './eras/index.ts';
import { Fault } from './faults.ts';
import { type InputRequest, paramsIn } from './input-requests.ts';
import { errorFrame, LONG_TEXT, LongFrame, notificationFrame, requestFrame, resultFrame } from './jsonrpc.ts';
import { METHODS, type Method, methodOf, type NotificationName, type ParamsOf } from './methods.ts';
import type { Complete, FinalOutcome, Outcome, TaskState } from './outcome.ts';
import { hasTrait, type Revision } from './revisions.ts';
import { fitTo } from './shape.ts';
import { type Implementation, META, type RequestId, type RpcError } from './shapes/base.ts';
import type { ToolResult } from './shapes/features.ts';
import { relatedTask } from './tasks.ts';
import { ERROR_META, type Failure } from './tool-error.ts';

export interface Reply {
  frame: string | LongFrame;
  /** The status that HTTP sends it with. */
  status: number;
  /** Present if the frame is a JSON-RPC error. */
  error?: RpcError;
}

/** A JSON-RPC error, for a failure that cannot be returned as a tool result. */
export const failureAsFault = (reason: Fault['reason'], { message, ...data }: Failure): Fault =>
  new Fault(reason, message, data);

function failedResult({ message, ...error }: Failure): ToolResult {
  // The model sees only the text, so the text repeats the code and the reference.
  const text = `${message}\n[${error.code}, ${error.retryable ? 'retryable' : 'not retryable'}, ref ${error.correlationId}]`;
  return { content: [{ type: 'text', text }], isError: true, _meta: { [ERROR_META]: error } };
}

/** Encodes one server's outcomes and notifications for one revision. */
export class Encoder {
  readonly #revision: Revision;
  readonly #adapter: EraAdapter;
  readonly #writeResult: ReturnType<EraAdapter['resultWriter']>;
  readonly #shared = new WeakMap<Complete, Buffer>();

  constructor(revision: Revision, server: Implementation) {
    this.#revision = revision;
    this.#adapter = adapterOf(revision);
    this.#writeResult = this.#adapter.resultWriter(server);
  }

  reply(id: RequestId, method: Method, outcome: Outcome): Reply {
    const kept = outcome.kind === 'complete' && outcome.shared ? this.#shared.get(outcome) : undefined;
    if (kept) return { frame: new LongFrame(id, [kept, '']), status: 200 };
    const answer = this.#answer(method, outcome);
    if (answer.kind === 'fault') return this.refusal(id, answer);
    const json = this.#writeResult(method, answer);
    if (outcome.kind === 'complete' && outcome.shared) this.#shared.set(outcome, Buffer.from(json.join('')));
    const [body, end] = json;
    return { frame: body.length > LONG_TEXT ? new LongFrame(id, json) : resultFrame(id, body + end), status: 200 };
  }

  refusal(id: RequestId | undefined, fault: Fault): Reply {
    const unreadableId = hasTrait(this.#revision, 'errorsWithoutId') ? undefined : null;
    const error = this.#error(fault);
    return { frame: errorFrame(id ?? unreadableId, error), status: this.#adapter.faults[fault.reason].status, error };
  }

  notification<M extends NotificationName>(name: M, params?: ParamsOf<M>): string {
    return notificationFrame(name, params && fitTo(this.#revision, methodOf(name).params, params));
  }

  taskNotification(task: TaskState, _meta?: JsonObject): string {
    return notificationFrame(this.#adapter.tasks.notification, { ...this.task(task), _meta });
  }

  /** An input request as a server-to-client JSON-RPC request, for the legacy era. */
  inputRequest(id: string, key: string, request: InputRequest, taskId?: string, meta?: object): string {
    const params = paramsIn(this.#revision, request, id);
    const _meta = {
      ...(params._meta as JsonObject),
      ...meta,
      [META.questionKey]: key,
      ...(taskId && relatedTask(taskId)),
    };
    return requestFrame(id, request.method, { ...params, _meta });
  }

  #answer(method: Method, outcome: Outcome): RevisionResult | Fault {
    const { tasks } = this.#adapter;
    switch (outcome.kind) {
      case 'complete':
      case 'toolFailed':
      case 'argumentsRefused':
      case 'fault':
        return this.#final(method, outcome);
      case 'needsInput':
        return {
          kind: 'input_required',
          result: { inputRequests: this.#inputRequests(outcome.questions), requestState: outcome.state },
        };
      case 'taskCreated':
        return tasks.created(outcome.task);
      case 'taskState':
        return { kind: 'complete', result: this.task(outcome.task) };
      case 'taskCancelled':
        return tasks.cancelled(outcome.task, outcome.wasOver);
      case 'taskList':
        return {
          kind: 'complete',
          result: { tasks: outcome.tasks.map((task) => this.task(task)), nextCursor: outcome.nextCursor },
        };
      case 'taskResult': {
        const answer = this.#final(METHODS['tools/call'], outcome.outcome);
        if (answer.kind === 'fault') return answer;
        const _meta = { ...(answer.result._meta as JsonObject), ...relatedTask(outcome.task.id) };
        return { ...answer, result: { ...answer.result, _meta } };
      }
    }
  }

  #final(method: Method, outcome: FinalOutcome): RevisionResult | Fault {
    if (outcome.kind === 'fault') return outcome;
    if (outcome.kind === 'complete') {
      const result = method.result ? fitTo(this.#revision, method.result, outcome.result) : outcome.result;
      const kind = (outcome.resultType ?? 'complete') as RevisionResult['kind'];
      return { kind, result: result as JsonObject, cache: outcome.cache };
    }
    const isProtocolError = outcome.kind === 'argumentsRefused' && !hasTrait(this.#revision, 'argumentErrorsInResult');
    return isProtocolError
      ? failureAsFault('badParams', outcome.failure)
      : { kind: 'complete', result: failedResult(outcome.failure) };
  }

  #error({ reason, message, data, code = this.#adapter.faults[reason].code }: Fault): RpcError {
    return { code, message, data };
  }

  #inputRequests(requests: Record<string, InputRequest>): JsonObject {
    const written = Object.entries(requests).map(([key, request]) => [
      key,
      { method: request.method, params: paramsIn(this.#revision, request, key) },
    ]);
    return Object.fromEntries(written);
  }

  task(task: TaskState): JsonObject {
    return this.#adapter.tasks.state(task, () => {
      const answer = task.outcome && this.#final(METHODS['tools/call'], task.outcome);
      if (!answer) return { inputRequests: task.questions && this.#inputRequests(task.questions) };
      return answer.kind === 'fault'
        ? { error: this.#error(answer) }
        : { result: { ...answer.result, resultType: 'complete' } };
    });
  }
}
