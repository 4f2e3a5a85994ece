// What the main thread and the watchdog's thread share.

/** How often the main thread shows that it is not blocked, and how often the watchdog checks. */
export const TICK_MS = 125;

/** Positions in the shared `Int32Array`. */
export const TICKS = 0;
export const IS_STOPPING = 1;
/** The id of the primary process under `--workers`, or 0. */
export const PRIMARY = 2;
export const IS_VALIDATING = 3;

/** An event on `process`, which the watchdog emits by interrupting the blocked thread. */
export const BLOCKED_EVENT = 'mcprig:blocked';

export const STOP_SIGNALS = ['SIGHUP', 'SIGINT', 'SIGTERM'] as const;
