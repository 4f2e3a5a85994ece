// Pairs a conversation's questions with their answers, and with the calls that asked them.

import { objectOr } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import { type Ask, type Moment, type Place, type RecordedSession, ROOTS, type Step } from './model.ts';

const MAY_ASK = ['tools/call', 'resources/read', 'prompts/get'];
const QUESTIONS = ['elicitation/create', 'sampling/createMessage'];

export class Asks {
  readonly #push: (moment: Moment) => void;
  /** The calls under way that may be asked something. */
  readonly #calls = new Set<Step>();
  readonly #requests = new Map<string, Ask>();
  readonly #unanswered = new Set<Ask>();
  /** Answered questions whose call is not known yet. */
  readonly #unclaimed = new Set<Ask>();

  constructor(push: (moment: Moment) => void) {
    this.#push = push;
  }

  started(step: Step): void {
    if (MAY_ASK.includes(step.method)) this.#calls.add(step);
    if (step.dropped) return;
    for (const ask of this.#unanswered) ask.waits = true;
    this.#unanswered.clear();
  }

  /** On stdio nothing ties a question to its call. The likeliest is the one that ends next after the answer. */
  ended(step: Step): void {
    if (!this.#calls.delete(step)) return;
    const asks = [...this.#unclaimed].filter((ask) => ask.place.line > step.request.line);
    for (const ask of this.#calls.size > 0 ? asks.slice(0, 1) : asks) {
      this.#unclaimed.delete(ask);
      this.#give(ask, step);
    }
  }

  /** The `inputRequests` of a result or a task. A task lists a question until it has seen the answer. */
  round(step: Step, questions: unknown, place: Place): void {
    for (const [key, question] of Object.entries(objectOr(questions))) {
      if (step.task && step.asks?.some((ask) => ask.inTask && ask.key === key)) continue;
      const ask: Ask = { session: step.session, method: textOf(objectOr(question).method), place, key };
      if (ask.method === ROOTS) step.session.routineAsks.push(ask);
      this.#give(ask, step);
      this.#asked(ask);
    }
  }

  answerRound(step: Step, answers: unknown, place: Place): void {
    if (answers === undefined) return;
    for (const key of Object.keys(objectOr(answers))) {
      const ask = step.asks?.findLast((each) => each.key === key);
      if (ask && !ask.answer) this.#answered(ask, place);
    }
  }

  request(session: RecordedSession, id: unknown, method: string, place: Place, owner: Step | undefined): void {
    const ask: Ask = { session, method, place, key: undefined };
    this.#requests.set(textOf(id), ask);
    if (!QUESTIONS.includes(method)) session.routineAsks.push(ask);
    else {
      const calls = owner ? [owner] : [...this.#calls].filter((call) => !call.dropped);
      if (calls.length === 1) this.#give(ask, calls[0] as Step);
      else session.looseAsks.push(Object.assign(ask, { isLoose: true }));
    }
    this.#asked(ask);
  }

  answerRequest(id: unknown, place: Place): Ask | undefined {
    const ask = this.#requests.get(textOf(id));
    if (!ask) return undefined;
    this.#requests.delete(textOf(id));
    if (ask.isLoose && this.#calls.size > 0) this.#unclaimed.add(ask);
    this.#answered(ask, place);
    return ask;
  }

  #give(ask: Ask, step: Step): void {
    Object.assign(ask, { owner: step, inTask: step.task && true });
    step.asks = [...(step.asks ?? []), ask];
  }

  #asked(ask: Ask): void {
    this.#unanswered.add(ask);
    this.#push({ kind: 'asked', ask });
  }

  #answered(ask: Ask, place: Place): void {
    ask.answer = place;
    this.#unanswered.delete(ask);
    this.#push({ kind: 'answered', ask });
  }
}
