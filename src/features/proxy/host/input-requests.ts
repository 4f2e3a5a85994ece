import type { AbortSignalLike } from '../../../client/connection/light-signal.ts';
import { dig, type JsonObject, stringify } from '../../../common/json.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { Fault } from '../../../protocol/faults.ts';
import { type InputRequest, isInputMethod, missingCapability } from '../../../protocol/input-requests.ts';
import { METHODS } from '../../../protocol/methods.ts';
import { MODERN } from '../../../protocol/revisions.ts';
import { describeIssue } from '../../../protocol/shape.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { inputRequest } from '../../../protocol/shapes/input-requests.ts';
import { portableMeta } from '../server/translate.ts';
import { type Answer, NO_OPEN_CALL } from '../upstream.ts';

/** `includeContext` is a hint that a client may ignore, and older servers send it whatever the client has declared. */
export function withoutUnusableHint(method: string, params: JsonObject, client: ClientProfile): JsonObject {
  const { includeContext, ...rest } = params;
  if (method !== 'sampling/createMessage' || (includeContext ?? 'none') === 'none') return params;
  const plain = { method, params: { messages: [], maxTokens: 1, includeContext: 'thisServer' } } as InputRequest;
  return missingCapability(plain, client) ? rest : params;
}

/** Why a server's request cannot be put to this client, if there is a reason. */
export function inputRequestRefusal(method: string, params: JsonObject, client: ClientProfile): Fault | undefined {
  if (!isInputMethod(method)) return new Fault('unknownMethod', 'The client does not serve that method.');
  const issue = inputRequest.at(MODERN).check({ method, params });
  if (issue) return new Fault('badParams', `${describeIssue(issue, 'request')}.`);
  const needed = missingCapability({ method, params } as InputRequest, client);
  return (
    needed &&
    new Fault(
      'missingCapability',
      `The client cannot take this ${method}, which needs the capabilities ${stringify(needed)}.`,
    )
  );
}

/** A legacy server's requests that wait for a modern host's `inputResponses`, in a round or in a task. */
export class PendingInputRequests {
  readonly #open = new Map<string, { request: InputRequest; settle(answer: Answer): void }>();
  readonly #used = new Set<string>();
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** By their keys, or nothing if there are none. */
  get open(): Record<string, InputRequest> | undefined {
    if (this.#open.size === 0) return undefined;
    return Object.fromEntries([...this.#open].map(([key, { request }]) => [key, request]));
  }

  ask(method: string, given: JsonObject, withdrawn: AbortSignalLike): Promise<Answer> {
    const named = dig(given._meta, META.questionKey);
    const key = typeof named === 'string' && !this.#used.has(named) ? named : `${method}#${this.#used.size + 1}`;
    const { [META.questionKey]: _key, progressToken, ...meta } = portableMeta(given._meta) ?? {};
    const request = { method, params: { ...given, _meta: Object.keys(meta).length > 0 ? meta : undefined } };
    this.#used.add(key);
    return new Promise((resolve) => {
      const settle = (answer: Answer): void => {
        if (this.#open.delete(key)) this.#onChange();
        resolve(answer);
      };
      this.#open.set(key, { request: request as InputRequest, settle });
      withdrawn.addEventListener('abort', () => settle(NO_OPEN_CALL));
      this.#onChange();
    });
  }

  /** Passes on all of the responses, or none if one is invalid. Those with an unknown key are ignored. */
  supply(responses: JsonObject): Fault | undefined {
    const answered = [...this.#open].filter(([key]) => Object.hasOwn(responses, key));
    for (const [key, { request }] of answered) {
      const { action, content } = (responses[key] ?? {}) as JsonObject;
      // Some clients send `content: null` when they decline.
      const issue = METHODS[request.method].result.at(MODERN).check(content === null ? { action } : responses[key]);
      if (issue) return new Fault('badParams', `${describeIssue(issue, `params/inputResponses/${key}`)}.`);
    }
    for (const [key, { settle }] of answered) settle(responses[key] as JsonObject);
    return undefined;
  }

  /** Tells the server that no answer will come. */
  abandon(): void {
    for (const { settle } of [...this.#open.values()]) settle(NO_OPEN_CALL);
  }
}
