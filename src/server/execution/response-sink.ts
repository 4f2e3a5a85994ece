import type { Eventually } from '../../common/eventually.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { StopReason } from '../dispatch/call.ts';

/**
 * Where a job's progress, logs and outcome go. It starts as the request that began the job,
 * and can become a later request that brings input responses, or a task.
 */
export interface ResponseSink {
  readonly client: ClientProfile;
  /** Set by the job. */
  onStop?: ((reason: StopReason) => void) | undefined;
  progress(progress: number, total: number | undefined, message: string | undefined): void;
  log(level: LogLevel, data: unknown): void;
  /** Absent on the first request, whose era decides how they are sent. If it throws, the job fails. */
  sendInputRequests?(): Eventually<void>;
  finish(outcome: Outcome): void;
}
