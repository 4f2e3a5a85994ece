// Drift as rows of the shared report, for `pin --check` and `doctor`.
import { clip, plural, quote } from '../common/text.ts';
import { broken, pass, type Rule, resultOf, untested, type Verdict, warn } from '../report/check.ts';
import type { CheckResult, Evidence } from '../report/report.ts';
import type { Change } from './drift.ts';
import { DRIFT_CLASSES, type DriftClass } from './drift-classes.ts';
import { type Lock, showInvisible } from './lock.ts';
import { keyOf, type Live, type Match } from './match.ts';

const MOST_LINES = 40;
const MOST_TEXTS = 10;
const ACCEPT = 'run mcprig pin on this server, and commit the lock.';

const PINNED: Rule = {
  id: 'pin.locked',
  title: 'The server is in the lock',
  fix: 'Run mcprig pin on this server, and commit the lock.',
  section: 'pin',
};

const RULES: Record<DriftClass, Pick<Rule, 'title' | 'fix'>> = {
  breaking: {
    title: 'Nothing that callers rely on has been taken away',
    fix: `Restore it. Or update the callers, ${ACCEPT}`,
  },
  trust: {
    title: 'What the model and the user are told is unchanged',
    fix: `Read the new text as you would new code: the model obeys it. If it is sound, ${ACCEPT}`,
  },
  compatible: { title: 'Nothing has been added or loosened', fix: `If that is intended, ${ACCEPT}` },
};

const ruleOf = (kind: DriftClass): Rule => ({ id: `pin.${kind}`, section: 'pin', ...RULES[kind] });

export const describeChange = ({ subject, what }: Change): string => showInvisible(`${subject}: ${what}`);

/** From just before the first difference, which may lie deep in a long text. It starts at a word, to cut no secret. */
function evidenceOf(change: Change): Evidence[] {
  const [was = '', now = ''] = [change.was, change.now].map((value) =>
    showInvisible(typeof value === 'string' ? value : clip(JSON.stringify(value) ?? '(none)', 100_000)),
  );
  let same = 0;
  while (same < was.length && was[same] === now[same]) same++;
  const start = same > 120 ? was.lastIndexOf(' ', same - 60) + 1 : 0;
  const from = (text: string): string => (start > 0 ? '…' : '') + text.slice(start);
  return [
    { label: `${change.subject} was`, text: from(was) },
    { label: `${change.subject} now`, text: from(now) },
  ];
}

function verdictOf(changes: Change[], fails: boolean): Verdict {
  if (changes.length === 0) return pass();
  const lines = changes.slice(0, MOST_LINES).map(describeChange);
  if (changes.length > MOST_LINES) lines.push(`and ${plural(changes.length - MOST_LINES, 'more change')}`);
  const withText = changes.filter((change) => 'was' in change).slice(0, MOST_TEXTS);
  return (fails ? broken : warn)(lines.join('\n'), {
    subjects: [...new Set(changes.map(({ subject }) => subject))],
    evidence: withText.length > 0 ? withText.flatMap(evidenceOf) : undefined,
  });
}

/** The rows for a server whose drift cannot be told. */
export const withoutDrift = (pinned: Verdict, rest: Verdict): CheckResult[] => [
  resultOf(PINNED, pinned),
  ...DRIFT_CLASSES.map((kind) => resultOf(ruleOf(kind), rest)),
];

export function notInLock({ path, servers }: Lock, live: Live, severity: typeof broken): CheckResult[] {
  const others = [...servers.keys()].map(quote).join(', ') || 'no server';
  return withoutDrift(
    severity(`${path} has no entry for ${quote(keyOf(live))}. It has ${others}.`),
    untested(`Blocked by ${PINNED.id}.`, PINNED.fix),
  );
}

export const driftResults = (
  { path }: Lock,
  { key, changes }: Match,
  failOn: readonly DriftClass[] = DRIFT_CLASSES,
): CheckResult[] => [
  resultOf(PINNED, pass(`${path} has it as ${quote(key)}.`)),
  ...DRIFT_CLASSES.map((kind) =>
    resultOf(
      ruleOf(kind),
      verdictOf(
        changes.filter((change) => change.class === kind),
        failOn.includes(kind),
      ),
    ),
  ),
];
