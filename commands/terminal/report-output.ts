import { type Rule, resultOf, verdictOfError } from '../../src/checks/check.ts';
import { applyBaseline, type Coverage, readBaseline, updateBaseline } from '../../src/checks/report/baseline.ts';
import { checkReportPath, type Extras, writeReport } from '../../src/checks/report/files.ts';
import { type Findings, finishReport, SERVER_REACHED, withChecks } from '../../src/checks/report/report.ts';
import { ToolkitError, usageError } from '../../src/common/errors.ts';
import type { Redactor } from '../../src/secrets/redactor.ts';
import type { Output } from '../command.ts';
import type { ReportFlags } from '../flags/report.ts';
import { renderReport } from './render/report.ts';

export interface ReportOptions extends Coverage, Extras {
  /** List the checks that passed, even without `--verbose`. For short reports. */
  showPassed?: boolean;
}

/**
 * Returns a function that turns findings into output. Call this first, so that a bad baseline or path is refused before
 * any checks run.
 */
export function reporter(
  flags: ReportFlags,
  secrets: Redactor,
): (findings: Findings, options?: ReportOptions) => Promise<Output> {
  if (flags.updateBaseline && flags.baseline === undefined)
    throw usageError('usage', '--update-baseline has no file to write.', 'Add --baseline FILE.');
  for (const file of flags.report ?? []) checkReportPath(file);
  const known = flags.baseline === undefined ? undefined : readBaseline(flags.baseline, flags.updateBaseline);
  return async (findings, { showPassed, page, sources, ...coverage } = {}) => {
    let report = finishReport(findings, secrets, flags.strict);
    if (known) {
      const baseline = flags.updateBaseline ? await updateBaseline(report.checks, known.path, coverage) : known;
      report = withChecks(report, applyBaseline(report.checks, baseline, coverage));
    }
    for (const file of flags.report ?? []) await writeReport(report, file, { page, sources });
    const width = process.stdout.columns;
    const wrap = width ? (await import('wrap-ansi')).default : undefined;
    const detail = { verbose: flags.verbose, showPassed, width, wrap };
    return { json: report, failed: !report.ok, render: () => renderReport(report, detail) };
  };
}

const REACHED: Rule = { id: SERVER_REACHED, title: 'The server can be examined', fix: '' };

export const failureOf = (error: ToolkitError) => resultOf(REACHED, verdictOfError(error));

/**
 * Writes the error that ended a run to the report files, and rethrows it. Otherwise CI would find no report, or an old
 * one.
 */
export async function reportFailure(
  error: unknown,
  title: string,
  flags: ReportFlags,
  secrets: Redactor,
): Promise<never> {
  if (error instanceof ToolkitError && error.blame !== 'usage') {
    const report = finishReport({ title, checks: [failureOf(error)] }, secrets, flags.strict);
    for (const file of flags.report ?? []) await writeReport(report, file);
  }
  throw error;
}
