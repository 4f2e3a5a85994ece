// Plays the client's side of a recording against a live server, moment by moment.
import { randomUUID } from 'node:crypto';
import { DEFAULT_TIMEOUT_MS } from '../../../client/connect.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import type { JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { notificationFrame } from '../../../protocol/jsonrpc.ts';
import { Bindings } from '../compare/bindings.ts';
import { Comparer } from '../compare/comparer.ts';
import type { Rule } from '../compare/rules.ts';
import type { Uses } from '../compare/uses.ts';
import { outcomeMeaning, withoutCarriers } from '../script/meaning.ts';
import {
  type Ask,
  isGreeting,
  isPlayable,
  LISTEN,
  labelOf,
  type Moment,
  type Outcome,
  type Place,
  PROGRESS,
  type RecordedSession,
  type Step,
  sessionOf,
} from '../script/model.ts';
import type { Script } from '../script/script.ts';
import type { Masker } from '../secrets/masker.ts';
import { type Context, type Destination, type Gate, gate, whereOf } from './context.ts';
import { ReplayedCall } from './run.ts';
import { LiveSession } from './session.ts';

export interface Plan extends Destination {
  script: Script;
  uses: Uses;
  rules: readonly Rule[];
  /** The values that the user gave for placeholders. */
  given: ReadonlyMap<string, string>;
  masker: Masker;
  missing: ReadonlySet<string>;
  /** Hears of each step before it is sent, and before its session is opened. */
  onStart?(step: Step): void;
  onStep?(): void;
  /** Hears of each outcome that differs, as the recording would hold it with the changes accepted. */
  onChange?(step: Step, accepted: Outcome, session: LiveSession): void;
}

interface Running {
  run: ReplayedCall;
  done: Promise<void>;
  beganAt: number;
  created?: Gate;
}

/** A call gets as long as it had in the recording before it is cancelled, but no longer than this. */
const CANCEL_AFTER_MS = 1_000;
const MOST_LABELS = 200;

export class Replay {
  readonly context: Context;
  /** How many steps were compared, by their label, or by their method once there are many labels. */
  readonly compared = new Map<string, number>();
  readonly passedOver = new Map<string, number>();
  readonly revisions = new Set<string>();
  /** Steps that the live server did not answer, or that could not be sent to it. */
  failures = 0;
  readonly #plan: Plan;
  readonly #sessions = new Map<RecordedSession, LiveSession>();
  readonly #running = new Map<Step, Running>();
  #room: Gate | undefined;
  #fatal: { error: unknown } | undefined;

  constructor(plan: Plan) {
    const { script, target, options, onTransport, uses, given, masker, rules, missing } = plan;
    const bindings = new Bindings(uses, given, masker);
    const passOver = (what: string): void => void this.passedOver.set(what, (this.passedOver.get(what) ?? 0) + 1);
    this.#plan = plan;
    this.context = {
      script,
      target,
      options,
      onTransport,
      missing,
      bindings,
      comparer: new Comparer(bindings, rules, masker),
      nonce: randomUUID(),
      passOver,
    };
  }

  async play(): Promise<this> {
    const { script, options } = this.context;
    try {
      for (const [index, moment] of script.moments.entries()) {
        const recorded = sessionOf(moment);
        if (moment.kind === 'noise') this.context.passOver(`lines from the ${moment.from} that are not messages`);
        if (moment.kind === 'start') this.#plan.onStart?.(moment.step);
        if (moment.kind === 'start' && !isPlayable(moment.step)) this.#passOverRefused(moment.step);
        else if (moment.kind === 'start' && recorded && !this.#sessions.has(recorded)) await this.#open(recorded);
        const session = recorded && this.#sessions.get(recorded);
        if (!session) continue;
        const waiting = this.#at(moment, session);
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

  #passOverRefused({ method }: Step): void {
    if (!isGreeting(method) && method !== LISTEN)
      this.context.passOver('requests that were turned away before the server read them');
  }

  async #open(recorded: RecordedSession): Promise<void> {
    const session = await LiveSession.open(recorded, this.context);
    const [before, now] = session.revisions;
    this.#sessions.set(recorded, session);
    this.revisions.add(before === now ? now : `${before} as ${now}`);
  }

  #at(moment: Moment, session: LiveSession): Promise<unknown> | undefined {
    switch (moment.kind) {
      case 'start':
        return isPlayable(moment.step) ? this.#start(moment.step, session) : undefined;
      case 'end':
        return this.#running.get(moment.step)?.done;
      case 'created': {
        const running = this.#running.get(moment.step);
        return running && Promise.race([running.created?.opened, running.done]);
      }
      case 'cancel':
        return this.#cancel(moment.step, moment.at, session);
      case 'asked':
        return this.#awaitQuestion(moment.ask, session);
      case 'answered':
        session.answers.release(moment.ask);
        return undefined;
      case 'notice':
        return session.notices.expect(moment.notice);
      case 'tell':
        return this.#tell(moment.method, moment.place, session);
      case 'noise':
        return undefined;
    }
  }

  #tell(method: string, place: Place, { connection }: LiveSession): Promise<unknown> | undefined {
    if (connection.find(method) && method !== PROGRESS)
      return connection.channel.sendOneWay(
        notificationFrame(method, withoutCarriers(this.context.script.paramsAt(place))),
      );
    this.context.passOver('notifications from the client that were not sent');
    return undefined;
  }

  #start(step: Step, session: LiveSession): Promise<void> | undefined {
    const expected = this.context.script.outcomeOf(step);
    const run = new ReplayedCall(step, expected, session);
    const created = step.task && gate();
    run.onTask = created?.open;
    session.notices.line = step.request.line;
    session.answers.expect(step);
    const done = run
      .perform()
      .then((live) => this.#judge(run, expected, live, session))
      .catch((error) => {
        this.#fatal ??= { error };
      })
      .then(() => {
        this.#running.delete(step);
        this.#room?.open();
        this.#plan.onStep?.();
      });
    this.#running.set(step, { run, done, created, beganAt: performance.now() });
    if (this.#running.size < limits.replayedAtOnce) return undefined;
    this.#room = gate();
    return this.#room.opened;
  }

  async #judge(
    run: ReplayedCall,
    expected: Outcome | undefined,
    actual: Outcome | undefined,
    session: LiveSession,
  ): Promise<void> {
    const { step } = run;
    const { comparer, passOver } = this.context;
    session.answers.settle(step, !step.cancelled);
    if (!isGreeting(step.method)) session.notices.isStarting = false;
    if (!expected)
      return passOver(step.cancelled ? 'calls that the client cancelled' : 'requests with no recorded answer');
    if (!actual) return passOver('requests that the other era does not have');
    if ('failure' in actual) this.failures++;
    const [recorded, live] = [expected, actual].map((outcome) =>
      outcomeMeaning(step.method, outcome, session.revisions),
    );
    const label = this.compared.size < MOST_LABELS || this.compared.has(labelOf(step)) ? labelOf(step) : step.method;
    this.compared.set(label, (this.compared.get(label) ?? 0) + 1);
    const where = whereOf(step);
    if (step.method === 'tools/call' && !('failure' in actual) && !comparer.fits(where, recorded, live))
      where.mayAct = (await session.tool(step.subject))?.annotations?.readOnlyHint !== true;
    const accepted = comparer.compare(where, recorded, live) as Outcome;
    if (accepted !== recorded) this.#plan.onChange?.(step, accepted, session);
    if (run.progress && !run.isTask && !step.task) this.#compareProgress(step, run.progress);
  }

  /** Which notifications come depends on timing, so only those of equal value are compared. */
  #compareProgress(step: Step, live: ReadonlyMap<number, JsonObject>): void {
    const { script, comparer } = this.context;
    const told = (step.notices ?? [])
      .filter(({ method }) => method === PROGRESS)
      .map(({ place }) => {
        const { progressToken: _, ...params } = withoutCarriers(script.paramsAt(place));
        return { where: whereOf(step, place.line), params, twin: live.get(params.progress as number) };
      });
    for (const [index, { where, params, twin }] of told.entries())
      if (twin) comparer.compare(where, params, twin, ['progress', String(index)]);
    const last = told.at(-1);
    if (last && !told.some(({ twin }) => twin))
      comparer.compare({ ...last.where, isSoft: true }, last.params, [...live.values()].at(-1), ['progress', 'last']);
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
  #awaitQuestion(ask: Ask, { answers }: LiveSession): Promise<unknown> | undefined {
    if ((ask.answer && !ask.waits) || !answers.isAwaited(ask)) return undefined;
    const owner = ask.owner && this.#running.get(ask.owner);
    const patienceMs = owner ? (this.context.options.timeoutMs ?? DEFAULT_TIMEOUT_MS) : CANCEL_AFTER_MS;
    return settlesWithin(patienceMs, Promise.race([answers.arrival(ask), ...(owner ? [owner.done] : [])]));
  }

  async #close(session: LiveSession): Promise<void> {
    const { answers, notices, recorded } = session;
    for (const [step, { run, done }] of this.#running) {
      if (step.session !== recorded) continue;
      if (!step.answer && !step.task && !(await settlesWithin(CANCEL_AFTER_MS, done))) run.stop();
      await done;
    }
    if (this.#fatal) return;
    const unasked = recorded.looseAsks.filter((ask) => answers.isAwaited(ask));
    if (unasked.length > 0)
      await settlesWithin(3 * CANCEL_AFTER_MS, Promise.all(unasked.map((ask) => answers.arrival(ask))));
    answers.settle(undefined);
    await notices.settle();
    this.#sessions.delete(recorded);
    await session.close();
  }
}
