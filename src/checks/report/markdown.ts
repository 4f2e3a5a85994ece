import { oneLine, printable } from '../../common/text.ts';
import { type Group, groupsOf, headlineOf, linkOf, qualifiersOf, summaryLine } from './layout.ts';
import { type CheckResult, isFinding, type Report } from './report.ts';

/** Escapes text into one line that cannot form markup, a link, a mention or a list. */
const markdownText = (text: string): string =>
  oneLine(text)
    .replace(/[\\`*_[\]<>|&~#!$]|^[-+=]|(?<=^\d+)[.)]|:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replaceAll('@', '@\u2060');

const factList = (facts: Record<string, string> = {}): string =>
  Object.entries(facts)
    .map(([label, text]) => `- ${markdownText(label)}: ${markdownText(text)}`)
    .join('\n');

function codeBlock(text: string): string {
  const longestRun = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longestRun + 1);
  return `${fence}text\n${printable(text)}\n${fence}`;
}

function finding(check: CheckResult): string[] {
  const { id, status, message, fix, evidence = [] } = check;
  const link = linkOf(check);
  return [
    `### ${status}: ${markdownText(headlineOf(check))}`,
    [markdownText(id), markdownText(qualifiersOf(check)), link && `[source](<${link}>)`].filter(Boolean).join(' · '),
    markdownText(message),
    evidence.length > 0 ? codeBlock(evidence.map(({ label, text }) => `${label}: ${text}`).join('\n')) : '',
    fix && `**Fix:** ${markdownText(fix)}`,
  ];
}

function table(checks: CheckResult[]): string {
  if (checks.length === 0) return '';
  const rows = checks.map(({ status, id, target, title, message, fix }) => {
    const cells = [status, target ? `${id} (${target})` : id, title, `${message} ${fix}`];
    return `| ${cells.map(markdownText).join(' | ')} |`;
  });
  return ['| Status | Id | Check | Note |', '|---|---|---|---|', ...rows].join('\n');
}

const group = ({ title, facts, checks }: Group): string[] => [
  `## ${markdownText(title)}`,
  factList(facts),
  ...checks.filter(isFinding).flatMap(finding),
  table(checks.filter((check) => !isFinding(check))),
];

export function renderMarkdown(report: Report): string {
  const blocks = [
    `# ${markdownText(report.title)}`,
    `**${report.ok ? 'OK' : 'Not OK'}**: ${summaryLine(report.summary)}`,
    factList(report.facts),
    ...groupsOf(report).flatMap(group),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
