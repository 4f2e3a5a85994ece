// The list of all checks, and the selection that `--only` makes.

import { PASSIVE_CHECKS } from '../../checks/passive/checks.ts';
import { revisionsOfRule, type SpecRule, specLink } from '../../checks/rule.ts';
import { usageError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import { ACTIVE_CHECKS } from './active/checks.ts';

export const areaOf = (id: string): string => id.split('.', 1)[0] ?? id;

const ALL: readonly SpecRule[] = [...ACTIVE_CHECKS, ...PASSIVE_CHECKS].sort((a, b) => (a.id < b.id ? -1 : 1));

/** Each value is an id, an area, or a comma-separated list of them. With no values, every check is selected. */
export function chosenIds(only: readonly string[] = []): Set<string> {
  const words = only.flatMap((word) => word.split(',')).map((word) => word.trim());
  const matches = (word: string) => ALL.filter(({ id }) => id === word || areaOf(id) === word);
  const unknown = words.find((word) => matches(word).length === 0);
  if (unknown !== undefined) {
    const known = ALL.flatMap(({ id }) => [id, areaOf(id)]);
    const fix = didYouMean(unknown, known) ?? 'Run mcprig conformance --list';
    throw usageError('usage', `There is no check or area ${quote(unknown)}.`, fix);
  }
  return new Set((words.length > 0 ? words.flatMap(matches) : ALL).map(({ id }) => id));
}

export function describeChecks(only?: readonly string[]) {
  const chosen = chosenIds(only);
  return ALL.filter(({ id }) => chosen.has(id)).map((rule) => {
    const { id, title, level, shouldUntil, transport, fix } = rule;
    const revisions = revisionsOfRule(rule);
    const passive = PASSIVE_CHECKS.some((check) => check === rule);
    const spec = revisions[0] && specLink(rule, revisions[0]);
    return { id, title, level, shouldUntil, revisions, transport, passive, spec, fix };
  });
}
