// Plays the client's side of a recording against a live server, in the recorded order.

import { randomUUID } from 'node:crypto';
import { DEFAULT_TIMEOUT_MS } from '../../../client/connect.ts';
import { type Deferred, deferred, settlesWithin } from '../../../common/eventually.ts';
import { dig, type JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { clip, quote } from '../../../common/text.ts';
import { isReadOnly } from '../../../contract/effects.ts';
import { notificationFrame } from '../../../protocol/jsonrpc.ts';
import { Bindings } from '../compare/bindings.ts';
import { Comparer } from '../compare/comparer.ts';
import type { Rule } from '../compare/rules.ts';
import type { SentValues } from '../compare/sent-values.ts';
import { isAboutWebhook } from '../script/events.ts';
import {
  isHandshake,
  isPlayable,
  LISTEN,
  labelOf,
  type MessagePosition,
  type Outcome,
  PROGRESS,
  type RecordedSession,
  type ScriptEvent,
  type ServerRequest,
  type Step,
  sessionOf,
} from '../script/model.ts';
import { normalizeOutcome, withoutProtocolMeta } from '../script/normalize.ts';
import type { Masker } from '../secrets/masker.ts';
import { type Context, type Destination, whereOf } from './context.ts';
import { EventCursors } from './events.ts';
import { ReplayedCall } from './replayed-call.ts';
import { LiveSession } from './session.ts';

export interface Plan extends Destination, Pick<Context, 'script' | 'missing'> {
  sentValues: SentValues;
  rules: readonly Rule[];
  /** The values that the user gave for placeholders. */
  given: ReadonlyMap<string, string>;
  masker: Masker;
  isLearning?: boolean;
  /** Called before each step is sent, and before its session is opened. */
  onStart?(step: Step): void;
  onStep?(): void;
  /** Called for each outcome that differs, with the outcome that `--update` would store. */
  onChange?(step: Step, accepted: Outcome, session: LiveSession): void;
}

interface Running {
  run: ReplayedCall;
  done: Promise<void>;
  beganAt: number;
  created?: Deferred;
}

/** A call gets as long as it had in the recording before it is cancelled, but no longer than this. */
const CANCEL_AFTER_MS = 1_000;
const MOST_LABELS = 200;

const isError = (outcome: unknown): boolean =>
  dig(outcome, 'error') !== undefined || dig(outcome, 'result', 'isError') === true;

export class Replay {
  readonly context: Context;
  /** How many steps were compared, by their label, or by their method once there are many labels. */
  readonly compared = new Map<string, number>();
  readonly skipped = new Map<string, number>();
  readonly revisions = new Set<string>();
  /** Steps that the live server did not answer, or that could not be sent to it. */
  failures = 0;
  /** A description of each recorded success that is an error now, and whose request held a stale id. */
  readonly staleIds: string[] = [];
  readonly #plan: Plan;
  readonly #sessions = new Map<RecordedSession, LiveSession>();
  readonly #running = new Map<Step, Running>();
  #freeSlot: Deferred | undefined;
  #fatal: { error: unknown } | undefined;

  constructor(plan: Plan) {
    const bindings = new Bindings(plan.sentValues, plan.given, plan.masker);
    const comparer = new Comparer(bindings, plan.rules, plan.masker, plan.isLearning);
    const skip = (what: string): void => void this.skipped.set(what, (this.skipped.get(what) ?? 0) + 1);
    this.#plan = plan;
    this.context = { ...plan, bindings, comparer, cursors: new EventCursors(plan.script), nonce: randomUUID(), skip };
  }

  async play(): Promise<this> {
    const { script, options } = this.context;
    try {
      for (const [index, scriptEvent] of script.events.entries()) {
        const recorded = sessionOf(scriptEvent);
        if (scriptEvent.kind === 'malformed')
          this.context.skip(`lines from the ${scriptEvent.from} that are not messages`);
        if (scriptEvent.kind === 'start') this.#plan.onStart?.(scriptEvent.step);
        if (scriptEvent.kind === 'start' && !isPlayable(scriptEvent.step)) this.#skipRejected(scriptEvent.step);
        else if (scriptEvent.kind === 'start' && recorded && !this.#sessions.has(recorded)) await this.#open(recorded);
        const session = recorded && this.#sessions.get(recorded);
        if (!session) continue;
        const waiting = this.#at(scriptEvent, session);
        if (waiting) await waiting;
        if (index === recorded.last) await this.#close(session);
        options.signal?.throwIfAborted();
        if (this.#fatal) throw this.#fatal.error;
      }
      return this;
    } finally {
      await Promise.all([...this.#sessions.values()].map((session) => session.close()));
    }
  }

  #skipRejected({ method }: Step): void {
    if (!isHandshake(method) && method !== LISTEN)
      this.context.skip('requests that were rejected before the server handled them');
  }

  async #open(recorded: RecordedSession): Promise<void> {
    const session = await LiveSession.open(recorded, this.context);
    const [before, now] = session.revisions;
    this.#sessions.set(recorded, session);
    this.revisions.add(before === now ? now : `${before} as ${now}`);
  }

  #at(scriptEvent: ScriptEvent, session: LiveSession): Promise<unknown> | undefined {
    switch (scriptEvent.kind) {
      case 'start':
        return isPlayable(scriptEvent.step) ? this.#start(scriptEvent.step, session) : undefined;
      case 'end':
        return this.#running.get(scriptEvent.step)?.done;
      case 'created': {
        const running = this.#running.get(scriptEvent.step);
        return running && Promise.race([running.created?.promise, running.done]);
      }
      case 'cancel':
        return this.#cancel(scriptEvent.step, scriptEvent.at, session);
      case 'serverRequest':
        return this.#awaitServerRequest(scriptEvent.serverRequest, session);
      case 'clientResponse':
        session.responder.release(scriptEvent.serverRequest);
        return undefined;
      case 'serverNotification':
        return session.notifications.expect(scriptEvent.notification);
      case 'clientNotification':
        return this.#notify(scriptEvent.method, scriptEvent.position, session);
      case 'malformed':
        return undefined;
    }
  }

  #notify(method: string, position: MessagePosition, { connection }: LiveSession): Promise<unknown> | undefined {
    if (connection.find(method) && method !== PROGRESS)
      return connection.channel.sendOneWay(
        notificationFrame(method, withoutProtocolMeta(this.context.script.paramsAt(position))),
      );
    this.context.skip('notifications from the client that were not sent');
    return undefined;
  }

  #start(step: Step, session: LiveSession): Promise<void> | undefined {
    // The server would post to the recorded URL, which is someone's endpoint.
    if (isAboutWebhook(step.method)) return void this.context.skip('requests about webhooks, which are not sent');
    const expected = this.context.script.outcomeOf(step);
    const run = new ReplayedCall(step, expected, session);
    const created = step.task && deferred();
    run.onTask = created?.resolve;
    session.notifications.line = step.request.line;
    session.responder.expect(step);
    const done = run
      .perform()
      .then((live) => this.#compare(run, expected, live, session))
      .catch((error) => {
        this.#fatal ??= { error };
      })
      .then(() => {
        this.#running.delete(step);
        this.#freeSlot?.resolve();
        this.#plan.onStep?.();
      });
    this.#running.set(step, { run, done, created, beganAt: performance.now() });
    if (this.#running.size < limits.replayedAtOnce) return undefined;
    this.#freeSlot = deferred();
    return this.#freeSlot.promise;
  }

  async #compare(
    run: ReplayedCall,
    expected: Outcome | undefined,
    actual: Outcome | undefined,
    session: LiveSession,
  ): Promise<void> {
    const { step } = run;
    const { comparer, skip } = this.context;
    session.responder.settle(step, !step.cancelled);
    if (!isHandshake(step.method)) session.notifications.isStarting = false;
    if (!expected) return skip(step.cancelled ? 'calls that the client cancelled' : 'requests with no recorded answer');
    if (!actual) return skip('requests that the other era does not have');
    if ('failure' in actual) this.failures++;
    const [recorded, live] = [expected, actual].map((outcome) =>
      normalizeOutcome(step.method, outcome, session.revisions),
    );
    const label = this.compared.size < MOST_LABELS || this.compared.has(labelOf(step)) ? labelOf(step) : step.method;
    this.compared.set(label, (this.compared.get(label) ?? 0) + 1);
    const where = whereOf(step);
    // An id that a rule ignores must be rebound all the same.
    const usesRules = this.#plan.sentValues.ids.size === 0;
    if (step.method === 'tools/call' && !('failure' in actual) && !comparer.fits(where, recorded, live, [], usesRules))
      where.mayModify = !isReadOnly(await session.tool(step.subject));
    const accepted = comparer.compare(where, recorded, live) as Outcome;
    if (isError(accepted) && !isError(recorded)) this.#noteStaleId(step);
    if (accepted !== recorded) this.#plan.onChange?.(step, accepted, session);
    if (run.progress && !run.isTask && !step.task) this.#compareProgress(step, run.progress);
  }

  #noteStaleId(step: Step): void {
    const { script, bindings } = this.context;
    const stale = bindings.staleIdIn({ ...script.paramsAt(step.request), _meta: undefined });
    if (stale && this.staleIds.length < MOST_LABELS)
      this.staleIds.push(
        `${clip(labelOf(step))} at line ${step.request.line} failed after it sent ${quote(stale.value)}, which the response at line ${stale.givenAt} no longer holds`,
      );
  }

  /** Which notifications come depends on timing, so only those of equal value are compared. */
  #compareProgress(step: Step, live: ReadonlyMap<number, JsonObject>): void {
    const { script, comparer } = this.context;
    const seen = (step.notifications ?? [])
      .filter(({ method }) => method === PROGRESS)
      .map(({ position }) => {
        const { progressToken: _, ...params } = withoutProtocolMeta(script.paramsAt(position));
        return { where: whereOf(step, position.line), params, liveMatch: live.get(params.progress as number) };
      });
    for (const [index, { where, params, liveMatch }] of seen.entries())
      if (liveMatch) comparer.compare(where, params, liveMatch, ['progress', String(index)]);
    const last = seen.at(-1);
    if (!last || seen.some(({ liveMatch }) => liveMatch)) return;
    comparer.compare({ ...last.where, isWarning: true }, last.params, [...live.values()].at(-1), ['progress', 'last']);
  }

  async #cancel(step: Step, at: number, session: LiveSession): Promise<void> {
    const running = this.#running.get(step);
    if (running) {
      const dueAt = running.beganAt + Math.min(at - step.request.at, CANCEL_AFTER_MS);
      await settlesWithin(Math.max(0, dueAt - performance.now()), running.done);
      running.run.stop();
      await running.done;
      await session.connection.channel.flushed();
    }
    session.unsubscribe(step);
  }

  /** Only if the recorded client did something else before it answered. */
  #awaitServerRequest(serverRequest: ServerRequest, { responder }: LiveSession): Promise<unknown> | undefined {
    if ((serverRequest.answer && !serverRequest.waits) || !responder.isAwaited(serverRequest)) return undefined;
    const owner = serverRequest.owner && this.#running.get(serverRequest.owner);
    const waitMs = owner ? (this.context.options.timeoutMs ?? DEFAULT_TIMEOUT_MS) : CANCEL_AFTER_MS;
    return settlesWithin(waitMs, Promise.race([responder.arrival(serverRequest), ...(owner ? [owner.done] : [])]));
  }

  async #close(session: LiveSession): Promise<void> {
    const { responder, notifications, recorded } = session;
    for (const [step, { run, done }] of this.#running) {
      if (step.session !== recorded) continue;
      if (!step.answer && !step.task && !(await settlesWithin(CANCEL_AFTER_MS, done))) run.stop();
      await done;
    }
    if (this.#fatal) return;
    const arrivals = recorded.unattributedRequests
      .filter((request) => responder.isAwaited(request))
      .map((request) => responder.arrival(request));
    if (arrivals.length > 0) await settlesWithin(3 * CANCEL_AFTER_MS, Promise.all(arrivals));
    responder.settle(undefined);
    await notifications.settle();
    this.#sessions.delete(recorded);
    await session.close();
  }
}
