// `probe --load`: calls one tool repeatedly, and checks the measurements against thresholds.
import { excerpt } from '../../../client/errors.ts';
import type { Client, ToolResult } from '../../../client/index.ts';
import { ToolkitError, usageError } from '../../../common/errors.ts';
import { limits } from '../../../common/limits.ts';
import { type ActionOptions, outputChecker, prepareCall } from '../actions.ts';
import type { GivenArguments } from '../arguments.ts';
import { type Attempt, drive, type Pace } from './pace.ts';
import { type Bucket, type Failure, Failures, Latencies } from './tally.ts';
import { parseThresholds, type Threshold } from './thresholds.ts';

export interface LoadPlan extends Pace {
  thresholds: Threshold[];
}

export interface LoadFlags {
  concurrency?: number;
  rate?: number;
  threshold?: string[];
}

export interface LoadReport {
  ok: boolean;
  tool: string;
  concurrency: number;
  rate: number | null;
  durationMs: number;
  elapsedMs: number;
  interrupted: boolean;
  calls: number;
  succeeded: number;
  failed: number;
  /** Successful calls a second. */
  throughput: number;
  latencyMs: Record<string, number | null>;
  histogram: Bucket[];
  errors: Failure[];
  thresholds: { threshold: string; actual: number | null; unit: Threshold['unit']; ok: boolean }[];
}

const DEFAULT_CONCURRENCY = 10;
const DEFAULT_CONCURRENCY_AT_A_RATE = 1_000;
const STATISTICS = ['min', 'mean', 'p50', 'p90', 'p95', 'p99', 'p99.9', 'max'];
const MESSAGE_CHARACTERS = 300;
const PROGRESS_MS = 250;
/** Above this event loop utilization, our own process is delaying calls. */
const SATURATED = 0.9;

export function planLoad(durationMs: number, { concurrency, rate, threshold }: LoadFlags): LoadPlan {
  if (concurrency !== undefined && concurrency > limits.loadConcurrency)
    throw usageError(
      'usage',
      `--concurrency is over the limit of ${limits.loadConcurrency}.`,
      'Lower it, and run several loads side by side for more.',
    );
  return {
    durationMs,
    rate,
    concurrency: concurrency ?? (rate === undefined ? DEFAULT_CONCURRENCY : DEFAULT_CONCURRENCY_AT_A_RATE),
    thresholds: parseThresholds(threshold),
  };
}

/** Whether every later call would fail too, through no fault of the load. */
const isFatal = ({ code, blame }: ToolkitError): boolean =>
  blame === 'usage' || blame === 'sign-in' || code.startsWith('question.');

const textOf = ({ content }: ToolResult): string =>
  content.find((block) => block.type === 'text')?.text ?? 'The tool failed and gave no text.';

/** Aborting `options.signal` cancels the calls in flight, and returns the report so far. */
export async function runLoad(
  client: Client,
  name: string,
  given: GivenArguments,
  plan: LoadPlan,
  options: ActionOptions,
): Promise<LoadReport> {
  const { tool, args } = await prepareCall(client, name, given, options);
  const checkOutput = outputChecker(client, tool, options.warn);
  const latencies = new Latencies();
  const failures = new Failures();
  const fatal = new AbortController();
  const stop = AbortSignal.any([fatal.signal, client.ended, options.signal ?? []].flat());
  let succeeded = 0;

  const attempt: Attempt = async (since, signal) => {
    let failure: { code: string; message: string } | undefined;
    try {
      const result = await client.callTool(name, args, { signal });
      const problem = checkOutput(result);
      if (result.isError) failure = { code: 'tool.error', message: textOf(result) };
      else if (problem) failure = { code: 'tool.bad-output', message: problem };
    } catch (error) {
      if (!(error instanceof ToolkitError) || isFatal(error)) fatal.abort(error);
      if (stop.aborted) return false;
      failure = error as ToolkitError;
    }
    latencies.record(performance.now() - since);
    if (failure) failures.add(failure.code, options.secrets.text(excerpt(failure.message, MESSAGE_CHARACTERS)));
    else succeeded++;
    return !failure;
  };

  const began = performance.now();
  const utilizationAtStart = performance.eventLoopUtilization();
  const ticker = setInterval(() => {
    const message = `${latencies.count} calls, ${failures.count} failed`;
    options.onProgress?.({ progress: performance.now() - began, total: plan.durationMs, message });
  }, PROGRESS_MS);
  const unsent = await drive(plan, attempt, stop).finally(() => clearInterval(ticker));
  // With `--rate`, the last call is due before the duration ends.
  const elapsedMs = Math.max(performance.now() - began, stop.aborted ? 0 : plan.durationMs);
  if (unsent > 0)
    failures.add('load.not-sent', 'The call was still queued when the load ended: the rate was not kept up.', unsent);
  if (performance.eventLoopUtilization(utilizationAtStart).utilization > SATURATED)
    options.warn('mcprig itself was busy nearly all the time, so the server may be faster than these figures.');

  const interrupted = stop.aborted;
  const failed = failures.count;
  const calls = succeeded + failed;
  const throughput = (succeeded * 1_000) / elapsedMs;
  const thresholds = plan.thresholds.map(({ text, metric, unit, holds }) => {
    const counted = { calls: failed, '%': calls > 0 ? (100 * failed) / calls : null, 'calls/s': throughput };
    const actual = unit === 'ms' ? latencies.figure(metric) : counted[unit];
    return { threshold: text, actual, unit, ok: actual !== null && holds(actual) };
  });
  const report: LoadReport = {
    ok: !interrupted && calls > 0 && thresholds.every(({ ok }) => ok),
    tool: name,
    concurrency: plan.concurrency,
    rate: plan.rate ?? null,
    durationMs: plan.durationMs,
    elapsedMs: Math.round(elapsedMs),
    interrupted,
    calls,
    succeeded,
    failed,
    throughput,
    latencyMs: Object.fromEntries(STATISTICS.map((figure) => [figure, latencies.figure(figure)])),
    histogram: latencies.histogram,
    errors: failures.kinds,
    thresholds,
  };
  if (interrupted && stop.reason !== options.signal?.reason) throw withPartialReport(stop.reason, report);
  return report;
}

/** The failure that ended a load, with what had been measured by then. */
function withPartialReport(cause: unknown, load: LoadReport): unknown {
  if (!(cause instanceof ToolkitError) || load.calls === 0) return cause;
  const { code, blame, fix, details } = cause;
  const message = `After ${load.calls} calls, of which ${load.failed} failed: ${cause.message}`;
  return new ToolkitError({ code, blame, fix, message, details: { ...details, load }, cause });
}
