// Sends cases with known ids in them, and collects one finding for each cause.

import { formatDuration } from '../../common/duration.ts';
import type { JsonObject } from '../../common/json.ts';
import { valueAt } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { memoize } from '../../common/memoize.ts';
import { isPlaceholder } from '../../schema/values/generator.ts';
import { endsConnection, type Finding, keyOf } from './finding.ts';
import { type Known, KnownValues, namesId, type Pool } from './known-values.ts';
import { keysOf, leavesOf, type Path, withValueAt } from './paths.ts';
import type { Called, FuzzedServer } from './server.ts';
import { LATE_MS, shortTimeout, shrink } from './shrink.ts';
import { newStep, type Reference, type Step } from './step.ts';
import { asksToWait, type FuzzedTool } from './tool.ts';

const LEAVES_FILLED = 120;
const SAMPLES_KEPT = 40;
const PLACES_SEARCHED = 20;
const MAX_SEARCHES = 80;
const SLOW_MS = 1_000;

export const placeOf = (path: Path): string => keysOf(path).join('.');

/** Chooses the known value for a place in the arguments, if it is to have one. */
export type Choose = (path: Path, pools: () => Pool[]) => Known | undefined | Promise<Known | undefined>;

const isExtreme = (args: JsonObject): boolean =>
  leavesOf(args, Infinity).some(([, value]) =>
    typeof value === 'number' ? Math.abs(value) > 10_000 : value.length > 2_000,
  );

export class Caller {
  readonly server: FuzzedServer;
  readonly known = new KnownValues();
  /** Those that have been shrunk. */
  readonly findings: Finding[] = [];
  /** For each tool, the pool that made each parameter work. */
  readonly bindings = new Map<FuzzedTool, Map<string, Pool>>();
  /** For each tool, a call that succeeded for each set of argument names, booleans and choices. */
  readonly samples = new Map<FuzzedTool, Map<string, Step>>();
  /** The calls since the server started. */
  history: Step[] = [];
  /** Some tool refused an argument that its schema does not declare. */
  refusesUndeclared = false;
  cases = 0;
  readonly #waiting: Finding[] = [];
  readonly #causes = new Set<string>();
  readonly #plainLeaves = new Map<FuzzedTool, Map<string, unknown>>();
  readonly #fits = new Map<Pool, Map<string, boolean>>();
  readonly #mayCrash: boolean;
  readonly #onCase: (tool: FuzzedTool) => void;

  constructor(server: FuzzedServer, mayCrash: boolean, onCase: (tool: FuzzedTool) => void) {
    this.server = server;
    this.#mayCrash = mayCrash;
    this.#onCase = onCase;
  }

  get found(): number {
    return this.findings.length + this.#waiting.length;
  }

  /** Also records why not. */
  mayCall(tool: FuzzedTool): boolean {
    if (tool.restarts >= limits.fuzzRestarts) tool.cutShort = `it crashed or hung ${tool.restarts} times`;
    else if (tool.waitedMs > limits.fuzzToolMs)
      tool.cutShort = `it took over ${formatDuration(limits.fuzzToolMs)} in one phase`;
    else return true;
    return false;
  }

  /** The pools whose values the parameter's schema accepts, the likeliest first. */
  poolsFor(tool: FuzzedTool, args: JsonObject, path: Path): Pool[] {
    const context = tool.isValid(args) ? args : tool.plain.find((plain) => valueAt(plain, path) !== undefined);
    return this.known.poolsFor(tool, path).filter((pool) =>
      memoize(
        memoize(this.#fits, pool, () => new Map()),
        `${tool.name} ${placeOf(path)}`,
        () => {
          const value = converted(pool.known[0] as Known, valueAt(args, path));
          return value !== undefined && (!context || tool.isValid(withValueAt(context, path, value)));
        },
      ),
    );
  }

  /** Chooses for the parameters that are known to take an id, or are named like one. */
  bound(tool: FuzzedTool, pick: (pool: Pool) => ReturnType<Choose>): Choose {
    return (path, pools) => {
      const pool =
        this.bindings.get(tool)?.get(placeOf(path)) ??
        (namesId(path) ? pools().find((each) => each.tool !== tool || !each.isOurs) : undefined);
      return pool && pick(pool);
    };
  }

  /** Plain arguments with a word of the server's data, or its start, in place of a free text. Only for a tool that reads. */
  searches(tool: FuzzedTool): JsonObject[] {
    if (!tool.reads) return [];
    const texts = [...new Set(this.known.words.flatMap((word) => [word, word.slice(0, 2)]))];
    const [least = {}, most = least] = tool.plain;
    const places = leavesOf(most, PLACES_SEARCHED).filter(([path, value]) => isPlaceholder(value) && !namesId(path));
    const cases = places.flatMap(([path]) => {
      const [name = ''] = path;
      return texts.map((text) => withValueAt({ ...least, [name]: most[name] }, path, text));
    });
    return tool.values.random.sample(cases, MAX_SEARCHES).filter(tool.isValid);
  }

  /** Puts known values in place of plain ones. Other placeholders are renewed, because a name may have to be unique. */
  async fill(tool: FuzzedTool, given: JsonObject, choose: Choose, flaw?: Step['flaw']): Promise<Step> {
    const plain = memoize(
      this.#plainLeaves,
      tool,
      () =>
        new Map(
          tool.plain.flatMap((args) => leavesOf(args, LEAVES_FILLED)).map(([path, value]) => [placeOf(path), value]),
        ),
    );
    const chosen = new Map<unknown, Known | string>();
    const references: Reference[] = [];
    let args = given;
    for (const [path, value] of leavesOf(given, LEAVES_FILLED)) {
      const isAny = isPlaceholder(value);
      if (!isAny && plain.get(placeOf(path)) !== value) continue;
      // Equal placeholders stay equal.
      const choice =
        chosen.get(value) ??
        (await choose(path, () => this.poolsFor(tool, given, path))) ??
        (isAny ? tool.values.placeholder() : undefined);
      const next = typeof choice === 'object' ? converted(choice, value) : choice;
      if (choice === undefined || next === undefined) continue;
      if (isAny) chosen.set(value, choice);
      if (typeof choice === 'object') references.push({ at: path, from: choice.from, source: choice.source });
      args = withValueAt(args, path, next);
    }
    const isAlike = args === given || (flaw ? tool.problemWith(args) === tool.problemWith(given) : tool.isValid(args));
    return newStep(isAlike ? { tool, args, references, flaw } : { tool, args: given, references: [], flaw });
  }

  /** `undefined` if the case was left out. */
  async send(step: Step): Promise<Called | undefined> {
    const { tool, args } = step;
    if (!this.mayCall(tool) || (tool.waits && asksToWait(step)) || (!this.#mayCrash && isExtreme(args)))
      return undefined;
    if (tool.restarts > 0 && this.#repeatsFatalCase(step)) return undefined;
    const hasHung =
      tool.restarts > 0 && this.findings.some(({ kind, culprit }) => kind === 'hang' && culprit.tool === tool);
    const called = await this.server.call(step, args, hasHung ? 2 * shortTimeout(this.server, tool) : undefined);
    if (this.history.push(step) > limits.fuzzHistory) this.history = this.history.slice(-limits.fuzzHistory / 2);
    this.cases++;
    tool.calls++;
    if (called.ms > SLOW_MS && asksToWait(step)) tool.waits = true;
    const isLost = called.thrown !== undefined && called.faults.some(endsConnection);
    if (!isLost) {
      tool.waitedMs += called.ms;
      tool.slowestMs = Math.max(tool.slowestMs, called.ms);
    }
    if (
      step.flaw === 'undeclared' &&
      !called.succeeded &&
      /mcprig|additional|unknown|unexpected|unrecogni/i.test(JSON.stringify(called.result ?? called.thrown?.message))
    )
      this.refusesUndeclared = true;
    if (called.succeeded && !step.flaw) this.#learn(step, called);
    await this.#note(step, called);
    if (isLost) this.restart();
    this.#onCase(tool);
    return called;
  }

  /** Waits for a crash that the last calls may still cause. */
  async settle(): Promise<void> {
    const last = this.history.at(-1);
    if (!last || !this.server.isRestartable) return;
    await this.#note(last, await this.server.lateFaults(last, LATE_MS));
  }

  restart(): void {
    this.server.reset();
    this.known.forget();
    this.history = [];
  }

  /** Keeps a finding for `shrinkAll`, which restarts the server and so must wait. */
  defer(finding: Finding): void {
    this.#waiting.push(finding);
  }

  async shrinkAll(onNext: (finding: Finding) => void): Promise<void> {
    for (let finding = this.#waiting.shift(); finding; finding = this.#waiting.shift()) {
      const { kind, culprit } = finding;
      // A suspect has several leads, and the first that is reproduced is enough.
      if (
        kind === 'side-effect' &&
        this.findings.some((other) => other.kind === kind && other.culprit.tool === culprit.tool)
      )
        continue;
      onNext(finding);
      await this.#shrink(finding);
    }
  }

  /** For a server that is lost: the findings stay as they were seen. */
  keepUnshrunk(): void {
    for (const finding of this.#waiting.splice(0)) this.#keep({ ...finding, steps: [finding.culprit] });
  }

  #learn(step: Step, { result }: Called): void {
    const { tool, args } = step;
    tool.succeeded++;
    this.known.learn(step, result);
    const samples = memoize(this.samples, tool, () => new Map());
    if (samples.size >= SAMPLES_KEPT) return;
    const shape = Object.entries(args).map(([name, value]) => {
      const isChoice =
        typeof value === 'boolean' ||
        JSON.stringify(valueAt(tool.values.root, ['properties', name]) ?? '').includes('"enum"');
      return isChoice ? `${name}=${JSON.stringify(value)}` : name;
    });
    memoize(samples, shape.join(), () => step);
  }

  async #note(step: Step, called: Called): Promise<void> {
    for (const fault of called.faults) {
      if (fault.kind === 'hang' && asksToWait(step)) {
        step.tool.waits = true;
        continue;
      }
      const isFatal = called.thrown !== undefined && endsConnection(fault);
      const key = keyOf(fault, step);
      const [kindAndTool = ''] = key.split('\n');
      const isKnown = this.#causes.has(key) || this.#causes.has(keyOf(fault, { ...step, flaw: undefined }));
      if (
        isKnown ||
        [...this.#causes].filter((other) => other.startsWith(`${kindAndTool}\n`)).length >= limits.fuzzCauses
      ) {
        if (isFatal) step.tool.restarts++;
        continue;
      }
      this.#causes.add(key);
      const finding = { ...fault, called, culprit: step, steps: [...this.history] };
      if (!isFatal) this.defer(finding);
      else {
        const { culprit } = await this.#shrink(finding);
        culprit.tool.restarts++;
        // It was the late crash of another tool, so this one may still have its own.
        if (culprit.tool !== step.tool) this.#causes.delete(key);
        this.#causes.add(keyOf(fault, culprit));
      }
    }
  }

  async #shrink(finding: Finding): Promise<Finding> {
    let smallest = finding;
    await shrink(this.server, finding, this.samples, (found) => {
      smallest = found;
      this.#keep(found);
    });
    return smallest;
  }

  #keep(finding: Finding): void {
    const { kind, culprit } = finding;
    if (kind === 'side-effect' && !finding.isReproduced) return;
    const isSame = (other: Finding): boolean =>
      other.kind === kind &&
      other.culprit.tool === culprit.tool &&
      (keyOf(other, other.culprit) === keyOf(finding, culprit) ||
        (kind === 'exception' && other.problem === finding.problem) ||
        JSON.stringify(other.culprit.args) === JSON.stringify(culprit.args));
    if (!this.findings.some(isSame)) this.findings.push(finding);
  }

  /** Whether the case has all that is unusual in one that crashed or hung by itself. */
  #repeatsFatalCase({ tool, args }: Step): boolean {
    return this.findings.some((finding) => {
      if (!endsConnection(finding) || finding.culprit.tool !== tool || finding.steps.length > 1) return false;
      const entries = Object.entries(finding.culprit.args);
      return entries.every(([name, value]) => JSON.stringify(args[name]) === JSON.stringify(value));
    });
  }
}

/** The value in the type of the argument that it replaces. Only an id from a text changes its type. */
function converted({ value, source }: Known, replaced: unknown): string | number | undefined {
  if (typeof value === typeof replaced) return value;
  return source.in === 'text' && /^\d{1,15}$/.test(String(value)) ? Number(value) : undefined;
}
