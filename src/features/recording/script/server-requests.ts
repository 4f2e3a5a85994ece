// Pairs a conversation's input requests with their responses, and with the calls that made them.

import { MAY_REQUEST_INPUT } from '../../../client/driver/driver.ts';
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
    for (const request of this.#unanswered) request.waits = true;
    this.#unanswered.clear();
  }

  /** On stdio nothing ties an input request to its call. The likeliest is the next call to end after the response. */
  ended(step: Step): void {
    if (!this.#calls.delete(step)) return;
    const serverRequests = [...this.#unclaimed].filter((request) => request.position.line > step.request.line);
    for (const request of this.#calls.size > 0 ? serverRequests.slice(0, 1) : serverRequests) {
      this.#unclaimed.delete(request);
      this.#attribute(request, step);
    }
  }

  /** The `inputRequests` of a result or a task. A task keeps listing a request until it has the response. */
  round(step: Step, requests: unknown, position: MessagePosition): void {
    for (const [key, value] of Object.entries(objectOr(requests))) {
      if (step.task && step.serverRequests?.some((request) => request.inTask && request.key === key)) continue;
      const request: ServerRequest = { session: step.session, method: textOf(objectOr(value).method), position, key };
      if (request.method === ROOTS) step.session.backgroundRequests.push(request);
      this.#attribute(request, step);
      this.#received(request);
    }
  }

  answerRound(step: Step, responses: unknown, position: MessagePosition): void {
    for (const key of Object.keys(objectOr(responses))) {
      const request = step.serverRequests?.findLast((each) => each.key === key);
      if (request && !request.answer) this.#answered(request, position);
    }
  }

  request(
    session: RecordedSession,
    id: unknown,
    method: string,
    position: MessagePosition,
    owner: Step | undefined,
  ): void {
    const request: ServerRequest = { session, method, position, key: undefined };
    this.#requests.set(textOf(id), request);
    if (!INPUT_METHODS.includes(method)) session.backgroundRequests.push(request);
    else {
      const calls = owner ? [owner] : [...this.#calls].filter((call) => !call.dropped);
      if (calls.length === 1) this.#attribute(request, calls[0] as Step);
      else session.unattributedRequests.push(Object.assign(request, { isUnattributed: true }));
    }
    this.#received(request);
  }

  answerRequest(id: unknown, position: MessagePosition): ServerRequest | undefined {
    const request = this.#requests.get(textOf(id));
    if (!request) return undefined;
    this.#requests.delete(textOf(id));
    if (request.isUnattributed && this.#calls.size > 0) this.#unclaimed.add(request);
    this.#answered(request, position);
    return request;
  }

  #attribute(request: ServerRequest, step: Step): void {
    Object.assign(request, { owner: step, inTask: step.task && true });
    step.serverRequests = [...(step.serverRequests ?? []), request];
  }

  #received(request: ServerRequest): void {
    this.#unanswered.add(request);
    this.#push({ kind: 'serverRequest', serverRequest: request });
  }

  #answered(request: ServerRequest, position: MessagePosition): void {
    request.answer = position;
    this.#unanswered.delete(request);
    this.#push({ kind: 'clientResponse', serverRequest: request });
  }
}
