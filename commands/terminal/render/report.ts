import chalk from 'chalk';
import { type Group, groupsOf, headlineOf, qualifiersOf, summaryLine } from '../../../src/checks/report/layout.ts';
import { type CheckResult, isFinding, type Report, type Status } from '../../../src/checks/report/report.ts';
import { clip, oneLine, plural, printable } from '../../../src/common/text.ts';

export interface Detail {
  verbose?: boolean | undefined;
  showPassed?: boolean | undefined;
}

const COLOURS: Record<Status, (text: string) => string> = {
  fail: chalk.red.bold,
  warn: chalk.yellow.bold,
  pass: chalk.green,
  untested: chalk.blue,
  skip: chalk.dim,
};
const INDENT = ' '.repeat(11);
const EVIDENCE_CHARACTERS = 400;

const indented = (text: string, indent = INDENT): string => indent + text.replaceAll('\n', `\n${indent}`);
const badge = (status: Status): string => `  ${COLOURS[status](status.padEnd(9))}`;

function factLines(facts: Record<string, string> = {}): string[] {
  const width = Math.max(0, ...Object.keys(facts).map((label) => label.length)) + 2;
  return Object.entries(facts).map(
    ([label, text]) =>
      `  ${chalk.dim(oneLine(label).padEnd(width))}${indented(printable(text), ' '.repeat(width + 2)).trimStart()}`,
  );
}

/** The first line of a check. */
function checkLine(check: CheckResult): string {
  const about = isFinding(check) ? qualifiersOf(check) : check.target;
  return `${badge(check.status)}${oneLine(headlineOf(check))}  ${chalk.dim(oneLine(about ? `${check.id} (${about})` : check.id))}`;
}

function checkLines(check: CheckResult, verbose = false): string[] {
  const { message, fix, spec, evidence = [], baselined } = check;
  if (baselined && !verbose) return [checkLine(check)];
  const lines = [
    printable(message),
    ...evidence.map(({ label, text, isWhole }) =>
      chalk.dim(indented(printable(`${label}: ${verbose || isWhole ? text : clip(text, EVIDENCE_CHARACTERS)}`), '│ ')),
    ),
    fix && `${chalk.cyan('fix:')} ${printable(fix)}`,
    isFinding(check) && spec ? chalk.dim(oneLine(spec)) : '',
  ];
  return [checkLine(check), ...lines.filter(Boolean).map((line) => indented(line))];
}

/** Many checks are untested for the same reason, so they are grouped by their fix. */
function untestedLines(checks: CheckResult[]): string[] {
  const counts = new Map<string, number>();
  for (const { status, fix, message } of checks)
    if (status === 'untested') counts.set(fix || message, (counts.get(fix || message) ?? 0) + 1);
  return [...counts].map(([step, count]) => `${badge('untested')}${plural(count, 'check')}: ${oneLine(step)}`);
}

function groupLines({ title, facts, checks }: Group, { verbose, showPassed }: Detail): string[] {
  const shown = checks.filter((check) => verbose || isFinding(check) || (showPassed && check.status !== 'skip'));
  const lines = [...factLines(facts), ...shown.flatMap((check) => checkLines(check, verbose))];
  return lines.length > 0 ? ['', chalk.bold(oneLine(title)), ...lines] : [];
}

export function renderReport(report: Report, detail: Detail = {}): string {
  const untested = detail.verbose || detail.showPassed ? [] : untestedLines(report.checks);
  const lines = [
    chalk.bold(oneLine(report.title)),
    ...factLines(report.facts),
    ...groupsOf(report).flatMap((group) => groupLines(group, detail)),
    ...(untested.length > 0 ? ['', ...untested] : []),
    '',
    `${report.ok ? chalk.green.bold('OK') : chalk.red.bold('Not OK')}: ${summaryLine(report.summary)}`,
  ];
  return `${lines.join('\n')}\n`;
}
