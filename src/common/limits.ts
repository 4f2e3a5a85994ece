const MiB = 1024 * 1024;

/** Every stated limit. docs/limits.md is written from this table and its comments. */
export const limits = {
  // Messages
  /** Size of one request to `serve`. */
  requestBytes: 32 * MiB,
  /** Requests above this size share a memory budget of a third of the heap. One caller may use half of it. */
  uncountedRequestBytes: 8 * 1024,
  /** Size of one message from a server, after decompression. */
  replyBytes: 256 * MiB,
  /** Layers of `Content-Encoding` on one HTTP response. */
  contentEncodings: 2,
  /** Levels of nesting in a message. */
  jsonDepth: 256,
  /** Messages in a batch. */
  batchMessages: 1_000,
  /** Characters in a resource URI. */
  uriLength: 8_192,
  /** Time for a client to send a request's headers. */
  headersMs: 20_000,
  /** Time for a client to send a whole request. */
  bodyMs: 120_000,

  // JSON Schema
  /** Size of one schema. */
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
  /** Default timeout of a call. It is just under the minute after which SDK clients give up. */
  callMs: 55_000,
  /** Time to install one module's packages. */
  installMs: 15 * 60_000,
  /** Time that code may block the event loop before the log names the call. */
  blockedThreadMs: 1_000,
  /** Processes of `serve --workers`. */
  workers: 256,
  /** Time that a worker may stay blocked beyond the longest deadline of any call, before it is replaced. */
  stuckWorkerMs: 5_000,
  /** Time that a worker gets after the drain, for `onShutdown`, before it is killed. */
  workerShutdownMs: 5_000,
  /** Threads for `@isolated` methods. Further calls wait for one. */
  isolatedThreads: 8,
  /** Those that one caller with an issuer's token may use. */
  isolatedThreadsPerCaller: 4,
  /** Further threads, for `@isolated` calls that have sent an input request. */
  isolatedAskingCalls: 24,
  /** `@isolated` calls that are running or waiting for a thread. */
  isolatedCalls: 1_000,
  /** Those of one caller with an issuer's token. */
  isolatedCallsPerCaller: 200,
  /** Memory of an `@isolated` call's thread, by default. */
  isolatedBytes: 512 * MiB,
  /** Time that calls and tasks get to finish after SIGTERM. */
  drainMs: 25_000,
  /** Legacy sessions on one instance, by default. */
  sessions: 50_000,
  /** Legacy sessions of one caller with an OAuth token: a fifth of `--max-sessions`. */
  sessionsPerCaller: 10_000,
  /** Time that a legacy session may be idle, by default. */
  sessionIdleMs: 60 * 60_000,
  /** Size of a legacy client's capabilities. */
  capabilityBytes: 8 * 1024,
  /** The same on a server with no store, where the session's id carries them. */
  statelessCapabilityBytes: 2 * 1024,
  /** Open subscription streams. */
  streams: 10_000,
  /** Those of one caller with an issuer's token. */
  streamsPerCaller: 1_000,
  /** Resources that one stream subscribes to. */
  subscribedUris: 1_000,
  /** Unread output, above which a client's progress and log notifications are dropped. */
  unreadBytes: 8 * MiB,
  /** Time that a client may stay above that size before it is disconnected. */
  stalledReaderMs: 30_000,
  /** Total size of the ended legacy streams that are kept for resuming with `Last-Event-ID`. */
  replayBytes: 64 * MiB,
  /** Time that an ended legacy stream is kept. */
  replayMs: 5 * 60_000,
  /** Items in a page of a list. */
  pageItems: 5_000,
  /** Size of one page of a list. */
  pageBytes: 4 * MiB,
  /** Size of a file that a class serves with `@prompt` or `@resource`. */
  servedFileBytes: 16 * MiB,
  /** Size of all the files that `pack --include` carries. */
  includedBytes: 256 * MiB,

  // Server Cards
  /** Size of a card that the client reads. */
  cardBytes: MiB,
  /** Time for a card to arrive. After it, `probe`, `doctor` and `conformance` go on without the card. */
  cardMs: 3_000,

  // Skills
  /** Files in one skill. Hosts need not accept more. */
  skillFiles: 512,
  /** All files of one skill. Hosts need not accept more. */
  skillBytes: 16 * MiB,
  /** All skills of a server, which it keeps in memory. */
  allSkillsBytes: 256 * MiB,
  /** Files and folders under a skills folder. */
  skillsFolderEntries: 100_000,
  /** The frontmatter of a `SKILL.md`. */
  frontmatterBytes: 64 * 1024,

  // Events
  /** Size of one event's payload. */
  eventBytes: 250 * 1024,
  /** Characters in an event's id. */
  eventIdLength: 256,
  /** Time that an event is kept for replay. */
  eventMs: 24 * 60 * 60_000,
  /** Size of the events of one type that are kept for replay. The oldest are dropped first. */
  eventLogBytes: 256 * MiB,
  /** Size of the events that one instance has yet to write to the store. Further ones are refused. */
  unwrittenEventBytes: 64 * MiB,
  /** Size of the recent events that one instance keeps in memory. */
  cachedEventBytes: 16 * MiB,
  /** Size of a subscription's arguments. */
  subscriptionBytes: 8 * 1024,
  /** Attempts at an event on which `match` fails, before it may be skipped. */
  matchAttempts: 5,
  /** Time for which such an event is tried again, before it may be skipped. */
  matchRetryMs: 60_000,
  /** Events in the result of one poll. */
  polledEvents: 1_000,
  /** Size of the events in the result of one poll, not counting the last batch that was read. */
  polledEventBytes: 4 * MiB,
  /** Events that one poll examines. With more, it returns `hasMore`. */
  examinedEvents: 10_000,
  /** The shortest heartbeat interval of an event stream. */
  minHeartbeatMs: 1_000,
  /** The longest heartbeat interval, and the default. */
  maxHeartbeatMs: 30_000,
  /** Webhook subscriptions that one instance delivers. */
  webhooks: 10_000,
  /** Those of one caller with an issuer's token. */
  webhooksPerCaller: 100,
  /** The shortest lifetime of a webhook subscription. */
  minWebhookMs: 10_000,
  /** Its lifetime by default. It is also the longest for a caller whose token may be revoked. */
  webhookMs: 60 * 60_000,
  /** Its longest lifetime for the local user or the fixed token. */
  maxWebhookMs: 24 * 60 * 60_000,
  /** Time for a webhook endpoint to answer. */
  webhookAnswerMs: 5_000,
  /** Attempts at one delivery, over about five minutes. */
  webhookAttempts: 5,
  /** Deliveries of one subscription that are under way or waiting for a retry. Later events wait in the store. */
  pendingDeliveries: 16,
  /** Requests to webhook endpoints that one instance has open. */
  webhookRequests: 1_024,
  /** Those for one caller. */
  webhookRequestsPerCaller: 128,
  /** Failed verifications that one caller may cause at one host in a minute. */
  failedVerifications: 10,
  /** Size of a delivery that our webhook receiver accepts. */
  receivedWebhookBytes: 4 * MiB,
  /** Events that the client holds for a program that has yet to take them. It then stops fetching. */
  queuedEvents: 10_000,
  /** The latest event ids by which the client drops a subscription's duplicates. */
  seenEvents: 10_000,

  // Input requests, tasks and state
  /** Rounds of input requests (elicitation, sampling and roots) in a call. */
  rounds: 20,
  /** Input requests in a round. */
  questionsPerRound: 50,
  /** Size of one response to an input request. */
  answerBytes: 1 * MiB,
  /** Total size of the responses in one `requestState`. */
  carriedAnswerBytes: 2 * MiB,
  /** Time that an input request waits for its response, by default. */
  answerMs: 15 * 60_000,
  /** Calls waiting for input. */
  waitingCalls: 5_000,
  /** Those of one known caller. */
  waitingCallsPerCaller: 100,
  /** Tasks running at once. */
  runningTasks: 5_000,
  /** Those of one known caller. */
  runningTasksPerCaller: 1_000,
  /** Time that a task and its result are kept, by default. */
  taskMs: 24 * 60 * 60_000,
  /** Tasks that one stream subscribes to. */
  watchedTasks: 100,
  /** Size of one value in `this.memory`, a handle or `@cached`. */
  storedValueBytes: 1 * MiB,
  /** Size of the stored fields of a `@stateful` class, for one caller. */
  stateBytes: 4 * MiB,
  /** Callers whose instance of a `@stateful` class stays in memory. Another's is made again from the store. */
  callerInstances: 1_000,
  /** Characters in a memory or idempotency key. */
  storedKeyLength: 512,
  /** Time that a handle is kept, by default. */
  handleMs: 24 * 60 * 60_000,
  /** Time that an instance on another machine may miss heartbeats before its locks are released and its tasks fail. */
  silentInstanceMs: 60_000,
  /** Time that an idempotency key is kept. */
  idempotencyMs: 24 * 60 * 60_000,

  // Authorization
  /** Size of one OAuth response. */
  oauthReplyBytes: 1 * MiB,
  /** Time for one OAuth request. */
  oauthRequestMs: 15_000,
  /** Time to sign in through the browser. */
  signInMs: 5 * 60_000,
  /** Time before an issuer's keys are fetched again. */
  issuerKeysMs: 5 * 60_000,
  /** Verified tokens in the cache. */
  verifiedTokens: 10_000,
  /** Time before a cached token is verified again. */
  verifiedTokenMs: 60_000,
  /** Requests to an issuer about new opaque tokens, at once. */
  runningLookups: 256,
  /** Opaque tokens that an issuer refuses or does not answer about, in one period. After that, new tokens get 503. */
  failedLookups: 100,
  /** That period, and the time for which a refusal is remembered. */
  failedLookupMs: 10_000,
  /** Tokens from `exchangeToken()` in the cache. */
  exchangedTokens: 10_000,
  /** The latest tokens from `exchangeToken()` that are masked in errors and in the log. */
  maskedTokens: 1_000,
  /** Time for an `authenticate` function. */
  authenticateMs: 10_000,

  // Telemetry and sampling
  /** Entries of `tracestate` that are passed on. */
  traceStateMembers: 32,
  /** The length of `tracestate` that is passed on. */
  traceStateCharacters: 512,
  /** Entries of `baggage` that are passed on. */
  baggageMembers: 64,
  /** The size of `baggage` that is passed on. */
  baggageBytes: 8 * 1024,
  /** Time that an exit waits for the OpenTelemetry collector. */
  flushMs: 2_000,
  /** Time for a model provider to send one reply. */
  samplingMs: 5 * 60_000,
  /** Sampling requests that one run of `probe --sample` sends to the provider. */
  probeSamples: 50,
  /** Tokens in each reply under `probe --sample`, whatever `maxTokens` the server asks for. */
  probeSampleTokens: 4_096,

  // Ask steps
  /** `runs` of one ask step. */
  askRuns: 100,
  /** Replies from the model in one run. */
  askTurns: 10,
  /** Tool calls in one run. */
  askCalls: 25,
  /** Tokens in one reply, reasoning included. */
  askReplyTokens: 4_096,
  /** Tokens, in and out, after which one `mcprig test` sends no more requests. */
  askTokens: 5_000_000,
  /** Characters of one tool result that the model is shown. */
  askResultCharacters: 20_000,
  /** Images of one tool result that the model is shown. */
  askImages: 4,
  /** Size of one such image. */
  askImageBytes: 1 * MiB,
  /** Retries of a request after a rate limit or an outage. */
  askRetries: 3,
  /** The longest wait before a retry, whatever `Retry-After` says. */
  askWaitMs: 60_000,

  // The client and probe
  /** Pages of one list that the client reads. */
  listPages: 10_000,
  /** Total size of one list that the client reads, not counting its last page. */
  listBytes: 256 * MiB,
  /** Unanswered requests from a server, in addition to one round of input requests for each call. Further ones are ignored. */
  owedAnswers: 200,
  /** Time that a listen stream may be silent before the client reopens it, by default. */
  silentStreamMs: 5 * 60_000,
  /** The same for a stream that carries keep-alives, or three of their intervals if that is longer. */
  missedKeepAliveMs: 15_000,
  /** Results in the client's cache. */
  cachedResults: 1_000,
  /** Size of the client's cache. */
  cachedBytes: 32 * MiB,
  /** Size of a file that `probe` reads arguments from. */
  argumentFileBytes: 128 * MiB,
  /** Files that `probe --save` writes for one result. */
  savedFiles: 1_000,
  /** Calls that `probe --load` has in flight. */
  loadConcurrency: 10_000,
  /** Kinds of failure that `probe --load` lists. The rest are counted together. */
  loadFailureKinds: 20,
  /** Entries in each of the Events and Wire tabs of `probe -i`. Older ones are dropped. */
  explorerEntries: 20_000,
  /** Size of each of the Events and Wire tabs. */
  explorerBytes: 64 * MiB,
  /** Calls that `probe -i` or `ui` keeps, with their results. */
  explorerCalls: 200,
  /** Entries that the Log of `ui` shows at once. A search finds older ones. */
  uiLogRows: 1_000,
  /** Characters of a text that `ui` renders as Markdown. A longer one is shown as it is. */
  uiMarkdownCharacters: 50_000,
  /** Frames and HTTP heads in a timeline of `ui`. Older ones are dropped. */
  timelineEvents: 200_000,
  /** Size of a timeline of `ui`. */
  timelineBytes: 128 * MiB,

  // Checks
  /** The largest host config or lock file that is read. */
  configBytes: 64 * MiB,
  /** Servers that `doctor mcp --connect` checks at once. */
  serversAtOnce: 8,
  /** Characters in each piece of evidence in a report. */
  evidenceCharacters: 2_000,
  /** Requests, tools and tasks that the passive checks track in one conversation. */
  rememberedRequests: 10_000,
  /** Pages of one list that `conformance` reads. */
  walkedPages: 1_000,
  /** The size of one list that `conformance` reads. */
  walkedBytes: 64 * MiB,
  /** Resources that `conformance` reads in one revision. The same limit applies to prompts, and to the files of skills in `doctor`. */
  walkedItems: 1_000,
  /** Time after which `conformance` starts no more of those reads. */
  walkMs: 30_000,
  /** Event types that `conformance` subscribes to in each delivery mode. */
  followedEventTypes: 10,
  /** Messages that `conformance` reads from one event stream, or keeps from its webhook listener. */
  followedEvents: 200,
  /** A request to that listener. */
  checkedWebhookBytes: 1024 * 1024,
  /** How long `conformance` waits for an event after its calls, and `replay` for one that a recorded poll had. */
  lateEventMs: 2_000,
  /** The longest `nextPollMs` for which `conformance` waits, when an event has come by only one delivery mode. */
  awaitedPollMs: 60_000,
  /** Unsolicited messages after which `conformance` drops a connection. */
  floodMessages: 50_000,
  /** The latest lines of a command's stderr that `mcprig/testing` keeps in `serverLog`. */
  testLogLines: 10_000,
  /** The longest text that a generated test expects whole. Of a longer one, it expects the start. */
  expectedCharacters: 200,
  /** The longest list whose items a generated test expects. */
  expectedItems: 20,

  // Bundles
  /** Size of an `.mcpb` file that is a target, and of its contents. */
  bundleBytes: 2_000 * MiB,
  /** Files in a bundle. */
  bundleFiles: 100_000,
  /** How many times its own size a bundle may be when unpacked, once that is over 16 MiB. */
  bundleRatio: 100,

  // Test files
  /** Tests in one test file, counting each row of a table. */
  testsPerFile: 100_000,
  /** Values that the YAML aliases of one test file may bring it to. */
  testFileValues: 1_000_000,
  /** How long a step with no `timeout` waits after its reply for a notification or an event that it expects. */
  lateNotificationMs: 2_000,
  /** Notifications that a failed step keeps for its report. */
  shownNotifications: 20,
  /** How long a server has to answer a ping after a step timed out, before it is restarted. */
  stuckServerMs: 2_000,
  /** Subschemas of one tool that coverage looks into. */
  coveredParameters: 2_000,

  // Fuzzing
  /** Boundary cases that `fuzz` sends to one tool. With more, it takes a seeded sample. */
  fuzzBoundaries: 2_000,
  /** Time that `fuzz` waits for one tool's answers in each phase, after which it goes on to the next tool. */
  fuzzToolMs: 15_000,
  /** Crashes and hangs after which `fuzz` stops calling a tool. */
  fuzzRestarts: 12,
  /** Time after which `fuzz` stops shrinking one finding. */
  fuzzShrinkMs: 20_000,
  /** Findings of one kind that `fuzz` reports for one tool. */
  fuzzCauses: 5,
  /** Earlier calls that `fuzz` keeps, to reproduce a finding that needs them. */
  fuzzHistory: 20_000,

  // Proxy
  /** Connections to one server for modern requests, each a process on stdio. It is also the default of `--max-sessions`. */
  upstreamConnections: 200,
  /** Those of one caller's modern requests. All anonymous callers count as one. */
  upstreamConnectionsPerCaller: 32,
  /** Time that a session or a caller may be idle before its connections end, by default. */
  upstreamIdleMs: 30 * 60_000,
  /** Time that an anonymous call waits for its turn on a connection, before another one is opened. */
  upstreamTurnMs: 1_000,
  /** Time that a call waits for its turn when no more connections may be opened. */
  upstreamQueueMs: 30_000,
  /** Time after which such an extra connection ends, if it has been idle. */
  upstreamSpareMs: 60_000,
  /** Time that a legacy server gets to apply a modern host's new roots, before the call is sent. */
  upstreamRootsMs: 250,
  /** Longest time that a legacy server waits for a modern host's roots while a later request has no answer. */
  upstreamRootsWaitMs: 5_000,
  /** Time that a handshake waits for a server that is starting or signing in. The host then gets provisional capabilities. */
  upstreamHandshakeMs: 8_000,
  /** Time that a list request waits for such a server. The list is then empty until the server has connected. */
  upstreamListMs: 45_000,
  /** A server's own tasks whose callers the proxy remembers. A signed-in caller cannot reach an older one. */
  proxiedTasks: 100_000,
  /** Time that a task that crosses eras is kept after its result has been fetched. */
  fetchedTaskMs: 2 * 60_000,
  /** A server's messages that are kept for a legacy session with no open stream. Older ones are dropped. */
  unsentMessages: 200,

  // Record and replay
  /** The longest line of a recording. */
  recordedLineBytes: 300 * MiB,
  /** Conversations that are followed at once in a growing recording. Past this, the half that is idle longest is dropped. */
  followedConversations: 2_000,
  /** The most differences that one replay describes. The rest are counted. */
  keptDifferences: 20_000,
  /** The most patterns that `replay --learn` proposes for one place. With more, it proposes to ignore the whole text. */
  learnedPatterns: 50,
  /** The most work that `replay --learn` spends on one text, as its tokens times the patterns tried. */
  learnedPatternSteps: 50_000_000,
  /** On Windows, how long replacing a file is tried again while another program has it open. */
  renameMs: 5_000,
  /** The most calls that a replay has in flight. */
  replayedAtOnce: 500,
  /** The most rows in the timeline of an HTML report, besides those with a finding. */
  timelineRows: 2_000,
  /** Copies of `proxy` and `record` that may start one another in a chain. */
  nestedProxies: 8,
  /** Legacy sessions of `record --http` in front of a stdio server, and of `replay --serve --http`. */
  bridgedSessions: 200,

  // Several servers behind proxy, and its policy
  /** Servers behind one proxy. */
  proxiedServers: 100,
  /** Characters of a server's name that are kept in the prefix of its tools. */
  proxiedNameLength: 32,
  /** How long a handshake or a list waits for one server, before it goes on with the others. */
  slowServerMs: 3_000,
  /** The first pause between attempts to reach a server that is down. Each pause doubles, and jitter may halve it. */
  firstRejoinMs: 2_000,
  /** The longest pause between attempts to reach a server that is down. */
  rejoinMs: 30_000,
  /** Resource URIs whose server is remembered, for each caller. Any other is looked up again. */
  routedUris: 100_000,
  /** Characters in the name of a tool that `--include` or `--exclude` can let through. */
  matchedNameLength: 256,
  /** Withheld items that are remembered, so that each is logged once. */
  withheldItems: 10_000,
} as const;

export const formatBytes = (bytes: number): string => (bytes >= MiB ? `${bytes / MiB} MiB` : `${bytes / 1024} KiB`);
