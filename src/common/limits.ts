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
  /** Calls that `probe --load` keeps under way at once. */
  loadConcurrency: 10_000,
  /** Kinds of failure that `probe --load` lists. The rest are counted together. */
  loadFailureKinds: 20,
  /** Events, and apart from them messages on the wire, that `probe -i` keeps. Older ones are dropped. */
  explorerEntries: 20_000,
  /** The size of each of those two histories. */
  explorerBytes: 64 * MiB,
  /** Calls that `probe -i` keeps, with their results. */
  explorerCalls: 200,
  cachedResults: 1_000,
  cachedBytes: 32 * MiB,
  rounds: 20,
  questionsPerRound: 50,
  answerBytes: 1 * MiB,
  answerMs: 15 * 60_000,
  waitingCalls: 5_000,
  waitingCallsPerCaller: 100,
  runningTasks: 5_000,
  runningTasksPerCaller: 1_000,
  taskMs: 24 * 60 * 60_000,
  watchedTasks: 100,
  stalledReaderMs: 30_000,
  replayBytes: 64 * MiB,
  replayMs: 5 * 60_000,
  storedValueBytes: 1 * MiB,
  storedKeyLength: 512,
  handleMs: 24 * 60 * 60_000,
  idempotencyMs: 24 * 60 * 60_000,
  oauthReplyBytes: 1 * MiB,
  oauthRequestMs: 15_000,
  signInMs: 5 * 60_000,
  issuerKeysMs: 5 * 60_000,
  verifiedTokens: 10_000,
  verifiedTokenMs: 60_000,
  headersMs: 20_000,
  bodyMs: 120_000,
  drainMs: 25_000,
  /** The largest host config or lock file that is read. */
  configBytes: 64 * MiB,
  /** How many servers `doctor mcp --connect` examines at once. */
  serversAtOnce: 8,
  /** Each piece of evidence in a report. */
  evidenceCharacters: 2_000,
  /** Requests, tools and tasks that the passive checks keep in mind for one conversation. */
  rememberedRequests: 10_000,
  /** Entries of `tracestate` that are passed on. */
  traceStateMembers: 32,
  /** The length of `tracestate` that is passed on. */
  traceStateCharacters: 512,
  /** Entries of `baggage` that are passed on. */
  baggageMembers: 64,
  /** The size of `baggage` that is passed on. */
  baggageBytes: 8 * 1024,
  /** How long an exit waits for the OpenTelemetry collector. */
  flushMs: 2_000,
  /** How long a model provider may take over one reply. */
  samplingMs: 5 * 60_000,
  /** Replies that one run of `probe --sample` pays for. */
  probeSamples: 50,
  /** Tokens in each of those replies, whatever the server asks for. */
  probeSampleTokens: 4_096,
  /** The longest line of a recording. */
  recordedLineBytes: 300 * MiB,
  /** The most differences that one replay describes. The rest are counted. */
  keptDifferences: 20_000,
  /** The most calls that a replay has in flight. */
  replayedAtOnce: 500,
  /** The most rows in the timeline of an HTML report, besides those with a finding. */
  timelineRows: 2_000,
  /** The most legacy sessions of `record --http` in front of a command, and of `replay --serve --http`. */
  bridgedSessions: 200,
  /** Pages of one list that `conformance` reads. */
  walkedPages: 1_000,
  /** The size of one list that `conformance` reads. */
  walkedBytes: 64 * MiB,
  /** Resources, and prompts, that `conformance` uses in one revision. */
  walkedItems: 1_000,
  /** How long it goes on starting those. */
  walkMs: 30_000,
  /** Messages that answer nothing, after which `conformance` drops a connection. */
  floodMessages: 50_000,
} as const;

export const formatBytes = (bytes: number): string => (bytes >= MiB ? `${bytes / MiB} MiB` : `${bytes / 1024} KiB`);
