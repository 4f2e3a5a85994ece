// The table. A row is an id, a title, a target (the best peer's figure over mcprig's) or a bound on
// mcprig's own figure (`under` or `atLeast`), and a measure:
//   unit               'time' in milliseconds, 'factor', 'memory' in megabytes or 'heap' in kilobytes; less is better
//   rounds             how many samples to take the median of
//   appliesTo(side)    whether a side can do this work
//   open(side, pace)   starts and warms up a side, and returns { sample(), failedRequests?() }
import { answerQuestion, followTask, publishEvent } from './load/conversations.js';
import { listTools } from './load/requests.js';
import { conformanceGrowth, conformanceOverListing, conformanceRun } from './measures/conformance.js';
import { cpuPerFuzzCase } from './measures/fuzz.js';
import { wholeHelp } from './measures/help.js';
import { cpuPerLoadCall } from './measures/load.js';
import { probeListing } from './measures/probe.js';
import { cpuPerBridgedCall, peakBridgeMemory } from './measures/proxy.js';
import { proxyLatency, replayGrowth, replayMemory, replayTime } from './measures/recording.js';
import { editToNewCode } from './measures/reload.js';
import { cpuPerCall, cpuPerFetchCall, idleMemory, startToFirstAnswer } from './measures/serving.js';
import { fanOut, heapPerListener, heapPerSession, timePerConversation } from './measures/stateful.js';
import { testRun } from './measures/test.js';
import { toolsOnScreen } from './measures/ui.js';
import { workersSpeedup } from './measures/workers.js';
import { floor, mcprig, mcprigPacked, mcprigWithToken } from './sides.js';

const inBothEras = (row) => ['modern', 'legacy'].map(row);

export const rows = [
  {
    id: 'http-modern',
    title: '`tools/call`, modern HTTP, 1 tool (CPU)',
    target: 4,
    ...cpuPerCall({ transport: 'http', era: 'modern' }),
  },
  {
    id: 'http-modern-200',
    title: '`tools/call`, modern HTTP, 200 tools (CPU)',
    target: 4,
    ...cpuPerCall({ transport: 'http', era: 'modern', toolCount: 200 }),
  },
  {
    id: 'http-token',
    title: '`tools/call`, modern HTTP, a reused token (CPU)',
    within: { times: 1.3, side: mcprigWithToken, base: mcprig, of: 'open' },
    ...cpuPerCall({ transport: 'http', era: 'modern' }),
    rounds: 15,
    appliesTo: (side) => side === mcprig || side === mcprigWithToken,
  },
  {
    id: 'http-legacy',
    title: '`tools/call`, legacy HTTP session (CPU)',
    target: 2,
    ...cpuPerCall({ transport: 'http', era: 'legacy' }),
  },
  {
    id: 'fetch',
    title: 'Call through the fetch handler on Node, modern (CPU)',
    target: 2,
    ...cpuPerFetchCall({ era: 'modern' }),
  },
  ...inBothEras((era) => ({
    id: `stdio-${era}`,
    title: `\`tools/call\`, ${era} stdio, pipelined (CPU)`,
    target: 2,
    ...cpuPerCall({ transport: 'stdio', era, warmUpCalls: 100_000 }),
  })),
  ...inBothEras((era) => ({
    id: `list-${era}`,
    title: `\`tools/list\`, 1,000 tools, ${era} HTTP (CPU)`,
    target: 5,
    ...cpuPerCall({ transport: 'http', era, toolCount: 1000, request: listTools, inFlight: 4, warmUpCalls: 8000 }),
  })),
  ...inBothEras((era) => ({
    id: `start-${era}`,
    title: `Spawn to first answer, ${era} stdio, warm cache`,
    target: 2,
    ...startToFirstAnswer({ era }),
  })),
  {
    id: 'packed-start',
    title: 'Spawn to first answer, a packed server, modern stdio',
    within: { times: 1.35, side: mcprigPacked, base: floor, of: 'the floor' },
    ...startToFirstAnswer({ era: 'modern' }),
    rounds: 25,
    appliesTo: (side) => side === floor || side === mcprigPacked,
  },
  {
    id: 'help',
    title: '`--help`, whole process',
    within: { times: 1.5, side: mcprig, base: floor, of: 'bare Node' },
    ...wholeHelp(),
  },
  {
    id: 'probe',
    title: '`probe` listing a stdio server, whole process',
    target: 2,
    ...probeListing({ toolCount: 10 }),
  },
  // In the legacy era, which is Inspector's default.
  ...['http', 'stdio'].map((transport) => ({
    id: `load-${transport}`,
    title: `\`probe --load\`, ${transport === 'http' ? 'HTTP' : transport} (the client's CPU)`,
    target: 2,
    ...cpuPerLoadCall({ transport }),
  })),
  {
    id: 'doctor',
    title: '`doctor mcp` on a healthy stdio server, against listing its tools',
    target: 1,
    ...probeListing({ toolCount: 10, diagnosing: true }),
  },
  { id: 'ui', title: '`ui`, spawn to tools on screen', target: 3, ...toolsOnScreen({ toolCount: 10 }) },
  {
    id: 'conformance',
    title: '`conformance` on a small HTTP server, every revision, whole process',
    target: 2,
    ...conformanceRun({ toolCount: 10 }),
  },
  ...[
    ['everything', 'server-everything', 'node_modules/@modelcontextprotocol/server-everything/dist/index.js', 'stdio'],
    ['sdk2', 'an SDK 2 server of both eras', 'test/conformance/servers/sdk.js', '2'],
  ].map(([id, name, ...server]) => ({
    id: `conformance-stdio-${id}`,
    title: `\`conformance\` on ${name}, stdio, over \`probe\` listing it`,
    under: 4,
    ...conformanceOverListing(...server),
  })),
  { id: 'test', title: '`test`, 1,000 calls on stdio, whole process', target: 3, ...testRun({ calls: 1000 }) },
  {
    id: 'growth',
    title: '`conformance` with all calls, 1,000 tools over 100',
    under: 10,
    ...conformanceGrowth({ small: 100, large: 1000 }),
  },
  {
    id: 'fuzz',
    title: '`fuzz`, our own CPU for each case',
    under: 0.3,
    ...cpuPerFuzzCase(),
  },
  {
    id: 'workers',
    title: 'Calls a second of a CPU-bound tool, `--workers 2` over one (more is better)',
    atLeast: 1.7,
    ...workersSpeedup(2),
  },
  {
    id: 'watch',
    title: 'Edit to new code under `--watch`',
    target: 2,
    ...editToNewCode(),
  },
  ...inBothEras((era) => ({
    id: `echo-${era}`,
    title: `1 MB echo, ${era} HTTP (CPU)`,
    target: 1,
    ...cpuPerCall({ transport: 'http', era, text: 'x'.repeat(2 ** 20), inFlight: 1, warmUpCalls: 100 }),
    rounds: 15,
  })),
  ...['http', 'stdio'].flatMap((transport) =>
    inBothEras((era) => ({
      id: `memory-${transport}-${era}`,
      title: `Idle memory, ${era} ${transport === 'http' ? 'HTTP' : transport}`,
      target: 1,
      ...idleMemory({ transport, era }),
    })),
  ),
  {
    id: 'question-held',
    title: 'Elicitation round trip, call suspended (CPU)',
    target: 2,
    ...timePerConversation('questions', answerQuestion('ask')),
  },
  {
    id: 'question-rerun',
    title: 'Elicitation round trip, call run again (CPU)',
    target: 2,
    ...timePerConversation('questions', answerQuestion('askAgain')),
  },
  { id: 'fan-out', title: 'One update to 1,000 listeners (CPU)', target: 2, ...fanOut() },
  {
    id: 'events-publish',
    title: 'A call that publishes an event, to SQLite (wall, 16 at once)',
    target: 1,
    ...timePerConversation('events', publishEvent, { wall: true }),
  },
  {
    id: 'events-fan-out',
    title: 'One event, matched and pushed to 1,000 subscribers (CPU)',
    target: 1,
    ...fanOut('events'),
  },
  { id: 'heap-listener', title: 'Heap for each of 1,000 listeners', under: 14, ...heapPerListener() },
  { id: 'heap-session', title: 'Heap for each of 10,000 legacy sessions', under: 1, ...heapPerSession() },
  {
    id: 'tasks',
    title: 'A task made, run and fetched, on SQLite (wall, 16 at once)',
    ...timePerConversation('tasks', followTask, { wall: true }),
  },
  ...['stdio', 'http'].map((transport) => ({
    id: `record-${transport}`,
    title: `Time that \`record\` adds to a call, ${transport === 'http' ? 'HTTP' : transport}`,
    under: 0.2,
    ...proxyLatency(transport),
  })),
  ...inBothEras((host) => ({
    id: `proxy-http-${host}`,
    title: `Call through \`proxy\`, ${host} HTTP to legacy stdio (the proxy's CPU)`,
    target: 4,
    ...cpuPerBridgedCall({ direction: 'toHttp', host, server: 'legacy' }),
  })),
  {
    id: 'proxy-memory',
    title: 'Peak memory of `proxy` under load, legacy HTTP to legacy stdio',
    target: 2,
    ...peakBridgeMemory({ direction: 'toHttp', host: 'legacy', server: 'legacy' }),
  },
  ...inBothEras((server) => ({
    id: `proxy-stdio-${server}`,
    title: `Call through \`proxy\`, legacy stdio to ${server} HTTP (the proxy's CPU)`,
    target: 3,
    ...cpuPerBridgedCall({ direction: 'toStdio', host: 'legacy', server }),
  })),
  { id: 'replay-time', title: '`replay` of 100,000 exchanges, whole process', ...replayTime(100_000) },
  {
    id: 'replay-growth',
    title: 'Time an exchange in a `replay` of 100,000, over that in one of 25,000',
    under: 1.25,
    ...replayGrowth(25_000, 100_000),
  },
  {
    id: 'replay-memory',
    title: 'Peak memory in a `replay` of 100,000 exchanges',
    under: 200,
    ...replayMemory(100_000),
  },
];
