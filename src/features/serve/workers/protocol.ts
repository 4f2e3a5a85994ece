// What the primary process and its workers tell each other.
import type { ToolkitErrorInit } from '../../../common/errors.ts';

/** Holds a worker's `Assignment` as JSON. */
export const WORKER_VARIABLE = 'MCPRIG_WORKER';

export interface Assignment {
  primary: number;
  port: number;
  /** Only the first worker logs the notes and warnings of a start. */
  isFirst: boolean;
}

export const HEARTBEAT_MS = 1_000;

/** What a worker knows once it listens. */
export interface Start {
  banner: string;
  longestCallMs: number;
  /** They may come from a `.env` file, which the primary does not read. */
  logSettings: NodeJS.ProcessEnv;
}

/** Wrapped in `{ mcprig }`, since a module or one of its packages may use `process.send` too. */
export type Report =
  ({ kind: 'listening' } & Start) | { kind: 'failed'; error: ToolkitErrorInit } | { kind: 'heartbeat' };

/** A message and not a signal, because Ctrl-C reaches the workers too, and a second signal ends a drain. */
export const STOP_MESSAGE = 'mcprig:stop';
