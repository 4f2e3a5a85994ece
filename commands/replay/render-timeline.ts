import chalk from 'chalk';
import { clip, oneLine } from '../../src/common/text.ts';
import type { Inspection } from '../../src/features/recording/show/show.ts';
import { formatLatency, type Row } from '../../src/features/recording/show/timeline.ts';

const WIDTH = 100;
const INDENT = ' '.repeat(22);

function rowLines(
  { at, from, label, latencyMs, said, outcome, isError, line, answerLine }: Row,
  { violations }: Inspection,
): string[] {
  const latency = latencyMs === undefined ? '' : formatLatency(latencyMs);
  const arrow = from === 'client' ? chalk.cyan('→') : chalk.green('←');
  const tone = isError ? chalk.red : chalk.dim;
  return [
    `${chalk.dim(`${(at / 1_000).toFixed(3).padStart(8)} s`)} ${latency.padStart(8)} ${arrow} ${oneLine(label)} ${chalk.dim(clip(oneLine(said), WIDTH))}`.trimEnd(),
    ...(outcome === undefined ? [] : [INDENT + tone(clip(oneLine(outcome), WIDTH))]),
    ...[line, answerLine ?? 0]
      .flatMap((each) => violations?.get(each) ?? [])
      .map((violation) => INDENT + chalk.red(`! ${oneLine(violation)}`)),
  ];
}

export function renderTimeline(file: Inspection): string {
  const byConversation = new Map([...file.script.conversations.keys()].map((id): [string, string[]] => [id, []]));
  for (const row of file.rows) byConversation.get(row.conversation)?.push(...rowLines(row, file));
  return [...file.script.conversations.values()]
    .map(({ conversation, transport, startedAt }) => {
      const title = [`${file.script.file.path}: conversation ${conversation}`, transport, startedAt]
        .filter(Boolean)
        .join(', ');
      return `${[chalk.bold(oneLine(title)), ...(byConversation.get(conversation) ?? [])].join('\n')}\n\n`;
    })
    .join('');
}
