import type { JsonObject } from '../common/json.ts';
import type { EraAdapter } from './eras/adapter.ts';
import { adapterOf } from './eras/index.ts';
import { Fault } from './faults.ts';
import { errorFrame, type Frame, notificationFrame, resultFrame } from './jsonrpc.ts';
import { METHODS, type Method, type NotificationName, type ParamsOf } from './methods.ts';
import { type Complete, complete, type Outcome } from './outcome.ts';
import { hasTrait, type Revision } from './revisions.ts';
import { fitTo } from './shape.ts';
import type { Implementation, RequestId } from './shapes/base.ts';
import type { ToolResult } from './shapes/features.ts';
import { ERROR_META, type Failure } from './tool-error.ts';

export interface Reply {
  frame: Frame;
  /** The status that HTTP sends it with. */
  status: number;
}

/** A JSON-RPC error for a failure that has no tool result to travel in. */
export const failureAsFault = (reason: Fault['reason'], { message, ...data }: Failure): Fault =>
  new Fault(reason, message, data);

function failedResult({ message, ...error }: Failure): ToolResult {
  // The model sees only the text, so the text says it all.
  const text = `${message}\n[${error.code}, ${error.retryable ? 'retryable' : 'not retryable'}, ref ${error.correlationId}]`;
  return { content: [{ type: 'text', text }], isError: true, _meta: { [ERROR_META]: error } };
}

/** Writes one server's outcomes and notifications the way one revision defines them. */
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
    switch (outcome.kind) {
      case 'complete':
        return {
          frame: resultFrame(id, outcome.shared ? this.#sharedJson(method, outcome) : this.#json(method, outcome)),
          status: 200,
        };
      case 'argumentsRefused':
        return hasTrait(this.#revision, 'argumentErrorsInResult')
          ? this.reply(id, method, complete(failedResult(outcome.failure)))
          : this.refusal(id, failureAsFault('badParams', outcome.failure));
      case 'toolFailed':
        return this.reply(id, method, complete(failedResult(outcome.failure)));
      case 'fault':
        return this.refusal(id, outcome);
    }
  }

  refusal(id: RequestId | undefined, { reason, message, data }: Fault): Reply {
    const { code, status } = this.#adapter.faults[reason];
    const unreadableId = hasTrait(this.#revision, 'errorsWithoutId') ? undefined : null;
    return { frame: errorFrame(id ?? unreadableId, { code, message, data }), status };
  }

  notification<M extends NotificationName>(name: M, params?: ParamsOf<M>): string {
    return notificationFrame(name, params && fitTo(this.#revision, METHODS[name].params, params));
  }

  #json(method: Method, { result, cache }: Complete): string {
    const fitted = method.result ? fitTo(this.#revision, method.result, result) : result;
    return this.#writeResult(method, fitted as JsonObject, cache);
  }

  #sharedJson(method: Method, outcome: Complete): Buffer {
    let json = this.#shared.get(outcome);
    if (!json) {
      json = Buffer.from(this.#json(method, outcome));
      this.#shared.set(outcome, json);
    }
    return json;
  }
}
