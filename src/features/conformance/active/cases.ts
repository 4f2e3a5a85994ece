import { broken, pass, skip, stop, untested, type Verdict } from '../../../checks/check.ts';
import { accept } from '../../../checks/harness/answers.ts';
import { call, callOf, expectsFailure, isAllowed } from '../../../checks/harness/calls.ts';
import { type Case, departure } from '../../../checks/harness/cases.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { complete, nameOf, type Used } from '../../../checks/harness/use.ts';
import { blame, type Offender } from '../../../checks/rule.ts';
import { quote, shellWord } from '../../../common/text.ts';

async function runCase(
  exam: CheckContext,
  { tool: name, prompt, resource, arguments: args = {}, answers }: Case,
): Promise<Used | undefined> {
  const answer = accept(exam.subject.settings.seed, answers);
  if (name === undefined) {
    (await exam.peer()).answer = answer;
    const use =
      prompt === undefined
        ? { method: 'resources/read', params: { uri: resource } }
        : { method: 'prompts/get', params: { name: prompt, arguments: args } };
    return complete(exam, { ...use, answer });
  }
  const tool = (await listed(exam, 'tools')).find((each) => each.name === name);
  if (!tool) stop(broken(`The server has no tool ${quote(name)}.`, { subjects: [name] }));
  return isAllowed(exam, tool) ? call(exam, callOf(exam, tool, args, answers)) : undefined;
}

async function runCases(exam: CheckContext): Promise<Verdict> {
  const { cases } = exam.subject.settings;
  if (cases.length === 0) return skip('No cases were given.');
  // A case may change what the next one sees, so the file is run once, in order.
  if (!exam.isFirst) return skip('Run in the newest revision.');
  const failures: { offender: Offender; used: Used }[] = [];
  let unfinished: Verdict | undefined;
  const barred = new Set<unknown>();
  for (const [index, each] of cases.entries()) {
    const used = await runCase(exam, each);
    if (!used) barred.add(each.tool);
    const isLate = used && !used.result && !used.error && exam.subject.slow.has(nameOf(used));
    unfinished ??= isLate ? untested(`Case ${index + 1} ran out of time.`, 'Raise --max-time.') : used?.last.turnedAway;
    if (isLate || used?.last.turnedAway) continue;
    const actual = used?.result ? { isError: false, ...used.result } : { error: used?.error };
    const problem = departure(
      expectsFailure(each) ? each.expect : { isError: false, ...each.expect },
      actual,
      'result',
    );
    const how = used?.result || expectsFailure(each) ? problem : `it got ${used?.last.summary}`;
    if (used && problem)
      failures.push({
        offender: [each.tool ?? each.prompt ?? each.resource, `failed case ${index + 1}: ${how}`],
        used,
      });
  }
  const verdict = blame(
    failures.map(({ offender }) => offender),
    { evidence: failures[0]?.used.last.evidence },
  );
  if (verdict || barred.size === 0) return verdict ?? unfinished ?? pass(`${cases.length} passed.`);
  return untested(
    'Some cases name tools that may not be called.',
    `Add ${[...barred].map((name) => `--allow-calls ${shellWord(String(name))}`).join(' ')}`,
  );
}

export const expectedCases: ActiveCheck = {
  id: 'cases.expected',
  title: 'Each case gives what it expects',
  level: 'MUST',
  spec: 'server/tools#calling-tools',
  fix: 'Correct the server, or the case.',
  exercises: true,
  run: runCases,
};
