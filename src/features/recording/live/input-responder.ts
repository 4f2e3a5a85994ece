// Gives the recorded responses to a live server's input requests, and compares those requests with the recorded ones.
import { type Deferred, deferred, settlesWithin } from '../../../common/eventually.ts';
import type { JsonObject } from '../../../common/json.ts';
import { hasTrait } from '../../../protocol/revisions.ts';
import type { Where } from '../compare/comparer.ts';
import { type RecordedSession, ROOTS, type ServerRequest, type Step } from '../script/model.ts';
import { canonical, normalizeInputRequest, type Revisions, withoutProtocolMeta } from '../script/normalize.ts';
import type { Reply } from '../script/script.ts';
import { type Context, whereOf, whereOfLine } from './context.ts';

/** A response waits for the requests that preceded it in the recording, but only this long: they may now be waiting for it. */
const HOLD_MS = 2_000;
const NOT_SERVED = { error: { code: -32601, message: 'The recording has no answer to this request.' } };

export class InputResponder {
  readonly #context: Context;
  readonly #session: RecordedSession;
  readonly #revisions: Revisions;
  /** The recorded input requests that may arrive now. */
  readonly #expected = new Set<ServerRequest>();
  readonly #unattributed: Set<ServerRequest>;
  readonly #background: ServerRequest[];
  readonly #arrivals = new Map<ServerRequest, Deferred>();
  readonly #releases = new WeakMap<ServerRequest, Deferred>();
  readonly #extras = new WeakMap<Step, number>();
  #roots: ServerRequest | undefined;

  constructor(context: Context, session: RecordedSession, revisions: Revisions) {
    this.#context = context;
    this.#session = session;
    this.#revisions = revisions;
    this.#unattributed = new Set(session.unattributedRequests);
    this.#background = session.backgroundRequests.filter(({ answer, method }) => answer && method !== ROOTS);
    this.#roots = session.backgroundRequests.find(({ answer, method }) => answer && method === ROOTS);
  }

  expect(step: Step): void {
    for (const request of step.serverRequests ?? [])
      if (!request.isUnattributed && this.#isCompared(request.method)) this.#expected.add(request);
  }

  isAwaited(request: ServerRequest): boolean {
    return this.#expected.has(request) || this.#unattributed.has(request);
  }

  /** Resolves once the live server has sent this request. */
  arrival(request: ServerRequest): Promise<void> {
    const arrival = deferred();
    this.#arrivals.set(request, arrival);
    return arrival.promise;
  }

  /** The recorded client answered at this point. */
  release(request: ServerRequest): void {
    if (request.method === ROOTS) this.#roots = request;
    if (request.waits) this.#releaseOf(request).resolve();
  }

  /** Undefined if the recorded client gave no response either. `owner` is the step that it belongs to, if known. */
  async answer(method: string, params: JsonObject, owner: Step | undefined): Promise<Reply | undefined> {
    const { script, comparer, bindings } = this.#context;
    if (!this.#isCompared(method)) return bindings.forward(this.#answerBackground(method, params));
    const live = normalizeInputRequest(method, params, this.#revisions);
    const request = this.#find(method, live, owner);
    if (!request) {
      const count = (owner && this.#extras.get(owner)) ?? owner?.serverRequests?.length ?? 0;
      if (owner) this.#extras.set(owner, count + 1);
      const where = owner ? whereOf(owner) : whereOfLine(method, this.#session.line);
      comparer.compare(where, undefined, live, ['questions', String(count)]);
      return method === 'elicitation/create' ? { result: { action: 'cancel' } } : NOT_SERVED;
    }
    this.#expected.delete(request);
    this.#unattributed.delete(request);
    comparer.compare(...this.#comparisonOf(request, live));
    this.#arrivals.get(request)?.resolve();
    this.#arrivals.delete(request);
    if (request.waits && request.answer) await settlesWithin(HOLD_MS, this.#releaseOf(request).promise);
    return bindings.forward(script.answerTo(request));
  }

  /** Reports the input requests of a finished step that never arrived. Without a step, reports those that belong to none. */
  settle(step: Step | undefined, wereDue = true): void {
    for (const request of step ? (step.serverRequests ?? []) : this.#unattributed) {
      const isMissing = step ? this.#expected.delete(request) : this.#unattributed.delete(request);
      if (isMissing && wereDue) this.#context.comparer.compare(...this.#comparisonOf(request, undefined));
    }
  }

  /** A legacy server may request roots at any time and cache them, so those requests are not compared. */
  #isCompared(method: string): boolean {
    if (method === ROOTS) return this.#revisions.every((revision) => hasTrait(revision, 'inputRounds'));
    return method === 'elicitation/create' || method === 'sampling/createMessage';
  }

  #answerBackground(method: string, params: JsonObject): Reply {
    const { script } = this.#context;
    if (method === ROOTS) return (this.#roots && script.answerTo(this.#roots)) ?? { result: { roots: [] } };
    const requested = canonical(withoutProtocolMeta(params));
    const alike = this.#background.filter(
      (request) => request.method === method && canonical(withoutProtocolMeta(script.paramsOf(request))) === requested,
    );
    const [next] = alike;
    if (next && alike.length > 1) this.#background.splice(this.#background.indexOf(next), 1);
    return (next && script.answerTo(next)) ?? NOT_SERVED;
  }

  /** The same request if it was recorded, and otherwise the next with the same method. */
  #find(method: string, live: JsonObject, owner: Step | undefined): ServerRequest | undefined {
    let next: ServerRequest | undefined;
    for (const pool of [
      owner ? (owner.serverRequests ?? []).filter((request) => this.#expected.has(request)) : this.#expected,
      this.#unattributed,
    ]) {
      for (const request of pool) {
        if (request.method !== method) continue;
        if (this.#context.comparer.fits(...this.#comparisonOf(request, live))) return request;
        next ??= request;
      }
    }
    return next;
  }

  /** The comparer's arguments for a recorded request and the live one in its place. */
  #comparisonOf(request: ServerRequest, live: JsonObject | undefined): [Where, JsonObject, unknown, path: string[]] {
    const { owner, method, position } = request;
    const where = owner ? whereOf(owner, position.line, true) : whereOfLine(method, position.line, true);
    const recorded = normalizeInputRequest(method, this.#context.script.paramsOf(request), this.#revisions);
    return [where, recorded, live, ['questions', String(owner?.serverRequests?.indexOf(request) ?? 0)]];
  }

  #releaseOf(request: ServerRequest): Deferred {
    const release = this.#releases.get(request) ?? deferred();
    this.#releases.set(request, release);
    return release;
  }
}
