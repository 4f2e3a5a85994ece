// Diagnoses an `.mcpb` file: first the bundle itself, and then the server in it.
import { blockedBy, broken, type Rule, resultOf, verdictOfError } from '../../../checks/check.ts';
import type { CheckResult } from '../../../checks/report/report.ts';
import { hasCode } from '../../../client/errors.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { BAD_ARCHIVE } from '../../../targets/bundle/archive.ts';
import { type Bundle, openBundle } from '../../../targets/bundle/bundle.ts';
import { BAD_MANIFEST } from '../../../targets/bundle/manifest.ts';
import { type ParsedTarget, parseTarget, type TargetFlags } from '../../../targets/target.ts';
import { verdictOfProblems } from '../configs.ts';
import { type Diagnosis, inSection } from '../diagnose.ts';
import { HANDSHAKE } from '../eras.ts';
import { archiveProblems, compatibilityProblems, entryProblems } from './contents.ts';
import { borrowedPackages, missingDependency } from './dependencies.ts';
import { pathProblems, schemaProblems, variableProblems } from './manifest.ts';
import { nativeProblems } from './native.ts';
import type { Problem } from './problem.ts';
import { startedProblems } from './started.ts';

interface BundleCheck extends Rule {
  problemsOf(bundle: Bundle): Problem[];
  /** Whether a failure leaves nothing to start. */
  blocksStart?: true;
}

type BundleDiagnosis = { about: Partial<Diagnosis['about']>; checks: CheckResult[] };

const rule = (id: string, title: string): Rule => ({
  id,
  title,
  fix: '',
  spec: 'https://github.com/modelcontextprotocol/mcpb/blob/main/MANIFEST.md',
});

const ARCHIVE = rule(BAD_ARCHIVE, 'Hosts can unpack the bundle');
const MANIFEST = rule(BAD_MANIFEST, "The bundle's manifest is valid");
const DEPENDENCIES = rule('bundle.dependencies', 'The bundle has all that its server loads at the start');
const FOLDER = rule('bundle.working-folder', 'The server starts in any working folder');
const TOOLS = rule('bundle.tools', "The manifest lists the server's tools");
const STARTS = 'launch.starts';

const CHECKS: BundleCheck[] = [
  { ...ARCHIVE, problemsOf: archiveProblems },
  { ...MANIFEST, problemsOf: schemaProblems },
  { ...rule('bundle.variables', 'Every variable in the manifest gets a value'), problemsOf: variableProblems },
  {
    ...rule('bundle.compatibility', "This machine meets the bundle's requirements"),
    problemsOf: compatibilityProblems,
    blocksStart: true,
  },
  { ...rule('bundle.paths', "No path depends on the author's machine"), problemsOf: pathProblems, blocksStart: true },
  {
    ...rule('bundle.entry-point', 'The files that start the server are in the bundle'),
    problemsOf: entryProblems,
    blocksStart: true,
  },
  {
    ...rule('bundle.native', 'Native code is built for every platform that the bundle claims'),
    problemsOf: nativeProblems,
    blocksStart: true,
  },
];

/** Each platform's command is checked, and they mostly have the same problems. */
const distinct = (problems: Problem[]): Problem[] => [
  ...new Map(problems.map((each) => [each.message, each])).values(),
];

const notStarted = (checks: CheckResult[], cause: string): BundleDiagnosis => ({
  about: {},
  checks: inSection('adapter', [...checks, resultOf(HANDSHAKE, blockedBy(cause))]),
});

/** If the server failed for something that the bundle lacks, reports that in place of the failed start. */
function withDependencies(bundle: Bundle, checks: CheckResult[]): CheckResult[] {
  const start = checks.find(({ id }) => id === STARTS);
  if (start?.status === 'pass') return [resultOf(DEPENDENCIES, verdictOfProblems(borrowedPackages(bundle))), ...checks];
  const problem = start?.evidence && missingDependency(bundle, start.evidence.map(({ text }) => text).join('\n'));
  if (!problem) return checks;
  const { message: blockedMessage } = blockedBy(STARTS);
  const { message, fix } = blockedBy(DEPENDENCIES.id);
  return [
    resultOf(DEPENDENCIES, broken(problem.message, { fix: problem.fix, evidence: start.evidence })),
    ...checks.flatMap((check) =>
      check === start ? [] : check.message === blockedMessage ? { ...check, message, fix: fix ?? '' } : check,
    ),
  ];
}

export async function diagnoseBundle(
  file: string,
  flags: TargetFlags,
  secrets: Redactor,
  diagnoseServer: (target: ParsedTarget) => Promise<Diagnosis>,
): Promise<BundleDiagnosis> {
  let bundle: Bundle;
  try {
    bundle = openBundle(file);
  } catch (error) {
    for (const each of [ARCHIVE, MANIFEST])
      if (hasCode(error, each.id)) return notStarted([resultOf(each, verdictOfError(error))], each.id);
    throw error;
  }
  const results = CHECKS.map((check) => resultOf(check, verdictOfProblems(distinct(check.problemsOf(bundle)))));
  const blocker = CHECKS.find(({ blocksStart }, at) => blocksStart && results[at]?.status === 'fail');
  if (blocker) return notStarted(results, blocker.id);
  const target = parseTarget(flags, secrets);
  const { about, checks } = await diagnoseServer(target);
  if (checks.some(({ id, status }) => id === HANDSHAKE.id && status === 'pass')) {
    const { folder, tools } = await startedProblems(bundle, target);
    results.push(resultOf(FOLDER, verdictOfProblems(folder)), resultOf(TOOLS, verdictOfProblems(tools)));
  }
  return { about, checks: inSection('adapter', [...results, ...withDependencies(bundle, checks)]) };
}
