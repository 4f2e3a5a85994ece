// Runs the tests of one file in one era, in order, on one connection.

import { basename, dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { evidenceOfError, pass, resultOf, skip, untested, type Verdict } from '../../../checks/check.ts';
import type { CheckResult } from '../../../checks/report/report.ts';
import { TIMED_OUT } from '../../../client/errors.ts';
import { messageOf, ToolkitError } from '../../../common/errors.ts';
import { dig, objectsIn, valueAt } from '../../../common/json.ts';
import type { Era, Revision } from '../../../protocol/revisions.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { TEST_FILE } from '../file/find.ts';
import { type Step, savedBy, stepsOf, type Test, type TestFile } from '../file/test-file.ts';
import { ENV, keysOf, type LookUp } from '../file/variables.ts';
import type { StepContext, StepOptions, StepReport } from './context.ts';
import type { Coverage } from './coverage.ts';
import type { Explainer, FailedStep } from './explain.ts';
import { StepFailure } from './failure.ts';
import { LOG_MESSAGE } from './notifications.ts';
import { type Connect, Session } from './session.ts';
import type { Snapshots } from './snapshots.ts';
import { RUN_STEP } from './steps.ts';

/** What the files of a run share. */
export interface Run {
  options: StepOptions & { bail?: boolean | undefined; credentials: Redactor };
  env: ReadonlyMap<string, string>;
  coverage: Coverage;
  explainer: Explainer;
  /** Why no further test is run. */
  stopped?: Verdict | undefined;
}

export interface FileToRun {
  file: TestFile;
  tests: Test[];
  snapshots: Snapshots;
  /** Added to each title, where a file is run more than once. */
  label: string;
}

class NotSaved extends StepFailure {}

const slugOf = (text: string): string => (text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join('-');

const lookUpIn =
  (variables: ReadonlyMap<string, unknown>): LookUp =>
  (reference) => {
    const [name = '', ...keys] = keysOf(reference);
    return valueAt(variables.get(name), keys);
  };

function failureOf(thrown: unknown, { timeoutMs }: Step): StepFailure {
  if (thrown instanceof StepFailure) return thrown;
  if (!(thrown instanceof ToolkitError)) throw thrown;
  const isOwnLimit = thrown.code === TIMED_OUT && timeoutMs !== undefined;
  // The usual advice for a server that exits is about its command, which has worked here.
  const hasExited = thrown.details !== undefined && 'exitCode' in thrown.details;
  const fix = isOwnLimit
    ? 'Make it faster, or raise the timeout in the test file.'
    : hasExited
      ? 'Find out why this step ends the server.'
      : thrown.fix;
  return new StepFailure(thrown.message, { fix, evidence: evidenceOfError(thrown) });
}

export class FileRun {
  readonly checks: CheckResult[] = [];
  readonly section: string;
  revision: Revision | undefined;
  restarts = 0;
  readonly #run: Run;
  readonly #toRun: FileToRun;
  readonly #session: Session;
  readonly #variables = new Map<string, unknown>();
  readonly #idPrefix: string;
  readonly #ids = new Map<string, number>();
  #era: Era | undefined;
  /** What ran last, for a message. */
  #latest = 'the start';
  /** Why no further test of this file can run. */
  #blocked: Verdict | undefined;

  constructor(toRun: FileToRun, connect: Connect, run: Run) {
    const { file, label } = toRun;
    this.#run = run;
    this.#toRun = toRun;
    this.section = file.path + label;
    this.#idPrefix = `test.${slugOf(file.path.replace(TEST_FILE, ''))}`;
    const roots = file.roots
      ?.map((folder) => resolve(dirname(file.path), folder))
      .map((path) => ({ uri: pathToFileURL(path).href, name: basename(path) }));
    const steps = [...file.setup, ...file.tests.flatMap(stepsOf), ...file.teardown];
    const wantsLogs = steps.some(({ fields }) =>
      objectsIn(dig(fields, 'expect', 'notifications')).some(({ method }) => method === LOG_MESSAGE),
    );
    this.#session = new Session(connect, {
      roots: roots && (() => ({ roots })),
      logLevel: wantsLogs ? 'debug' : undefined,
      watchWith: steps.some(({ fields }) => dig(fields, 'expect', 'clean')) ? run.options.credentials : undefined,
    });
  }

  /** Rejects if the server cannot be reached. */
  async open(): Promise<void> {
    const client = await this.#session.client();
    this.revision = client.protocolVersion;
    this.#era = client.era;
    if (client.capabilities.tools) this.#run.coverage.offer(await this.#session.listed('tools'));
  }

  /** Reports a server that cannot be reached, and leaves the tests untested. */
  block(error: unknown): void {
    if (!(error instanceof ToolkitError)) throw error;
    const verdict = {
      status: 'broken' as const,
      message: error.message,
      fix: error.fix,
      evidence: evidenceOfError(error),
    };
    this.#add('The server can be reached', verdict);
    this.#blocked = untested('The server could not be reached.', 'Fix that first.');
  }

  async runTests(): Promise<void> {
    const { file, tests } = this.#toRun;
    let isSetUp = false;
    try {
      for (const test of tests) {
        const reason =
          test.skip ??
          (test.era && this.#era && test.era !== this.#era ? `It is only for the ${test.era} era.` : undefined);
        if (!this.#session.isOpen) await this.#reportLoss();
        if (!reason && !this.#run.stopped && !this.#blocked) {
          if (!this.#session.isOpen) await this.#restart(isSetUp);
          else if (test.restart && isSetUp) await this.#startOver();
          else if (!isSetUp) await this.#setUp();
          isSetUp = true;
        }
        const verdict = reason ? skip(reason) : (this.#blocked ?? this.#run.stopped ?? (await this.#runTest(test)));
        this.#add(test.name, verdict);
      }
      const failed = isSetUp
        ? await this.#tearDown(
            file.teardown,
            this.checks.some(({ status }) => status !== 'pass'),
          )
        : [];
      if (failed.length > 0) this.#add('The tear-down succeeds', this.#explain('The tear-down failed', failed));
      await this.#reportLoss();
    } finally {
      await this.#session.close();
    }
  }

  /** A server that ends between two steps would otherwise be restarted, and the run would pass. */
  async #reportLoss(): Promise<void> {
    const { loss } = this.#session;
    if (!loss) return;
    if (!this.#run.options.signal?.aborted)
      this.#add('The server keeps running', {
        status: 'broken',
        message: `The connection ended after ${this.#latest}: ${messageOf(loss)}`,
        fix: 'Look for work that goes on after the reply, such as a timer or a promise that nothing awaits.',
        evidence: loss instanceof ToolkitError ? evidenceOfError(loss) : undefined,
      });
    await this.#session.close();
  }

  async #setUp(): Promise<void> {
    const { failed } = await this.#runSteps(this.#toRun.file.setup, 'setup');
    if (!failed) return;
    this.#add('The set-up succeeds', this.#explain('The set-up failed', [failed]));
    this.#blocked = untested('The set-up failed.', 'Fix the set-up first.');
  }

  /** What the set-up made may or may not have outlived the server, so it is removed if it can be, and made again. */
  async #restart(isSetUp: boolean): Promise<void> {
    this.restarts++;
    await this.#session.close();
    await this.open().catch((error) => this.block(error));
    if (this.#blocked) return;
    if (isSetUp) await this.#tearDown(this.#toRun.file.teardown, true);
    await this.#setUp();
  }

  async #startOver(): Promise<void> {
    await this.#tearDown(this.#toRun.file.teardown, true);
    await this.#session.close();
    await this.open().catch((error) => this.block(error));
    if (!this.#blocked) await this.#setUp();
  }

  async #runTest(test: Test): Promise<Verdict> {
    this.#latest = `the test "${test.name}"`;
    const setup = test.setup.length > 0 ? await this.#runSteps(test.setup, 'setup') : undefined;
    const { failed, reports } = setup?.failed ? setup : await this.#runSteps(test.steps, 'step', test);
    if (setup?.failed) this.#forget(test.steps);
    const skipped = reports.find((report) => report.skip)?.skip;
    const failures = [
      ...(failed ? [failed] : []),
      ...(await this.#tearDown(test.teardown, Boolean(failed ?? skipped))),
    ];
    if (failures.length > 0) return this.#explain(test.name + this.#toRun.label, failures);
    return skipped ? skip(skipped) : pass(reports.flatMap(({ note }) => note ?? []).join('\n'));
  }

  /** Stops at the first step that fails or is skipped. */
  async #runSteps(steps: Step[], stage: string, test?: Test): Promise<{ failed?: FailedStep; reports: StepReport[] }> {
    const reports: StepReport[] = [];
    let count = 0;
    const snapshot: StepContext['snapshot'] = (...args) =>
      this.#toRun.snapshots.check(test?.name ?? '', ++count, ...args);
    for (const [index, step] of steps.entries()) {
      const ended = await this.#runStep(step, test ? `${stage} ${index + 1}` : stage, this.#run.options, snapshot);
      const isFailure = 'failure' in ended;
      if (!isFailure) reports.push(ended);
      if (!isFailure && !ended.skip) continue;
      this.#forget(steps.slice(index + 1));
      return isFailure ? { failed: ended, reports } : { reports };
    }
    return { reports };
  }

  /** Runs every step, even after an interrupt. If `isIncomplete`, one may lack the value that it was to clean up. */
  async #tearDown(steps: Step[], isIncomplete: boolean): Promise<FailedStep[]> {
    const failed: FailedStep[] = [];
    let hasReconnected = false;
    for (const step of steps) {
      if (!this.#session.isOpen) {
        hasReconnected = true;
        await this.#reportLoss();
      }
      const ended = await this.#runStep(step, 'teardown', { ...this.#run.options, signal: undefined }, () => {});
      if ('failure' in ended && !(isIncomplete && ended.failure instanceof NotSaved)) failed.push(ended);
    }
    // The next test must not run on a new server that has not been set up.
    if (hasReconnected) await this.#session.close();
    return failed;
  }

  async #runStep(
    step: Step,
    stage: string,
    options: StepOptions,
    snapshot: StepContext['snapshot'],
  ): Promise<StepReport | FailedStep> {
    const { env, coverage } = this.#run;
    const [session, variables] = [this.#session, this.#variables];
    const saves = savedBy(step);
    // A step reads the values from before it, and leaves no old value under a name that it fails to save.
    const saved = lookUpIn(saves.length > 0 ? new Map(variables) : variables);
    for (const name of saves) variables.delete(name);
    const lookUp: LookUp = (reference) => {
      const value = reference.startsWith(ENV) ? env.get(reference.slice(ENV.length)) : saved(reference);
      if (value !== undefined) return value;
      throw new NotSaved(`\${${reference}} has no value`, {
        fix: 'Check its path, and that the step that saves it has run and passed.',
      });
    };
    try {
      return (await RUN_STEP[step.kind](step, { session, options, coverage, variables, lookUp, snapshot })) ?? {};
    } catch (thrown) {
      if (thrown instanceof ToolkitError && thrown.blame === 'unreachable') await session.closeIfStuck();
      const failure = options.signal?.aborted ? new StepFailure('it was interrupted') : failureOf(thrown, step);
      return { step, failure, stage, lookUp: saved };
    }
  }

  /** A later step must not take an older value for one that these steps never saved. */
  #forget(steps: Step[]): void {
    for (const name of steps.flatMap(savedBy)) this.#variables.delete(name);
  }

  #explain(title: string, failures: FailedStep[]): Verdict & { line?: number } {
    const [first, ...others] = failures.map((failed, index) =>
      this.#run.explainer.explain(index === 0 ? title : 'Then', this.#toRun.file, failed),
    ) as [Verdict & { line: number }, ...Verdict[]];
    return { ...first, message: [first, ...others].map(({ message }) => message).join('\n') };
  }

  #add(name: string, verdict: Verdict & { line?: number }): void {
    const { file, label } = this.#toRun;
    const stem = `${this.#idPrefix}.${slugOf(name + label)}`;
    const count = (this.#ids.get(stem) ?? 0) + 1;
    this.#ids.set(stem, count);
    const id = count === 1 ? stem : `${stem}.${count}`;
    const check = resultOf({ id, title: name + label, fix: '', section: this.section }, verdict);
    check.revision = this.revision;
    if (verdict.line) check.location = { file: file.path, line: verdict.line };
    this.checks.push(check);
    if (this.#run.options.signal?.aborted) this.#run.stopped ??= untested('The run was interrupted.', '');
    if (check.status === 'fail' && this.#run.options.bail)
      this.#run.stopped ??= untested('An earlier test failed.', 'Leave out --bail to run them all.');
  }
}
