import { broken, pass, skip, stop, untested, type Verdict } from '../../../checks/check.ts';
import { call, callOf, expectsFailure, isAllowed } from '../../../checks/harness/calls.ts';
import { type Case, firstDifference } from '../../../checks/harness/cases.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { accept } from '../../../checks/harness/input-responses.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { complete, nameOf, type OperationResult } from '../../../checks/harness/operations.ts';
import type { Evidence } from '../../../checks/report/report.ts';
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
  const problems: SubjectProblem[] = [];
  let evidence: Evidence[] | undefined;
  let unfinished: Verdict | undefined;
  const disallowed = new Set<unknown>();
  for (const [index, each] of cases.entries()) {
    const finished = await runCase(context, each);
    if (!finished) {
      disallowed.add(each.tool);
      continue;
    }
    const { result, error, last } = finished;
    const isLate = !result && !error && context.server.slow.has(nameOf(finished));
    const noOutcome = isLate ? untested(`Case ${index + 1} timed out.`, 'Raise --max-time.') : last.gatewayVerdict;
    unfinished ??= noOutcome;
    if (noOutcome) continue;
    const expected = expectsFailure(each) ? each.expect : { isError: false, ...each.expect };
    const problem = firstDifference(expected, result ? { isError: false, ...result } : { error }, 'result');
    if (!problem) continue;
    const how = result || expectsFailure(each) ? problem : `it got ${last.summary}`;
    problems.push([each.tool ?? each.prompt ?? each.resource, `failed case ${index + 1}: ${how}`]);
    evidence ??= last.evidence;
  }
  const verdict = brokenFor(problems, { evidence });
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
