import { findTestFiles, splitArguments } from '../../src/features/test/file/find.ts';
import { readTestFile } from '../../src/features/test/file/test-file.ts';
import { runTests, TITLE } from '../../src/features/test/run/run.ts';
import type { Connect } from '../../src/features/test/run/session.ts';
import { installFirst } from '../../src/targets/install-first.ts';
import { connectTo, credentialsOf, parseTarget, withEmptyStore } from '../../src/targets/target.ts';
import type { Invocation, Output } from '../command.ts';
import { browserIfInteractive, connectOptionsOf } from '../flags/connection.ts';
import { LiveView } from '../terminal/render/live.ts';
import { reporter, reportFailure } from '../terminal/report-output.ts';
import type { TestFlags } from './options.ts';

/** With more tests than this, those that pass would push the failures off the screen. */
const MOST_LISTED = 40;

export async function runTest(words: string[], flags: TestFlags, invocation: Invocation): Promise<Output | undefined> {
  const { command, secrets } = invocation;
  const { paths, target: word } = splitArguments(words, command !== undefined);
  const parse = () => parseTarget({ ...flags, target: word, command, visit: browserIfInteractive(flags) }, secrets);
  let target = parse();
  const output = reporter(flags, secrets);
  const view = new LiveView(secrets);
  const shared = connectOptionsOf(flags, view);
  await installFirst(target, view.note);
  // An interrupt ends the test that is running, and leaves time for the tear-down.
  const interrupt = new AbortController();
  const { signal } = interrupt;
  void invocation.stopRequested().then(() => interrupt.abort());
  const connect: Connect = (options) => connectTo(withEmptyStore(target), { ...shared, ...options });

  async function runOnce(): Promise<Output> {
    // With --watch, it may have been packed again.
    if (target.bundled) target = parse();
    const files = findTestFiles(paths).map(readTestFile);
    const findings = await runTests(files, {
      ...flags,
      env: process.env,
      connect,
      secrets,
      credentials: credentialsOf(target),
      signal,
    }).catch((error) => reportFailure(error, TITLE, flags, secrets));
    const report = await output(findings, {
      showPassed: findings.checks.length <= MOST_LISTED,
      sources: files.map(({ path }) => path),
    });
    return { ...report, failed: report.failed || signal.aborted };
  }

  if (!flags.watch) return runOnce();
  const sources = [
    ...paths,
    ...(word ? [word] : []),
    ...('command' in target ? (target.args ?? []).slice(target.hosted ? 2 : 0) : []),
  ];
  await (await import('./watch.ts')).runOnChanges(runOnce, sources, signal, invocation, view);
  return undefined;
}
