const MiB = 1024 * 1024;

/** Every stated limit. A test holds docs/limits.md to this table. */
export const limits = {
  requestBytes: 32 * MiB,
  replyBytes: 256 * MiB,
  jsonDepth: 256,
  batchMessages: 1_000,
  schemaBytes: 1 * MiB,
  schemaDepth: 64,
  subschemas: 10_000,
  validationMs: 1_000,
  uriLength: 8_192,
  runningCalls: 10_000,
  /** Just under the minute after which SDK clients give up, so that they get our error instead of their own. */
  callMs: 55_000,
  sessions: 50_000,
  sessionIdleMs: 60 * 60_000,
  capabilityBytes: 8 * 1024,
  streams: 10_000,
  subscribedUris: 1_000,
  unreadBytes: 8 * MiB,
  pageItems: 5_000,
  pageBytes: 4 * MiB,
  listPages: 10_000,
  headersMs: 20_000,
  bodyMs: 120_000,
  drainMs: 25_000,
} as const;

export const formatBytes = (bytes: number): string => (bytes >= MiB ? `${bytes / MiB} MiB` : `${bytes / 1024} KiB`);
