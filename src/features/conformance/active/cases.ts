import { broken, pass, skip, stop, untested, type Verdict } from '../../../checks/check.ts';
import { call, callOf, expectsFailure, isAllowed } from '../../../checks/harness/calls.ts';
import { type Case, firstDifference } from '../../../checks/harness/cases.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { accept } from '../../../checks/harness/input-responses.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { complete, nameOf, type OperationResult } from '../../../checks/harness/operations.ts';
import { brokenFor, type SubjectProblem } from '../../../checks/rule.ts';
import { quote, shellWord } from '../../../common/text.ts';

async function runCase(
  context: CheckContext,
  { tool: name, prompt, resource, arguments: args = {}, answers }: Case,
): Promise<OperationResult | undefined> {
  const answer = accept(context.server.settings.seed, answers);
  if (name === undefined) {
    (await context.connection()).answer = answer;
    const operation =
      prompt === undefined
        ? { method: 'resources/read', params: { uri: resource } }
        : { method: 'prompts/get', params: { name: prompt, arguments: args } };
    return complete(context, { ...operation, answer });
  }
  const tool = (await listed(context, 'tools')).find((each) => each.name === name);
  if (!tool) stop(broken(`The server has no tool ${quote(name)}.`, { subjects: [name] }));
  return isAllowed(context, tool) ? call(context, callOf(context, tool, args, answers)) : undefined;
}

async function runCases(context: CheckContext): Promise<Verdict> {
  const { cases } = context.server.settings;
  if (cases.length === 0) return skip('No cases were given.');
  // A case may change what the next one sees, so the file is run once, in order.
  if (!context.isFirst) return skip('Cases run only in the newest revision.');
  const failures: { subjectProblem: SubjectProblem; finished: OperationResult }[] = [];
  let unfinished: Verdict | undefined;
  const disallowed = new Set<unknown>();
  for (const [index, each] of cases.entries()) {
    const finished = await runCase(context, each);
    if (!finished) disallowed.add(each.tool);
    const isLate = finished && !finished.result && !finished.error && context.server.slow.has(nameOf(finished));
    unfinished ??= isLate
      ? untested(`Case ${index + 1} timed out.`, 'Raise --max-time.')
      : finished?.last.gatewayVerdict;
    if (isLate || finished?.last.gatewayVerdict) continue;
    const actual = finished?.result ? { isError: false, ...finished.result } : { error: finished?.error };
    const problem = firstDifference(
      expectsFailure(each) ? each.expect : { isError: false, ...each.expect },
      actual,
      'result',
    );
    const how = finished?.result || expectsFailure(each) ? problem : `it got ${finished?.last.summary}`;
    if (finished && problem)
      failures.push({
        subjectProblem: [each.tool ?? each.prompt ?? each.resource, `failed case ${index + 1}: ${how}`],
        finished,
      });
  }
  const verdict = brokenFor(
    failures.map(({ subjectProblem }) => subjectProblem),
    { evidence: failures[0]?.finished.last.evidence },
  );
  if (verdict || disallowed.size === 0) return verdict ?? unfinished ?? pass(`${cases.length} passed.`);
  return untested(
    'Some cases name tools that are not allowed.',
    `Add ${[...disallowed].map((name) => `--allow-calls ${shellWord(String(name))}`).join(' ')}`,
  );
}

export const expectedCases: ActiveCheck = {
  id: 'cases.expected',
  title: 'Each case returns its expected result',
  level: 'MUST',
  spec: 'server/tools#calling-tools',
  fix: 'Correct the server, or the case.',
  generatesTraffic: true,
  run: runCases,
};
