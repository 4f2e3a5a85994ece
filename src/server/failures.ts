// Turns errors into outcomes, and decides which are retried.

import { messageOf } from '../common/errors.ts';
import type { JsonObject } from '../common/json.ts';
import { failureAsFault } from '../protocol/encoder.ts';
import { Fault, type FaultKind, ProtocolError } from '../protocol/faults.ts';
import type { FinalOutcome } from '../protocol/outcome.ts';
import { hasTrait, type Revision } from '../protocol/revisions.ts';
import { describeIssue, type Issue } from '../protocol/shape.ts';
import { ToolError } from '../protocol/tool-error.ts';
import { StoreError } from '../store/shared.ts';
import type { TraceContext } from '../telemetry/trace-context.ts';
import type { ServerLog } from './log.ts';

/** Carries a JSON-RPC error through an author's code, so that it is sent unchanged. */
export class Refusal extends ToolError {
  readonly fault: Fault;

  constructor(fault: Fault) {
    super('EXECUTION_FAILED', fault.message);
    this.fault = fault;
  }
}

export const refusal = (...fault: ConstructorParameters<typeof Fault>): Refusal => new Refusal(new Fault(...fault));

export class OverQuota extends ToolError {
  constructor(message: string) {
    super('RATE_LIMITED', message);
  }
}

/** Thrown only by validation, to distinguish it from an `INPUT_INVALID` that an author's code throws. */
export class ArgumentsRefused extends ToolError {
  constructor(issue: Issue) {
    super('INPUT_INVALID', `Invalid arguments: ${describeIssue(issue, 'arguments')}.`);
  }
}

export const invalidOutput = (problem: string): ToolError =>
  new ToolError('OUTPUT_INVALID', `Invalid result: ${problem}.`);

/** A value that breaks its output schema. */
export class OutputRefused extends ToolError {
  readonly issue: Issue;

  constructor(issue: Issue) {
    const fix = "The tool's author must correct the result or its type";
    super('OUTPUT_INVALID', `Invalid result: ${describeIssue(issue, 'result')}. ${fix}.`);
    this.issue = issue;
  }
}

/** For an error outside an author's code. For an unexpected one, the client gets only the id of the log entry. */
export function faultFor(log: ServerLog, what: string, error: unknown, reason: FaultKind = 'internal'): Fault {
  if (error instanceof Refusal) return error.fault;
  const failure = log.failure(what, error);
  return failureAsFault(
    reason,
    error instanceof StoreError ? failure : { ...failure, message: `Internal error (ref ${failure.correlationId}).` },
  );
}

const MAY_HAVE_ACTED = 'It may have taken effect, so check before calling again.';

/** It is unknown how far the work got, so only work that is safe to repeat is marked retryable. */
export const abortedError = (
  code: 'TIMED_OUT' | 'INTERRUPTED' | 'CANCELLED',
  message: string,
  isSafe: boolean,
): ToolError => new ToolError(code, isSafe ? message : `${message} ${MAY_HAVE_ACTED}`, { retryable: isSafe });

/** The outcome of a request that was cancelled before it had a job. It is never sent. */
export const CALL_CANCELLED = new Fault('internal', 'The client cancelled the call.', { code: 'CANCELLED' });

/** The same error, but not retryable, for a call whose code has run and must not run again. */
export function afterCodeStarted(error: unknown): unknown {
  if (error instanceof ProtocolError) return error;
  const { code, cause } = error instanceof ToolError ? error : { code: 'EXECUTION_FAILED' as const, cause: error };
  return new ToolError(code, `${messageOf(error)} The call had begun. ${MAY_HAVE_ACTED}`, { retryable: false, cause });
}

const isTemporaryServerError = (error: unknown): boolean =>
  (error instanceof StoreError || error instanceof OverQuota) && error.retryable;

export function shouldRetry(error: unknown, repeatable: boolean): boolean {
  if (!(error instanceof ToolError)) return !(error instanceof ProtocolError);
  return error.retryable && (repeatable || (error.code !== 'TIMED_OUT' && error.code !== 'INTERRUPTED'));
}

interface FailedCall {
  readonly entry: { readonly label: string; readonly repeatable: boolean };
  readonly origin: { readonly method: { readonly name: string }; readonly client: { readonly revision: Revision } };
  readonly codeStarted: boolean;
  readonly trace: TraceContext | undefined;
}

export function outcomeOfError(log: ServerLog, call: FailedCall, error: unknown): FinalOutcome {
  const { entry, origin, codeStarted } = call;
  // A legacy revision has no error for a missing capability, and a tool's result at least reaches the model.
  if (
    error instanceof Refusal &&
    (error.fault.reason !== 'missingCapability' || hasTrait(origin.client.revision, 'capabilityErrors'))
  )
    return error.fault;
  const failure = log.failure(
    entry.label,
    codeStarted && !entry.repeatable && isTemporaryServerError(error) ? afterCodeStarted(error) : error,
    call.trace,
  );
  if (error instanceof ProtocolError) {
    const { message, ...standard } = failure;
    return new Fault(
      'internal',
      message,
      { ...standard, ...(log.secrets.json(error.data ?? {}) as JsonObject) },
      error.code,
    );
  }
  // Only a tool has a result that can say it failed.
  if (origin.method.name !== 'tools/call')
    return failureAsFault(failure.code === 'INPUT_INVALID' ? 'badParams' : 'internal', failure);
  return { kind: error instanceof ArgumentsRefused ? 'argumentsRefused' : 'toolFailed', failure };
}
