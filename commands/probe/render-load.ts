import chalk from 'chalk';
import { formatDuration } from '../../src/common/duration.ts';
import { oneLine } from '../../src/common/text.ts';
import type { LoadReport } from '../../src/features/probe/load/load.ts';

const BAR_WIDTH = 40;

/** No decimals from 100 up, and three significant digits below that. */
const number = (value: number): string =>
  value.toLocaleString('en-US', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

const time = (ms: number): string => (ms < 1_000 ? `${number(ms)} ms` : `${number(ms / 1_000)} s`);

const section = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? ['', chalk.bold(title), ...lines.map((line) => `  ${line}`.trimEnd())] : [];

function latencyLines({ latencyMs, histogram }: LoadReport): string[] {
  const figures = Object.entries(latencyMs).flatMap(([name, ms]) => (ms === null ? [] : { name, text: time(ms) }));
  if (figures.length === 0) return [];
  const most = Math.max(...histogram.map(({ count }) => count));
  const bars = histogram.map(({ upToMs, count }) => {
    // Rounded up, so that a single slow call is visible.
    const bar = '█'.repeat(Math.ceil((count / most) * BAR_WIDTH)).padEnd(BAR_WIDTH);
    return `${`≤ ${time(upToMs)}`.padStart(9)} ${chalk.cyan(bar)} ${number(count).padStart(number(most).length)}`;
  });
  const row = (cells: string[]): string => cells.map((cell) => cell.padStart(9)).join('');
  return [chalk.dim(row(figures.map(({ name }) => name))), row(figures.map(({ text }) => text)), '', ...bars];
}

function thresholdLine({ threshold, actual, unit, ok }: LoadReport['thresholds'][number]): string {
  const measured = actual === null ? 'nothing measured' : unit === 'ms' ? time(actual) : `${number(actual)} ${unit}`;
  return `${ok ? chalk.green('pass') : chalk.red('FAIL')}  ${threshold.padEnd(18)} ${measured}`;
}

export function renderLoad(report: LoadReport): string {
  const { tool, rate, concurrency, elapsedMs, interrupted, calls, failed, throughput, errors } = report;
  const pace = rate === null ? `${number(concurrency)} at once` : `${number(rate)} calls/s`;
  const share = failed > 0 ? ` (${number((100 * failed) / calls)}%)` : '';
  const lines = [
    `${chalk.bold(oneLine(tool))}, ${pace} for ${formatDuration(elapsedMs)}${interrupted ? chalk.yellow(', stopped early') : ''}`,
    `  ${chalk.dim('calls       ')}${number(calls)}, of which ${number(failed)} failed${share}`,
    `  ${chalk.dim('throughput  ')}${number(throughput)} successful calls/s`,
    ...section(rate === null ? 'Latency' : 'Latency, from when each call was due', latencyLines(report)),
    ...section(
      'Errors',
      errors.map(({ count, code, message }) => `${number(count).padStart(9)}  ${chalk.dim(code)} ${oneLine(message)}`),
    ),
    ...section('Thresholds', report.thresholds.map(thresholdLine)),
  ];
  return `${lines.join('\n')}\n`;
}
