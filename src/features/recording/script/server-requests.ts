// Pairs a conversation's input requests with their responses, and with the calls that made them.

import { objectOr } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import {
  type MessagePosition,
  type RecordedSession,
  ROOTS,
  type ScriptEvent,
  type ServerRequest,
  type Step,
} from './model.ts';

const MAY_REQUEST_INPUT = ['tools/call', 'resources/read', 'prompts/get'];
const INPUT_METHODS = ['elicitation/create', 'sampling/createMessage'];

export class ServerRequestTracker {
  readonly #push: (scriptEvent: ScriptEvent) => void;
  /** The running calls that may get an input request. */
  readonly #calls = new Set<Step>();
  readonly #requests = new Map<string, ServerRequest>();
  readonly #unanswered = new Set<ServerRequest>();
  /** Answered input requests whose call is not known yet. */
  readonly #unclaimed = new Set<ServerRequest>();

  constructor(push: (scriptEvent: ScriptEvent) => void) {
    this.#push = push;
  }

  started(step: Step): void {
    if (MAY_REQUEST_INPUT.includes(step.method)) this.#calls.add(step);
    if (step.dropped) return;
    for (const serverRequest of this.#unanswered) serverRequest.waits = true;
    this.#unanswered.clear();
  }

  /** On stdio nothing ties an input request to its call. The likeliest is the next call to end after the response. */
  ended(step: Step): void {
    if (!this.#calls.delete(step)) return;
    const serverRequests = [...this.#unclaimed].filter(
      (serverRequest) => serverRequest.position.line > step.request.line,
    );
    for (const serverRequest of this.#calls.size > 0 ? serverRequests.slice(0, 1) : serverRequests) {
      this.#unclaimed.delete(serverRequest);
      this.#attribute(serverRequest, step);
    }
  }

  /** The `inputRequests` of a result or a task. A task keeps listing a request until it has the response. */
  round(step: Step, requests: unknown, position: MessagePosition): void {
    for (const [key, request] of Object.entries(objectOr(requests))) {
      if (step.task && step.serverRequests?.some((serverRequest) => serverRequest.inTask && serverRequest.key === key))
        continue;
      const serverRequest: ServerRequest = {
        session: step.session,
        method: textOf(objectOr(request).method),
        position,
        key,
      };
      if (serverRequest.method === ROOTS) step.session.backgroundRequests.push(serverRequest);
      this.#attribute(serverRequest, step);
      this.#received(serverRequest);
    }
  }

  answerRound(step: Step, responses: unknown, position: MessagePosition): void {
    if (responses === undefined) return;
    for (const key of Object.keys(objectOr(responses))) {
      const serverRequest = step.serverRequests?.findLast((each) => each.key === key);
      if (serverRequest && !serverRequest.answer) this.#answered(serverRequest, position);
    }
  }

  request(
    session: RecordedSession,
    id: unknown,
    method: string,
    position: MessagePosition,
    owner: Step | undefined,
  ): void {
    const serverRequest: ServerRequest = { session, method, position, key: undefined };
    this.#requests.set(textOf(id), serverRequest);
    if (!INPUT_METHODS.includes(method)) session.backgroundRequests.push(serverRequest);
    else {
      const calls = owner ? [owner] : [...this.#calls].filter((call) => !call.dropped);
      if (calls.length === 1) this.#attribute(serverRequest, calls[0] as Step);
      else session.unattributedRequests.push(Object.assign(serverRequest, { isUnattributed: true }));
    }
    this.#received(serverRequest);
  }

  answerRequest(id: unknown, position: MessagePosition): ServerRequest | undefined {
    const serverRequest = this.#requests.get(textOf(id));
    if (!serverRequest) return undefined;
    this.#requests.delete(textOf(id));
    if (serverRequest.isUnattributed && this.#calls.size > 0) this.#unclaimed.add(serverRequest);
    this.#answered(serverRequest, position);
    return serverRequest;
  }

  #attribute(serverRequest: ServerRequest, step: Step): void {
    Object.assign(serverRequest, { owner: step, inTask: step.task && true });
    step.serverRequests = [...(step.serverRequests ?? []), serverRequest];
  }

  #received(serverRequest: ServerRequest): void {
    this.#unanswered.add(serverRequest);
    this.#push({ kind: 'serverRequest', serverRequest });
  }

  #answered(serverRequest: ServerRequest, position: MessagePosition): void {
    serverRequest.answer = position;
    this.#unanswered.delete(serverRequest);
    this.#push({ kind: 'clientResponse', serverRequest });
  }
}
