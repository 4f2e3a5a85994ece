// Drift as rows of the shared report, for `pin --check` and `doctor`.

import { groupBy } from '../common/group-by.ts';
import { exactJson, type JsonObject, objectOr, objectsIn } from '../common/json.ts';
import { quote, showInvisible } from '../common/text.ts';
import type { Contract } from '../contract/contract.ts';
import type { Change } from '../contract/drift.ts';
import { DRIFT_CLASSES, type DriftClass } from '../contract/drift-classes.ts';
import type { Lock } from '../contract/lock.ts';
import { keyOf, type Live, type Match } from '../contract/match.ts';
import { broken, pass, type Rule, resultOf, untested, type Verdict, warn } from './check.ts';
import { subjectsOf } from './problems.ts';
import type { CheckResult, Evidence } from './report/report.ts';

const ACCEPT = 'run mcprig pin on this server, and commit the lock.';

const PINNED: Rule = {
  id: 'pin.locked',
  title: 'The server is in the lock',
  fix: 'Run mcprig pin on this server, and commit the lock.',
  section: 'pin',
};

const RULES: Record<DriftClass, Pick<Rule, 'title' | 'fix'>> = {
  breaking: {
    title: 'Nothing that callers rely on was removed',
    fix: `Restore it. Or update the callers, ${ACCEPT}`,
  },
  trust: {
    title: 'The text that the model and the user see is unchanged',
    fix: `Review the new text as you would new code, because the model follows it. If it is safe, ${ACCEPT}`,
  },
  compatible: { title: 'Nothing has been added or loosened', fix: `If that is intended, ${ACCEPT}` },
};

/** Heads a finding that has several changes. */
const HEADINGS: Record<DriftClass, string> = {
  breaking: 'can break callers',
  trust: 'alter text that the model or the user sees',
  compatible: 'add or loosen something',
};

const ruleOf = (kind: DriftClass): Rule => ({ id: `pin.${kind}`, section: 'pin', ...RULES[kind] });

type Changes = [Change, ...Change[]];

/** Describes the same change to one or more subjects, and names them all. */
export const describeChanges = (same: Changes): string =>
  showInvisible(`${subjectsOf(same).join(', ')}: ${same[0].what}`);

/** Its frontmatter and files, since a digest tells a reader nothing. */
function describeSkill({ frontmatter, resources }: JsonObject): string {
  const fields = Object.entries(objectOr(frontmatter)).map(([field, value]) => `${field}: ${exactJson(value)}`);
  const files = Array.isArray(resources)
    ? objectsIn(resources)
        .map(({ uri }) => exactJson(uri ?? null))
        .join(', ')
    : 'not listed';
  return [...fields, `files: ${files}`].join('\n');
}

/** The full old and new text of a change. An addition or a removal has only one of the two. */
export function textsOf(change: Change): [side: 'was' | 'now', text: string][] {
  if (change.subject.startsWith('skill ') && change.what === 'was added')
    return [['now', showInvisible(describeSkill(objectOr(change.now)))]];
  const sides = (['was', 'now'] as const).filter((side) => side in change);
  // Quotes distinguish a default of "1" from a default of 1.
  const isProse = sides.every((side) => change[side] === undefined || typeof change[side] === 'string');
  const show = (value: unknown): string =>
    value === undefined ? '(none)' : isProse ? String(value).replaceAll('\r', '\\r') : exactJson(value);
  return sides.map((side) => [side, showInvisible(show(change[side]))]);
}

/** Changes that differ only in their subject, so that their texts need to be read only once. */
export const identicalChanges = (changes: readonly Change[]): Changes[] => [
  ...groupBy(changes, (change) => JSON.stringify([change.class, change.what, textsOf(change)])).values(),
];

const evidenceOf = (same: Changes): Evidence[] =>
  textsOf(same[0]).map(([side, text], at) => ({
    label: `${at > 0 && same.length > 1 ? `the same ${same.length}` : describeChanges(same)}, ${side}`,
    text,
    isWhole: true,
  }));

function verdictOf(kind: DriftClass, all: Change[], failOn: readonly DriftClass[]): Verdict {
  const changes = all.filter((change) => change.class === kind);
  if (changes.length === 0) return pass();
  const lines = [...groupBy(changes, ({ what }) => what).values()].map(describeChanges);
  const heading = changes.length > 1 ? [`${changes.length} changes ${HEADINGS[kind]}.`] : [];
  const evidence = identicalChanges(changes).flatMap(evidenceOf);
  return (failOn.includes(kind) ? broken : warn)([...heading, ...lines].join('\n'), {
    subjects: subjectsOf(changes),
    evidence: evidence.length > 0 ? evidence : undefined,
  });
}

/** The rows for a server that cannot be compared with the lock. */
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

/** What an entry does not cover, although the server has it. */
function gapsIn(pinned: Contract | undefined): string[] {
  const gaps = Object.values(pinned?.views ?? {}).flatMap(({ unpinned = [], skills }) => [
    ...unpinned.map((list) => `Its ${list} are not compared until you pin it again.`),
    ...Object.keys(skills)
      .filter((uri) => skills[uri]?.resources === 'dynamic')
      .map((uri) => `The skill ${quote(uri)} is dynamic, so its files are not compared.`),
  ]);
  return [...new Set(gaps)];
}

export const driftResults = (
  { path, servers }: Lock,
  { key, changes }: Match,
  failOn: readonly DriftClass[] = DRIFT_CLASSES,
): CheckResult[] => [
  resultOf(PINNED, pass([`${path} has it as ${quote(key)}.`, ...gapsIn(servers.get(key))].join('\n'))),
  ...DRIFT_CLASSES.map((kind) => resultOf(ruleOf(kind), verdictOf(kind, changes, failOn))),
];
