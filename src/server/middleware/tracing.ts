import { recorder } from '../../telemetry/telemetry.ts';
import { toolEnding } from '../dispatch/tracing.ts';
import { resultOf } from '../execution/generators.ts';
import type { Job, JobSpan } from '../execution/job.ts';
import { supportsTasks } from '../tasks/support.ts';
import type { RunMiddleware } from './compose.ts';

/** A task outlives the request that began it, so it has a span of its own. */
function spanFor({ origin, entry: { definition } }: Job): JobSpan | undefined {
  const request = origin.exchange.observer?.operation;
  if (!recorder || !request) return undefined;
  if (!('task' in definition && definition.task && supportsTasks(origin))) return { operation: request };
  const operation = recorder.begin({
    name: `execute_tool ${definition.name}`,
    kind: 'INTERNAL',
    parent: request.trace,
    labels: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': definition.name },
  });
  return {
    operation,
    end: (outcome) =>
      operation.end(outcome.kind === 'fault' ? { error: { type: outcome.reason } } : toolEnding(outcome)),
  };
}

/** While telemetry is on, makes the job's span the active one for the steps and code inside. */
export const tracing: RunMiddleware = (run, next) => {
  const { job } = run;
  job.span ??= spanFor(job);
  return job.span ? job.span.operation.within(() => resultOf(next(run), run)) : next(run);
};
