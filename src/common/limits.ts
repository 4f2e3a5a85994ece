const MiB = 1024 * 1024;

/** Every stated limit. docs/limits.md is written from this table and its comments. */
export const limits = {
  // Messages
  /** One request to `serve`. */
  requestBytes: 32 * MiB,
  /** Requests larger than this share a third of the heap, of which one caller gets half. */
  uncountedRequestBytes: 8 * 1024,
  /** One message from a server. */
  replyBytes: 256 * MiB,
  /** Levels of nesting in a message. */
  jsonDepth: 256,
  /** Messages in a batch. */
  batchMessages: 1_000,
  /** Characters in a resource URI. */
  uriLength: 8_192,
  /** Time to send a request's headers. */
  headersMs: 20_000,
  /** Time to send a whole request. */
  bodyMs: 120_000,

  // JSON Schema
  /** One schema. */
  schemaBytes: 1 * MiB,
  /** Levels of nesting in a schema. */
  schemaDepth: 64,
  /** Subschemas in a schema. */
  subschemas: 10_000,
  /** Time to validate one value, patterns included. */
  validationMs: 1_000,

  // Serving
  /** Calls running at once. */
  runningCalls: 10_000,
  /** Those of one caller with an issuer's token. */
  runningCallsPerCaller: 2_000,
  /** A call's default deadline: just under the minute after which SDK clients give up. */
  callMs: 55_000,
  /** Time that code may block the thread before the log names it. */
  blockedThreadMs: 1_000,
  /** Time that calls and tasks get after SIGTERM. */
  drainMs: 25_000,
  /** Legacy sessions on one instance, by default. */
  sessions: 50_000,
  /** Those of one caller with an issuer's token: a fifth, whatever `--max-sessions` is. */
  sessionsPerCaller: 10_000,
  /** Time that a legacy session may be idle, by default. */
  sessionIdleMs: 60 * 60_000,
  /** A legacy client's capabilities. */
  capabilityBytes: 8 * 1024,
  /** Open streams of changes. */
  streams: 10_000,
  /** Those of one caller with an issuer's token. */
  streamsPerCaller: 1_000,
  /** URIs that one stream follows. */
  subscribedUris: 1_000,
  /** What a reader may leave unread before its progress and logs are dropped. */
  unreadBytes: 8 * MiB,
  /** Time that a reader may stay behind before it is dropped. */
  stalledReaderMs: 30_000,
  /** Ended legacy streams that are kept for `Last-Event-ID`. */
  replayBytes: 64 * MiB,
  /** Time for which they are kept. */
  replayMs: 5 * 60_000,
  /** Items in a page of a list. */
  pageItems: 5_000,
  /** One page of a list. */
  pageBytes: 4 * MiB,

  // Questions, tasks and state
  /** Rounds of questions in a call. */
  rounds: 20,
  /** Questions in a round. */
  questionsPerRound: 50,
  /** One answer. */
  answerBytes: 1 * MiB,
  /** All the answers that one `requestState` carries. */
  carriedAnswerBytes: 2 * MiB,
  /** Time that a question waits, by default. */
  answerMs: 15 * 60_000,
  /** Calls held for an answer. */
  waitingCalls: 5_000,
  /** Those of one known caller. */
  waitingCallsPerCaller: 100,
  /** Tasks running at once. */
  runningTasks: 5_000,
  /** Those of one known caller. */
  runningTasksPerCaller: 1_000,
  /** The life of a task and its result, by default. */
  taskMs: 24 * 60 * 60_000,
  /** Tasks that one stream follows. */
  watchedTasks: 100,
  /** One value in memory, a handle or `@cached`. */
  storedValueBytes: 1 * MiB,
  /** Characters in a memory or idempotency key. */
  storedKeyLength: 512,
  /** The life of a handle, by default. */
  handleMs: 24 * 60 * 60_000,
  /** Time that an instance on another machine may be silent before its locks are free and its tasks fail. */
  silentInstanceMs: 60_000,
  /** The life of an idempotency key. */
  idempotencyMs: 24 * 60 * 60_000,

  // Authorization
  /** One OAuth reply. */
  oauthReplyBytes: 1 * MiB,
  /** Time for one OAuth request. */
  oauthRequestMs: 15_000,
  /** Time to sign in through the browser. */
  signInMs: 5 * 60_000,
  /** Time before an issuer's keys are fetched again. */
  issuerKeysMs: 5 * 60_000,
  /** Verified tokens that are remembered. */
  verifiedTokens: 10_000,
  /** Time before such a token is verified again. */
  verifiedTokenMs: 60_000,

  // Telemetry and sampling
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

  // The client and probe
  /** Pages of one list that the client reads. */
  listPages: 10_000,
  /** Those pages together, before the last. */
  listBytes: 256 * MiB,
  /** Answers that the client may owe a server, beyond a round of questions for each call. Further requests are ignored. */
  owedAnswers: 200,
  /** Results in the client's cache. */
  cachedResults: 1_000,
  /** The client's cache. */
  cachedBytes: 32 * MiB,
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

  // Checks
  /** The largest host config or lock file that is read. */
  configBytes: 64 * MiB,
  /** How many servers `doctor mcp --connect` examines at once. */
  serversAtOnce: 8,
  /** Each piece of evidence in a report. */
  evidenceCharacters: 2_000,
  /** Requests, tools and tasks that the passive checks keep in mind for one conversation. */
  rememberedRequests: 10_000,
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

  // Record and replay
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
} as const;

export const formatBytes = (bytes: number): string => (bytes >= MiB ? `${bytes / MiB} MiB` : `${bytes / 1024} KiB`);
