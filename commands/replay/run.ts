import type { Markup } from '../../src/checks/report/markup.ts';
import { ToolkitError, usageError } from '../../src/common/errors.ts';
import { quote } from '../../src/common/text.ts';
import { PATTERN_SEPARATOR, parseRule, type Rule } from '../../src/features/recording/compare/rules.ts';
import type { Shown } from '../../src/features/recording/show/html.ts';
import { installFirst } from '../../src/targets/install-first.ts';
import type { Invocation, Output } from '../command.ts';
import { browserIfInteractive, connectOptionsOf } from '../flags/connection.ts';
import { httpSettingsOf } from '../flags/listener.ts';
import { LiveView } from '../terminal/render/live.ts';
import { reporter, reportFailure } from '../terminal/report-output.ts';
import type { ReplayFlags } from './flags.ts';

const USAGE = 'Write mcprig replay FILE and then a target, --serve or --show.';

const STOPPED = new ToolkitError({
  code: 'stopped',
  blame: 'usage',
  message: 'Stopped before the end of the replay.',
  fix: 'Check what its calls had done by then before you run it again.',
});

function ruleOf(text: string): Rule {
  const rule = parseRule(text);
  // In a path, `~` is written `~0`, so this is a faulty pattern.
  if (!rule || (!rule.pattern && rule.segments.join('/').includes(PATTERN_SEPARATOR)))
    throw usageError(
      'usage',
      `--ignore ${quote(text)} has no path, or its pattern does not have exactly one variable part.`,
      "Write it like result/content/0/text, find#createdAt or 'find#text ~ took {number} ms'",
    );
  return rule;
}

async function timelineFor({ report = [] }: ReplayFlags, files: readonly Shown[]): Promise<Markup | undefined> {
  return report.some(({ format }) => format === 'html')
    ? (await import('../../src/features/recording/show/html.ts')).timelineHtml(files)
    : undefined;
}

async function serve(
  [path, other]: string[],
  flags: ReplayFlags,
  { secrets, stopRequested }: Invocation,
): Promise<undefined> {
  if (other !== undefined)
    throw usageError('usage', '--serve takes one recording and no target.', 'Join recordings with cat.');
  const { serveRecording } = await import('../../src/features/recording/mock/serve.ts');
  const era = flags.era === 'modern' || flags.era === 'legacy' ? flags.era : undefined;
  const settings = {
    era,
    secrets,
    timing: flags.timing === true,
    http: httpSettingsOf(flags, flags.issuer),
    onMiss: new LiveView(secrets).warning,
  };
  await serveRecording(path as string, settings, stopRequested());
  return undefined;
}

async function show(paths: string[], flags: ReplayFlags, { secrets }: Invocation): Promise<Output> {
  const [{ inspect }, { renderTimeline }] = await Promise.all([
    import('../../src/features/recording/show/show.ts'),
    import('./render-timeline.ts'),
  ]);
  const files = paths.map((path) => inspect(path));
  const checks = files.flatMap(({ checks }) =>
    paths.length > 1 ? checks.map((check) => ({ ...check, target: check.section })) : checks,
  );
  const findings = { title: 'Passive conformance checks', sections: files.map(({ section }) => section), checks };
  const page = { title: `Recording ${paths.join(', ')}`, beforeFindings: await timelineFor(flags, files) };
  const report = await reporter(flags, secrets)(findings, { page, sources: paths });
  return { ...report, render: async () => secrets.text(files.map(renderTimeline).join('')) + (await report.render()) };
}

async function against(
  word: string | undefined,
  paths: string[],
  flags: ReplayFlags,
  invocation: Invocation,
): Promise<Output> {
  const { command, secrets } = invocation;
  const [{ parseTarget }, { replayFiles }] = await Promise.all([
    import('../../src/targets/target.ts'),
    import('../../src/features/recording/live/replay-files.ts'),
  ]);
  const words = {
    ...flags,
    issuer: [flags.issuer ?? []].flat()[0],
    target: word,
    command,
    visit: browserIfInteractive(flags),
  };
  const output = reporter(flags, secrets);
  const view = new LiveView(secrets);
  const target = parseTarget(words, secrets);
  await installFirst(target, view.note);
  const stop = new AbortController();
  invocation.stopRequested().then(() => stop.abort(STOPPED));
  const { files, ...findings } = await replayFiles([...new Set(paths)], {
    target,
    options: { ...connectOptionsOf(flags, view), signal: stop.signal },
    allowCalls: flags.allowCalls ?? [],
    rules: (flags.ignore ?? []).map(ruleOf),
    secrets,
    redact: flags.redact,
    learn: flags.learn === true,
    update: flags.update === true,
    saveRules: flags.saveRules === true,
    onProgress: (progress, total) => view.progress({ progress, total, message: `${progress} of ${total} requests` }),
  })
    .finally(() => view.clear())
    // Stopping closes the connections, and the errors that follow are not the server's fault.
    .catch((error) => reportFailure(stop.signal.aborted ? STOPPED : error, 'Replay', flags, secrets));
  return output(findings, { page: { afterFindings: await timelineFor(flags, files) }, sources: paths });
}

export function runReplay(words: string[], flags: ReplayFlags, invocation: Invocation): Promise<Output | undefined> {
  const isOffline = flags.serve || flags.show;
  if (words.length === 0) throw usageError('usage', 'There is no recording.', USAGE);
  if (isOffline && invocation.command)
    throw usageError('usage', '--serve and --show start no server.', 'Leave out the command after --.');
  if (flags.follow && words.length > 1)
    throw usageError('usage', '--follow takes one recording.', 'Have the recorders write to the same file.');
  if (flags.follow) return import('./follow.ts').then(({ follow }) => follow(words[0] as string, invocation));
  if (isOffline) return (flags.serve ? serve : show)(words, flags, invocation);
  if (invocation.command) return against(undefined, words, flags, invocation);
  if (words.length === 1 || /\.jsonl$/i.test(words.at(-1) as string))
    throw usageError('usage', 'There is no target, and a recording never names one.', USAGE);
  return against(words.at(-1), words.slice(0, -1), flags, invocation);
}
