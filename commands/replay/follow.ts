// `replay FILE --show --follow`: prints each frame and its findings as the file grows.
import chalk from 'chalk';
import { preciseClockOf } from '../../src/common/duration.ts';
import { oneLine, plural } from '../../src/common/text.ts';
import { headingOf, shownFinding, sideOf, summarize } from '../../src/features/timeline/describe.ts';
import { FollowedRecording } from '../../src/features/timeline/followed-recording.ts';
import { type Entry, type Finding, isFailure, type TimedEvent } from '../../src/features/timeline/timeline.ts';
import type { Redactor } from '../../src/secrets/redactor.ts';
import type { Invocation, Output } from '../command.ts';
import { LiveView } from '../terminal/render/live.ts';

const INDENT = ' '.repeat(28);

function outputOf(entry: Entry, event: TimedEvent, found: Finding[], secrets: Redactor): Output {
  const { id, conversation, label, subject, outcome, duration, durationMs, ending } = headingOf(entry, secrets);
  const from = sideOf(event);
  const isAnswer = from !== entry.from || event.kind === 'end';
  const said = event.kind === 'end' ? (ending ?? (outcome === 'cancelled' ? outcome : '')) : summarize(event, secrets);
  const findings = found.map((finding) => shownFinding(finding, secrets));
  const arrow = from === 'client' ? chalk.cyan('→') : chalk.green('←');
  const when = chalk.dim(`${preciseClockOf(event.at)} ${`#${conversation}`.padEnd(4)}`);
  const words = [label, subject, said && (isFailure(entry) ? chalk.red : chalk.dim)(said)].filter(Boolean);
  const lines = [
    `${when}${((isAnswer && duration) || '').padStart(8)} ${arrow} ${words.join(' ')}`,
    ...findings.map(({ id: check, message }) => INDENT + chalk.red(`! ${check}: ${oneLine(message)}`)),
  ];
  const answer = isAnswer && { outcome, durationMs };
  return {
    json: { id, conversation, at: event.at, from, label, subject, said, ...answer, findings },
    render: () => `${lines.join('\n')}\n`,
  };
}

export async function follow(path: string, { secrets, emit, stopRequested }: Invocation): Promise<Output> {
  const view = new LiveView(secrets);
  const stop = new AbortController();
  void stopRequested().then(() => stop.abort());
  const summary = { frames: 0, fail: 0, warn: 0 };
  const printed = new WeakSet<Finding>();
  let isMissing = false;
  let damage: string | undefined;

  function added(event: TimedEvent, entries: Entry[]): void {
    for (const entry of entries) {
      const findings = (entry.findings ?? []).filter((finding) => !printed.has(finding));
      for (const finding of findings) {
        printed.add(finding);
        summary[finding.status === 'fail' ? 'fail' : 'warn']++;
      }
      const isFrame = 'frame' in event;
      if (isFrame) summary.frames++;
      const isRefusal = event.kind === 'response' && entry.outcome === 'error';
      const isUnanswered = event.kind === 'end' && (entry.ending !== undefined || entry.outcome === 'cancelled');
      // Each message of a batch has its own copy of the event.
      const own = isFrame ? (entry.events.at(-1) ?? event) : event;
      if (isFrame || isRefusal || isUnanswered || findings.length > 0) emit(outputOf(entry, own, findings, secrets));
    }
  }

  function changed(): void {
    const { status, damage: latest } = follower;
    if (status === 'failed') stop.abort();
    if (status === 'missing' && !isMissing)
      view.note(`Waiting for ${path}, which does not exist. Press Ctrl-C to stop.`);
    isMissing = status === 'missing';
    if (latest && latest.latest !== damage)
      view.warning(`Left out ${plural(latest.lines, 'damaged line')} of ${path}. The latest is ${latest.latest}.`);
    damage = latest?.latest;
  }

  const { follower } = new FollowedRecording(path, { added, changed });
  await follower.follow(stop.signal);
  if (follower.failure) throw follower.failure;
  const { frames, fail, warn } = summary;
  return {
    json: { summary },
    render: () => `\n${plural(frames, 'frame')}, ${plural(fail, 'failure')}, ${plural(warn, 'warning')}\n`,
  };
}
