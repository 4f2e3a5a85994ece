// Reduces a finding to the fewest calls and the smallest arguments that still show it.

import { isDeepStrictEqual } from 'node:util';
import type { JsonObject } from '../../common/json.ts';
import { valueAt } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { clip, quote, textOf } from '../../common/text.ts';
import { isHarmless, isHarmlessValue, namesProcess, samplesByName } from '../../schema/values/samples.ts';
import { simplerThan } from '../../schema/values/shrink.ts';
import { changeBetween, type Observation } from './changes.ts';
import { endsConnection, type Finding } from './finding.ts';
import { keysOf, leavesOf, type Path, withValueAt } from './paths.ts';
import type { Called, FuzzedServer } from './server.ts';
import { readSource, type Step, withOrigins } from './step.ts';
import { asksToWait, type FuzzedTool } from './tool.ts';

/** How long a crash or a write to stdout may come after the answer. */
export const LATE_MS = 300;
const MAX_TRIES = 400;
/** The part of the time that is kept for putting ordinary values back. */
const RESTORE_SHARE = 0.2;
/** Enough that a random result, even a coin's, does not pass for a steady one. */
const OBSERVER_CALLS = 8;

/** Once a tool is known to hang, this is long enough to tell that it has again. */
export const shortTimeout = ({ timeoutMs }: FuzzedServer, { slowestMs }: FuzzedTool): number =>
  Math.min(timeoutMs, Math.max(300, 10 * slowestMs));

/** Shrinking must not turn a reserved address into another, or a process id into 0. */
function staysHarmless(before: JsonObject, after: JsonObject): boolean {
  const had = new Set(leavesOf(before, Infinity).map(([, value]) => value));
  return leavesOf(after, Infinity).every(([path, value]) => {
    const name = keysOf(path).at(-1) ?? '';
    if (namesProcess(name) || samplesByName(name)?.isAddress) return value === valueAt(before, path);
    return had.has(value) || typeof value === 'number' || isHarmless(value);
  });
}

/** For each tool, calls that succeeded. */
type Samples = ReadonlyMap<FuzzedTool, ReadonlyMap<string, Step>>;

/** Whether other arguments are valid if the step's are, and otherwise break the schema in the same way. */
const isAlike = ({ tool, flaw, args: own }: Step, args: JsonObject): boolean =>
  flaw ? tool.problemWith(args) === tool.problemWith(own) && !tool.isValid(args) : tool.isValid(args);

const isWithin = (path: Path, outer: Path): boolean => outer.every((key, at) => path[at] === key);

/** A value that worked in this place, or else the plain one. Ids from other calls are of no use on a new server. */
function ordinaryValue(tool: FuzzedTool, path: Path, samples: Samples): unknown {
  const worked = [...(samples.get(tool)?.values() ?? [])].filter(
    ({ references }) => !references.some(({ at }) => isWithin(at, path)),
  );
  const inFirstItem = path.map((key) => (/^\d+$/.test(key) ? '0' : key));
  return [...worked.map(({ args }) => args), ...tool.plain]
    .map((args) => valueAt(args, inFirstItem))
    .find((value) => value !== undefined && !/^(" *"|\[\]|\{\}|null)$/.test(JSON.stringify(value)));
}

class Shrinker {
  best: Finding;
  readonly #server: FuzzedServer;
  #dueAt = performance.now() + limits.fuzzShrinkMs * (1 - RESTORE_SHARE);
  #tries = 0;
  #isLate = false;

  constructor(server: FuzzedServer, finding: Finding) {
    this.#server = server;
    this.best = finding;
  }

  get #hasTime(): boolean {
    return performance.now() < this.#dueAt && this.#tries < MAX_TRIES;
  }

  async run(): Promise<void> {
    const { steps: history, culprit, kind, called } = this.best;
    if (!(await this.#findCalls(history))) {
      this.best = { ...this.best, steps: withOrigins([culprit]) };
      return;
    }
    await this.#dropCalls();
    const confirmed = this.best;
    // One call that fails on a new server most likely fails on a used one, which saves a restart for each try.
    const isAlone = confirmed.steps.length === 1 && !this.#isLate;
    await this.#shrinkArguments(!isAlone);
    if (isAlone && this.best !== confirmed && kind !== 'hang' && !(await this.#shows(this.best.steps))) {
      this.best = confirmed;
      this.#tries = 0;
      await this.#shrinkArguments(true);
    }
    await this.#dropCalls();
    // The short timeout may have taken a slow call for one that hangs.
    if (kind === 'hang' && !(await this.#shows(this.best.steps, true, true))) this.best = { ...confirmed, called };
  }

  /** For a saved test, which must not pass because the server comes to refuse an empty argument that does not matter. */
  async findOrdinary(samples: Samples): Promise<void> {
    const smallest = this.best;
    if (!smallest.isReproduced) return;
    this.#tries = 0;
    this.#dueAt = Math.max(this.#dueAt, performance.now()) + limits.fuzzShrinkMs * RESTORE_SHARE;
    const ordinary: Finding[] = [];
    try {
      for (const { id, args } of smallest.steps.filter(({ observes }) => !observes).reverse())
        for (const name of Object.keys(args)) await this.#restore(id, [name], samples);
      if (this.best === smallest || !this.best.isReproduced) return;
      if (smallest.kind === 'hang' && !(await this.#shows(this.best.steps, true, true))) return;
      ordinary.push(this.best);
      if (smallest.steps.length > 1) return;
      // An argument that could not be emptied may be the cause, and its ordinary value just another bad one.
      const { culprit } = this.best;
      for (const [name, value] of Object.entries(smallest.culprit.args)) {
        const args = { ...culprit.args, [name]: value };
        const isNew = [culprit, smallest.culprit].every((step) => !isDeepStrictEqual(step.args, args));
        if (!value || !isNew || !isAlike(culprit, args) || !this.#hasTime) continue;
        if (await this.#shows([{ ...culprit, args }])) ordinary.push(this.best);
      }
    } finally {
      this.best = { ...smallest, ordinary };
    }
  }

  /** Puts an ordinary value in this place if the fault still shows, and otherwise tries the places inside it. */
  async #restore(id: number, path: Path, samples: Samples): Promise<void> {
    const { steps } = this.best;
    const at = steps.findIndex((step) => step.id === id);
    const step = steps[at];
    if (!step || !this.#hasTime) return;
    const value = valueAt(step.args, path);
    const ordinary = ordinaryValue(step.tool, path, samples);
    if (ordinary === undefined || isDeepStrictEqual(value, ordinary)) return;
    const args = withValueAt(step.args, path, ordinary);
    const hasId = step.references.some((each) => isWithin(each.at, path));
    if (!hasId && isAlike(step, args) && (await this.#shows(steps.with(at, { ...step, args })))) return;
    if (typeof value === 'object' && value !== null)
      for (const key of Object.keys(value)) await this.#restore(id, [...path, key], samples);
  }

  /** Tries ever more of the history, until it shows the fault. */
  async #findCalls(history: Step[]): Promise<boolean> {
    const { culprit, kind } = this.best;
    if (kind === 'side-effect') {
      if (!(await this.#shows(history))) return false;
      // The control: without the suspect's calls, nothing may change.
      const first = history.findIndex(({ observes }) => observes);
      await this.#shows(history.filter(({ observes }, at) => observes || at < first));
      return this.best.isReproduced === true;
    }
    const alone = withOrigins([culprit]);
    if (await this.#shows(alone)) return true;
    const origins = new Set(alone.map(({ id }) => id));
    const related = history.filter(
      ({ id, references }) => origins.has(id) || references.some(({ from }) => origins.has(from.id)),
    );
    if (related.length > alone.length && (await this.#shows(withOrigins(related)))) return true;
    if (!this.#server.isRestartable) return false;
    this.#isLate = kind === 'crash' || kind === 'stdout';
    for (let count = 4; this.#hasTime; count *= 8) {
      if (await this.#shows(withOrigins(history.slice(-count)))) break;
      if (count >= history.length) break;
    }
    return this.best.isReproduced === true;
  }

  /** Removes ever smaller runs of calls. */
  async #dropCalls(): Promise<void> {
    // A late fault may be that of any call, and not of the last.
    const kept = this.#isLate ? 0 : 1;
    for (let size = Math.ceil(this.best.steps.length / 2); size >= 1; size = size === 1 ? 0 : Math.ceil(size / 2))
      for (let end = this.best.steps.length - kept; end > 0 && this.#hasTime; end -= size) {
        const { steps } = this.best;
        const current = new Map(steps.map((step) => [step.id, step]));
        const rest = steps.filter((step, at) => step.observes || at < end - size || at >= end);
        const needed = new Set(rest);
        for (const { references } of needed)
          for (const { from } of references) needed.add(current.get(from.id) ?? from);
        const fewer = steps.filter((step) => needed.has(step));
        if (fewer.length > 0 && fewer.length < steps.length) await this.#shows(fewer);
      }
  }

  async #shrinkArguments(onNewServer: boolean): Promise<void> {
    for (const { id } of this.best.steps.filter(({ observes }) => !observes).reverse()) {
      const tried = new Set<string>();
      let isSmaller = true;
      while (isSmaller && this.#hasTime) isSmaller = await this.#shrinkOnce(id, tried, onNewServer);
    }
  }

  async #shrinkOnce(id: number, tried: Set<string>, onNewServer: boolean): Promise<boolean> {
    const { steps } = this.best;
    const at = steps.findIndex((step) => step.id === id);
    const step = steps[at];
    if (!step) return false;
    for (const args of simplerThan(step.args) as Iterable<JsonObject>) {
      if (!this.#hasTime) break;
      const key = JSON.stringify(args);
      if (!isAlike(step, args) || tried.has(key) || !staysHarmless(step.args, args)) continue;
      tried.add(key);
      const references = step.references.filter((each) => valueAt(args, each.at) === valueAt(step.args, each.at));
      // A part of an id is no simpler than the id, and on a server that keeps its state it may be another id.
      const cutsId = step.references.some(
        (each) => !references.includes(each) && ![undefined, '', 'a', 0].includes(valueAt(args, each.at) as never),
      );
      if (!cutsId && (await this.#shows(steps.with(at, { ...step, args, references }), onNewServer))) return true;
    }
    return false;
  }

  /** Makes the calls. If they show the fault, they become the best ones. */
  async #shows(steps: Step[], onNewServer = true, isPatient = false): Promise<boolean> {
    this.#tries++;
    if (onNewServer) this.#server.reset();
    const { kind, cause, culprit } = this.best;
    const made = new Map<number, { args: JsonObject; called: Called }>();
    const observations: Observation[] = [];
    const matches = ({ faults }: Called, step: Step) =>
      faults.find(
        (fault) =>
          fault.kind === kind &&
          (this.#isLate || (step.tool === culprit.tool && (fault.cause === cause || kind === 'crash'))),
      );
    const asSent = (step: Step): Step => ({ ...step, args: made.get(step.id)?.args ?? step.args });
    const keep = (count: number, step: Step, found: Partial<Finding>): true => {
      const answers = new Map([...made].map(([id, { called }]) => [id, called.answers]));
      this.best = {
        ...this.best,
        isReproduced: true,
        isLate: false,
        steps: steps.slice(0, count).map(asSent),
        culprit: asSent(step),
        answers,
        ...found,
      };
      return true;
    };
    for (const [at, step] of steps.entries()) {
      let { args } = step;
      for (const { at: place, from, source } of step.references) {
        const origin = made.get(from.id);
        const value = origin && readSource(source, origin.args, origin.called.result);
        if (value === undefined || !isHarmlessValue(value)) continue;
        args = withValueAt(args, place, typeof valueAt(args, place) === 'number' ? Number(value) : value);
      }
      const isLast = at === steps.length - 1;
      const timeoutMs = kind === 'hang' && !isPatient && at > 0 ? shortTimeout(this.#server, step.tool) : undefined;
      // A process answers its first call late, so that one gets more time.
      const firstMs =
        kind === 'hang' && !isPatient
          ? Math.min(this.#server.timeoutMs, 2 * shortTimeout(this.#server, step.tool))
          : undefined;
      const called = await this.#server.call(step, args, timeoutMs ?? firstMs);
      made.set(step.id, { args, called });
      if (step.observes) {
        const results = [called.result];
        while (results.length < OBSERVER_CALLS) results.push((await this.#server.call(step, args)).result);
        observations.push(results);
      }
      const fault = isLast || this.#isLate ? matches(called, step) : undefined;
      if (fault && !(kind === 'hang' && asksToWait(step)))
        return keep(at + 1, step, { ...fault, called, isLate: this.#isLate });
      if (called.thrown && called.faults.some(endsConnection)) return false;
    }
    const last = steps.at(-1) as Step;
    if (this.#isLate) {
      const called = await this.#server.lateFaults(last, LATE_MS);
      const fault = matches(called, last);
      return fault !== undefined && keep(steps.length, last, { ...fault, called, isLate: true });
    }
    const [before, after] = observations;
    const change = before && after && changeBetween(before, after);
    if (!change) return false;
    const between = steps.slice(steps.findIndex(({ observes }) => observes) + 1, -1);
    const suspect = between.findLast(({ tool }) => tool === culprit.tool);
    // With no call between them, the result changes by itself.
    if (!suspect) this.best = { ...this.best, isReproduced: false };
    if (!suspect) this.#dueAt = 0;
    const [was, is] = [change.recorded, change.live].map((value) =>
      value === undefined ? 'nothing' : clip(textOf(value), 80),
    );
    const problem = `is marked read-only, but changed what ${quote(last.tool.name)} returns: ${change.path.join('.')} went from ${was} to ${is}`;
    return (
      suspect !== undefined &&
      keep(steps.length, suspect, {
        problem,
        changed: change.recorded === undefined || change.live === undefined ? change.path.slice(0, -1) : change.path,
        called: made.get(last.id)?.called as Called,
      })
    );
  }
}

/** `onEnd` always gets a result, even if the server is lost on the way. */
export async function shrink(
  server: FuzzedServer,
  finding: Finding,
  samples: Samples,
  onEnd: (smallest: Finding) => void,
): Promise<void> {
  const shrinker = new Shrinker(server, finding);
  try {
    await shrinker.run();
    await shrinker.findOrdinary(samples);
  } finally {
    const { best } = shrinker;
    onEnd(best.isReproduced ? best : { ...best, steps: withOrigins([best.culprit]) });
  }
}
