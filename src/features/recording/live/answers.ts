// Gives the recorded answers to a live server's questions, and compares the questions.
import { settlesWithin } from '../../../common/eventually.ts';
import type { JsonObject } from '../../../common/json.ts';
import { hasTrait } from '../../../protocol/revisions.ts';
import type { Where } from '../compare/comparer.ts';
import { canonical, questionMeaning, type Revisions, withoutCarriers } from '../script/meaning.ts';
import { type Ask, type RecordedSession, ROOTS, type Step } from '../script/model.ts';
import type { Reply } from '../script/script.ts';
import { type Context, type Gate, gate, whereOf } from './context.ts';

/** An answer waits for the requests that went before it in the recording, but those may be waiting for it now. */
const HOLD_MS = 2_000;
const NOT_SERVED = { error: { code: -32601, message: 'The recording has no answer to this request.' } };

export class Answers {
  readonly #context: Context;
  readonly #session: RecordedSession;
  readonly #revisions: Revisions;
  /** The recorded questions that may come now. */
  readonly #expected = new Set<Ask>();
  readonly #loose: Set<Ask>;
  readonly #routine: Ask[];
  readonly #arrivals = new Map<Ask, Gate>();
  readonly #releases = new WeakMap<Ask, Gate>();
  readonly #extras = new WeakMap<Step, number>();
  #roots: Ask | undefined;

  constructor(context: Context, session: RecordedSession, revisions: Revisions) {
    this.#context = context;
    this.#session = session;
    this.#revisions = revisions;
    this.#loose = new Set(session.looseAsks);
    this.#routine = session.routineAsks.filter(({ answer, method }) => answer && method !== ROOTS);
    this.#roots = session.routineAsks.find(({ answer, method }) => answer && method === ROOTS);
  }

  expect(step: Step): void {
    for (const ask of step.asks ?? []) if (!ask.isLoose && this.#isCompared(ask.method)) this.#expected.add(ask);
  }

  isAwaited(ask: Ask): boolean {
    return this.#expected.has(ask) || this.#loose.has(ask);
  }

  /** Resolves once the live server has asked it. */
  arrival(ask: Ask): Promise<void> {
    const arrival = gate();
    this.#arrivals.set(ask, arrival);
    return arrival.opened;
  }

  /** The recorded client answered at this point. */
  release(ask: Ask): void {
    if (ask.method === ROOTS) this.#roots = ask;
    if (ask.waits) this.#releaseOf(ask).open();
  }

  /** Nothing if the recorded client gave no answer either. `owner` is the step that asks, where that is known. */
  async answer(method: string, params: JsonObject, owner: Step | undefined): Promise<Reply | undefined> {
    const { script, comparer, bindings } = this.#context;
    if (!this.#isCompared(method)) return bindings.forward(this.#answerRoutine(method, params));
    const live = questionMeaning(method, params, this.#revisions);
    const ask = this.#find(method, live, owner);
    if (!ask) {
      const count = (owner && this.#extras.get(owner)) ?? owner?.asks?.length ?? 0;
      if (owner) this.#extras.set(owner, count + 1);
      const { line } = this.#session;
      const where = owner ? whereOf(owner) : { method, subject: undefined, line, anchor: line, mayAct: false };
      comparer.compare(where, undefined, live, ['questions', String(count)]);
      return method === 'elicitation/create' ? { result: { action: 'cancel' } } : NOT_SERVED;
    }
    this.#expected.delete(ask);
    this.#loose.delete(ask);
    comparer.compare(this.#whereOf(ask), this.#meaningOf(ask), live, this.#pathOf(ask));
    this.#arrivals.get(ask)?.open();
    this.#arrivals.delete(ask);
    if (ask.waits && ask.answer) await settlesWithin(HOLD_MS, this.#releaseOf(ask).opened);
    return bindings.forward(script.answerTo(ask));
  }

  /** Reports the questions of a finished step that never came, or at the end those of no step. */
  settle(step: Step | undefined, wereDue = true): void {
    for (const ask of step ? (step.asks ?? []) : this.#loose) {
      const isMissing = step ? this.#expected.delete(ask) : this.#loose.delete(ask);
      if (isMissing && wereDue)
        this.#context.comparer.compare(this.#whereOf(ask), this.#meaningOf(ask), undefined, this.#pathOf(ask));
    }
  }

  /** A legacy server asks for roots when it likes, and keeps them. */
  #isCompared(method: string): boolean {
    if (method === ROOTS) return this.#revisions.every((revision) => hasTrait(revision, 'inputRounds'));
    return method === 'elicitation/create' || method === 'sampling/createMessage';
  }

  #answerRoutine(method: string, params: JsonObject): Reply {
    const { script } = this.#context;
    if (method === ROOTS) return (this.#roots && script.answerTo(this.#roots)) ?? { result: { roots: [] } };
    const asked = canonical(withoutCarriers(params));
    const alike = this.#routine.filter(
      (ask) => ask.method === method && canonical(withoutCarriers(script.questionOf(ask))) === asked,
    );
    const [next] = alike;
    if (next && alike.length > 1) this.#routine.splice(this.#routine.indexOf(next), 1);
    return (next && script.answerTo(next)) ?? NOT_SERVED;
  }

  /** The same question if it was recorded, and otherwise the next of its kind. */
  #find(method: string, live: JsonObject, owner: Step | undefined): Ask | undefined {
    let next: Ask | undefined;
    for (const pool of [
      owner ? (owner.asks ?? []).filter((ask) => this.#expected.has(ask)) : this.#expected,
      this.#loose,
    ]) {
      for (const ask of pool) {
        if (ask.method !== method) continue;
        if (this.#context.comparer.fits(this.#whereOf(ask), this.#meaningOf(ask), live, this.#pathOf(ask))) return ask;
        next ??= ask;
      }
    }
    return next;
  }

  #meaningOf(ask: Ask): JsonObject {
    return questionMeaning(ask.method, this.#context.script.questionOf(ask), this.#revisions);
  }

  #pathOf(ask: Ask): string[] {
    return ['questions', String(ask.owner?.asks?.indexOf(ask) ?? 0)];
  }

  #whereOf({ owner, method, place: { line } }: Ask): Where {
    return owner ? whereOf(owner, line, true) : { method, subject: undefined, line, anchor: line, mayAct: true };
  }

  #releaseOf(ask: Ask): Gate {
    const release = this.#releases.get(ask) ?? gate();
    this.#releases.set(ask, release);
    return release;
  }
}
