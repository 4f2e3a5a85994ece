// Which tags mean something to us. Any other, such as JSDoc's own or Photon's display tags, is ignored.

export const METHOD_TAGS = [
  'name',
  'title',
  'readOnly',
  'idempotent',
  'openWorld',
  'closedWorld',
  'deprecated',
  'resource',
  'mimeType',
  'prompt',
  'template',
  'timeout',
  'retryable',
  'destructive',
  'resumable',
  'async',
  'locked',
  'throttled',
  'cached',
] as const;

/** For a class or a method. */
export const ACCESS_TAGS = ['auth', 'scope'];

export const HIDING_TAGS = ['internal', 'private', 'protected'];

const scheduling = 'Call the tool from cron or another scheduler, or start a timer in onInitialize.';
const routing = 'Only MCP is served. Put the route in a web server of its own.';
const byHand = 'Remove the tag and write that behaviour in the method.';
const injection = "Connect to the other server with 'mcprig/client' in onInitialize, or import its code.";

/** Tags that promise behaviour which we do not give, each with the way forward. */
export const REFUSED_TAGS: Record<string, string> = {
  stateful: 'Fields last until the server stops. Keep what must last longer in this.memory.',
  scheduled: scheduling,
  cron: scheduling,
  webhook: routing,
  expose: routing,
  get: routing,
  post: routing,
  put: routing,
  patch: routing,
  delete: routing,
  validate: 'Use {@min}, {@max}, {@pattern}, {@format} or {@choice}, or throw a ToolError with the code INPUT_INVALID.',
  'choice-from': 'List the values with {@choice a,b}, or use a plain definition with a completer.',
  fallback: byHand,
  logged: byHand,
  circuitbreaker: byHand,
  debounced: byHand,
  queued: byHand,
  use: byHand,
  mcp: injection,
  photon: injection,
  worker: 'All modules share one thread. Start a Worker in the method, or serve this module by itself.',
  scopes: 'Write @scope, with as many scopes after it as you need.',
  csp: 'Put the origins after @ui on the class, as in @ui board {@connectDomains https://api.example.com}.',
  visibility: 'Put app or model after the page in @ui, as in @ui board app.',
};

export const MEANINGFUL_TAGS = [...METHOD_TAGS, ...ACCESS_TAGS, 'ui', ...HIDING_TAGS, ...Object.keys(REFUSED_TAGS)];

const KNOWN = new Set(
  [...MEANINGFUL_TAGS, 'param', 'returns', 'version', 'example', 'default', 'min', 'max'].map((name) =>
    name.toLowerCase(),
  ),
);

export const isKnownTag = (name: string): boolean => KNOWN.has(name);
