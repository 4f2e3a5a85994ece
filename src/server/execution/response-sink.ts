import type { Eventually } from '../../common/eventually.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { Job } from './job.ts';

/** Why work is told to stop: the client gave up, or the server is going down. */
export type StopReason = 'cancelled' | 'interrupted';

/**
 * Whoever is waiting on a job at the moment. It starts as the request that began the job,
 * and can become a later request that brings answers, or a task.
 */
export interface ResponseSink {
  readonly client: ClientProfile;
  /** Set by the job. */
  onStop?: ((reason: StopReason) => void) | undefined;
  progress(progress: number, total: number | undefined, message: string | undefined): void;
  log(level: LogLevel, data: unknown): void;
  /** Puts the job's open questions to the client. If that throws, the job fails. */
  pose(job: Job): Eventually<void>;
  finish(outcome: Outcome): void;
}
