// Layout shared by the terminal, Markdown, HTML and JUnit reports.
import { type CheckResult, isFinding, type Report, type Section, STATUSES, type Summary } from './report.ts';

export interface Group extends Section {
  checks: CheckResult[];
}

/** Every section with its checks, in their order, then the checks that have no section. */
export function groupsOf({ sections = [], checks }: Report): Group[] {
  const groups = new Map(sections.map((section): [unknown, Group] => [section.id, { ...section, checks: [] }]));
  const rest: Group = { id: 'checks', title: 'Checks', checks: [] };
  for (const check of checks) (groups.get(check.section) ?? rest).checks.push(check);
  return [...groups.values(), ...(rest.checks.length > 0 ? [rest] : [])];
}

const WORDS = { fail: 'failed', warn: 'warned', pass: 'passed', untested: 'untested', skip: 'skipped' };

export const summaryLine = (summary: Summary): string =>
  [
    ...STATUSES.filter((status) => summary[status] > 0).map((status) => `${summary[status]} ${WORDS[status]}`),
    ...(summary.baselined > 0 ? [`${summary.baselined} in the baseline`] : []),
  ].join(', ') || 'No checks';

/** A title states what is true when the check passes, so a finding needs a prefix. */
export const headlineOf = (check: CheckResult): string => (isFinding(check) ? `Expected: ${check.title}` : check.title);

/** A check's target, level and revisions, as in `MUST, 2025-11-25`. */
export const qualifiersOf = ({ target, level, revision, revisions, baselined }: CheckResult): string =>
  [target, level, ...(revisions ?? [revision]), baselined && 'in the baseline'].filter(Boolean).join(', ');

export const linkOf = ({ spec }: CheckResult): string | undefined =>
  spec !== undefined && /^https?:\/\/[^\s<>"]+$/.test(spec) ? spec : undefined;
