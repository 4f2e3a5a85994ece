import { ToolkitError } from '../common/errors.ts';
import type { Warn } from './settings.ts';
import { findTraceWith, flushTelemetry, recorder, startTelemetry } from './telemetry.ts';
import { readTraceContext } from './trace-context.ts';

/** Runs a command as one trace, or as part of the one that `TRACEPARENT` names. */
export async function traceCommand<T>(name: string, warn: Warn, run: () => Promise<T>): Promise<T> {
  const { TRACEPARENT: traceparent, TRACESTATE: tracestate, BAGGAGE: baggage } = process.env;
  const parent = readTraceContext({ traceparent, tracestate, baggage });
  findTraceWith(() => parent);
  startTelemetry({ name: `mcprig-${name}`, warn });
  const operation = recorder?.begin({ name: `mcprig ${name}`, kind: 'INTERNAL', parent });
  if (!operation) return run();
  try {
    const result = await operation.within(run);
    operation.end();
    return result;
  } catch (error) {
    operation.end({ error: { type: error instanceof ToolkitError ? error.code : '_OTHER' } });
    throw error;
  } finally {
    await flushTelemetry(warn);
  }
}
