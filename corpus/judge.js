// Compares the reports with the judgements. A result is a set-up with its `runs`.
import { JUDGEMENTS } from './judgements.js';

const findingsIn = ({ checks = [] }) => checks.filter(({ status }) => status === 'fail' || status === 'warn');

export const findingsOf = ({ server, runs: { doctor, conformance } }) =>
  Object.entries({ doctor, conformance }).flatMap(([command, { report }]) =>
    findingsIn(report).map((finding) => ({ ...finding, server, command })),
  );

export const covers = ({ id, cause, on }, finding) =>
  id === finding.id && cause === finding.cause && on.includes(finding.server);

/** What is wrong with mcprig's verdicts on one set-up. */
export function problemsIn(result) {
  const { name, url, sdk, runs } = result;
  const problems = findingsOf(result).flatMap((finding) => {
    const { verdict = 'not judged' } = JUDGEMENTS.find((judgement) => covers(judgement, finding)) ?? {};
    const { id, cause, message } = finding;
    return verdict === 'true' || verdict === 'noise' ? [] : `${id} (${cause}) is ${verdict}: ${message.split('\n')[0]}`;
  });
  // An HTTP server may fail with a true finding, which is judged above.
  for (const [command, { exitCode, report }] of Object.entries(runs))
    if (report.error || (exitCode !== 0 && !url))
      problems.push(`${command} exits ${exitCode}. ${report.error?.message ?? ''}`);
  const recognised = runs.conformance.report.facts?.sdk;
  if (recognised !== sdk)
    problems.push(`is built on ${sdk ?? 'no known SDK'}, but was taken for ${recognised ?? 'none'}`);
  return problems.map((problem) => `${name}: ${problem}`);
}

/** A judged finding that is gone may mean that a check stopped working, or that a deviation no longer matches. */
export function staleJudgements(results) {
  const findings = results.flatMap(findingsOf);
  return JUDGEMENTS.flatMap((judgement) =>
    judgement.on
      .filter((name) => results.some(({ server }) => server === name))
      .filter((name) => !findings.some((finding) => finding.server === name && covers(judgement, finding)))
      .map((name) => `${name}: ${judgement.id} (${judgement.cause}) is judged, but was not found`),
  );
}

/** What `conformance` finds through `mcprig proxy` and not directly, or directly only as a warning. */
export function foundOnlyThroughProxy({ name, runs: { conformance, proxy } }) {
  if (proxy.report.error) return [`${name}: conformance exits ${proxy.exitCode}. ${proxy.report.error.message}`];
  const isFoundDirectly = ({ id, status }) =>
    findingsIn(conformance.report).some((direct) => direct.id === id && [status, 'fail'].includes(direct.status));
  return findingsIn(proxy.report)
    .filter((finding) => !isFoundDirectly(finding))
    .map(({ id, status, message }) => `${name}: ${id} (${status}): ${message.split('\n')[0]}`);
}
