// A check is data. Running one gives a verdict, and the two together are a row of the report.
import { ToolkitError } from '../common/errors.ts';
import type { Eventually } from '../common/eventually.ts';
import type { CheckResult, Evidence, Level, Status } from './report/report.ts';

export interface Rule {
  /** Stable, as `area.what`: baselines and `--only` use it. */
  id: string;
  /** What holds when the check passes. */
  title: string;
  /** A broken SHOULD is a warning. Anything else that is broken fails. */
  level?: Level | undefined;
  spec?: string | undefined;
  fix: string;
  section?: string | undefined;
}

export interface Check<Context> extends Rule {
  /** Earlier checks whose failure would only be found again here. It then stays `untested`, and names them. */
  needs?: readonly string[] | undefined;
  run(context: Context): Eventually<Verdict>;
}

export interface Details {
  evidence?: Evidence[] | undefined;
  /** In place of the rule's, when the cause is known more exactly. */
  fix?: string | undefined;
  subjects?: string[] | undefined;
}

export interface Verdict extends Details {
  status: Status | 'broken';
  message: string;
}

export const pass = (message = ''): Verdict => ({ status: 'pass', message });

/** `fail` or `warn`, as the rule's level says. */
export const broken = (message: string, details?: Details): Verdict => ({ status: 'broken', message, ...details });

/** A warning whatever the rule's level. */
export const warn = (message: string, details?: Details): Verdict => ({ status: 'warn', message, ...details });

export const skip = (message: string): Verdict => ({ status: 'skip', message });

/** `fix` says what would allow the check. */
export const untested = (message: string, fix: string): Verdict => ({ status: 'untested', message, fix });

export const blockedBy = (id: string): Verdict => untested(`Blocked by ${id}.`, `Fix ${id} first.`);

/** Thrown to end a check from deep inside it. */
export class Decided {
  readonly verdict: Verdict;

  constructor(verdict: Verdict) {
    this.verdict = verdict;
  }
}

export function stop(verdict: Verdict): never {
  throw new Decided(verdict);
}

export function resultOf({ id, title, level, spec, fix, section }: Rule, verdict: Verdict): CheckResult {
  const status = verdict.status === 'broken' ? (level === 'SHOULD' ? 'warn' : 'fail') : verdict.status;
  const { message, evidence, subjects } = verdict;
  const next = verdict.fix ?? (status === 'fail' || status === 'warn' ? fix : '');
  return { id, status, title, message, fix: next, level, spec, section, subjects, evidence };
}

/** One of our own errors, as a finding. */
export function verdictOfError({ message, fix, details = {} }: ToolkitError): Verdict {
  const evidence = Object.entries(details).flatMap(([label, text]) =>
    typeof text === 'string' ? { label, text } : [],
  );
  return broken(message, { fix, evidence: evidence.length > 0 ? evidence : undefined });
}

export interface RunOptions {
  onStart?(rule: Rule): void;
  onResult?(result: CheckResult): void;
}

async function verdictOf<Context>(check: Check<Context>, context: Context): Promise<Verdict> {
  try {
    return await check.run(context);
  } catch (thrown) {
    if (thrown instanceof Decided) return thrown.verdict;
    if (thrown instanceof ToolkitError && thrown.blame !== 'usage') return verdictOfError(thrown);
    throw thrown;
  }
}

/** Runs the checks in order. A root cause is reported once, and all that depends on it is `untested`. */
export async function runChecks<Context>(
  checks: readonly Check<Context>[],
  context: Context,
  { onStart, onResult }: RunOptions = {},
): Promise<CheckResult[]> {
  const results: CheckResult[] = [];
  /** For each check that failed or was blocked, the one that failed. */
  const causes = new Map<string, string>();
  for (const check of checks) {
    const cause = check.needs?.map((id) => causes.get(id)).find(Boolean);
    onStart?.(check);
    const verdict = cause ? blockedBy(cause) : await verdictOf(check, context);
    const result = resultOf(check, verdict);
    if (cause || result.status === 'fail') causes.set(check.id, cause ?? check.id);
    results.push(result);
    onResult?.(result);
  }
  return results;
}
