// The metadata of a conformance check, active or passive.
import { dig, type JsonObject } from '../common/json.ts';
import { quote } from '../common/text.ts';
import { eraOf, type Revision, type RevisionRange, revisionsOf, within } from '../protocol/revisions.ts';
import type { TransportName } from '../transport/transport.ts';
import { broken, type Details, type Rule, resultOf, skip, type Verdict } from './check.ts';
import { describeProblems, subjectsOf } from './problems.ts';
import { type CheckResult, type Level, STATUSES } from './report/report.ts';

export interface SpecRule extends Rule, RevisionRange {
  level: Level;
  /** A page of the specification, such as `server/tools#error-handling`, or a full URL. */
  spec: string;
  /** The page in the legacy revisions, if it differs. */
  legacySpec?: string;
  /** The last revision in which it was only a SHOULD. */
  shouldUntil?: Revision;
  transport?: TransportName;
  /** What the server must declare for the rule to apply, as a path in its capabilities. */
  declared?: readonly string[];
  /** The path in the legacy revisions, if it differs. */
  legacyDeclared?: readonly string[];
}

export const revisionsOfRule = (rule: SpecRule): Revision[] =>
  revisionsOf().filter((revision) => within(revision, rule));

export function specLink({ spec, legacySpec = spec }: SpecRule, revision: Revision): string {
  const page = eraOf(revision) === 'legacy' ? legacySpec : spec;
  return page.startsWith('https:') ? page : `https://modelcontextprotocol.io/specification/${revision}/${page}`;
}

export type SubjectProblem = [subject: unknown, problem: string];

/** One verdict for many tools or resources, or none if there is no problem. */
export function brokenFor(found: readonly SubjectProblem[], details?: Details): Verdict | undefined {
  if (found.length === 0) return undefined;
  const problems = found.map(([name, cause]) => ({
    subject: String(name),
    cause,
    line: `${quote(String(name))} ${cause}.`,
  }));
  return broken(describeProblems(problems), { subjects: subjectsOf(problems), ...details });
}

export const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';
export const TASKS_PAGE =
  'https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md';
export const APPS_PAGE = 'https://github.com/modelcontextprotocol/ext-apps/blob/main/specification/2026-01-26/apps.mdx';
export const SKILLS_DECLARED = ['extensions', 'io.modelcontextprotocol/skills'];
export const SKILLS_PAGE =
  'https://github.com/modelcontextprotocol/ext-skills/blob/main/specification/stable/skills.mdx';

export const EVENTS_DECLARED = ['extensions', 'io.modelcontextprotocol/events'];
const EVENTS_PAGE = 'https://github.com/modelcontextprotocol/ext-events/blob/main/specification/beta/events/events.mdx';

/** What the rules of the Events extension have in common. */
export const eventRule = (name: string, anchor: string): Omit<SpecRule, 'title' | 'fix'> => ({
  id: `events.${name}`,
  level: 'MUST',
  spec: [EVENTS_PAGE, anchor].join('#'),
  since: '2026-07-28',
  declared: EVENTS_DECLARED,
});

export const TRANSPORT_NAMES = { stdio: 'stdio', http: 'Streamable HTTP', sse: 'HTTP+SSE' } as const;

export interface RuleScope {
  revision: Revision;
  transport: TransportName;
  /** Undefined until the server has declared them. */
  capabilities: JsonObject | undefined;
}

/** A skip verdict if the rule does not apply. */
export function skipVerdict(rule: SpecRule, { revision, transport, capabilities }: RuleScope): Verdict | undefined {
  if (!within(revision, rule)) return skip(`Applies only to ${revisionsOfRule(rule).join(', ')}.`);
  if (rule.transport && rule.transport !== transport)
    return skip(`Applies only to ${TRANSPORT_NAMES[rule.transport]}.`);
  const path = (eraOf(revision) === 'legacy' && rule.legacyDeclared) || rule.declared;
  if (path && capabilities && !dig(capabilities, ...path))
    return skip(`The server does not declare ${path.join('.')}.`);
  return undefined;
}

/** The rule with the level and the link that it has in one revision. */
export const ruleIn = (revision: Revision, rule: SpecRule): Rule => ({
  ...rule,
  level: rule.shouldUntil && within(revision, { until: rule.shouldUntil }) ? 'SHOULD' : rule.level,
  spec: specLink(rule, within(revision, rule) ? revision : (revisionsOfRule(rule)[0] ?? revision)),
});

export const resultIn = (revision: Revision, rule: SpecRule, verdict: Verdict): CheckResult => ({
  ...resultOf(ruleIn(revision, rule), verdict),
  revision,
});

/** One row per check: its worst result, with every revision that had it, so that one cause is one finding. */
export function mergeRevisions(results: readonly CheckResult[]): CheckResult[] {
  const byId = new Map<string, CheckResult[]>();
  for (const result of results) byId.set(result.id, [...(byId.get(result.id) ?? []), result]);
  return [...byId.values()].flatMap((all) => {
    const status = STATUSES.find((candidate) => all.some((result) => result.status === candidate));
    const worst = revisionsOf().flatMap((revision) =>
      all.filter((result) => result.status === status && result.revision === revision),
    );
    const [newest] = worst;
    if (!newest) return [];
    if (status === 'skip') return { ...newest, revision: undefined };
    const subjects = [...new Set(worst.flatMap((result) => result.subjects ?? []))];
    const revisions = [...new Set(worst.flatMap((result) => result.revision ?? []))];
    return { ...newest, revisions, subjects: subjects.length > 0 ? subjects : undefined };
  });
}
