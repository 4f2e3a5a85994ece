import type { Finding } from './comparer.ts';
import { parseRule, pathText, type Rule } from './rules.ts';

const placeOf = ({ line, path }: Finding): string => `${line} ${pathText(path)}`;

/** Rules for the places at which two runs against one server disagree with each other. */
export function proposeRules(first: readonly Finding[], second: readonly Finding[]): Rule[] {
  const digests = [first, second].map(
    (findings) => new Map(findings.map((finding) => [placeOf(finding), finding.digest])),
  );
  const families = new Map<string, Set<string>>();
  for (const finding of [...first, ...second]) {
    const [a, b] = digests.map((run) => run.get(placeOf(finding)));
    // An outcome that differs entirely between runs is a fault to investigate, and no rule should hide it.
    if (a === b || (finding.path.length < 2 && !finding.isWarning)) continue;
    const scope = finding.subject ?? finding.method;
    const path = pathText(finding.path);
    const family = `${scope}#${path.replace(/(?<=\/)\d+(?=\/|$)/g, '*')}`;
    families.set(family, (families.get(family) ?? new Set<string>()).add(`${scope}#${path}`));
  }
  return [...families].flatMap(
    ([family, members]) => parseRule(members.size > 1 ? family : ([...members][0] as string)) ?? [],
  );
}
