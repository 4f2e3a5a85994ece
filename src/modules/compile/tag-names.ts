// The tags that mcprig reads. Any other, such as JSDoc's own or Photon's display tags, is ignored.
import { nearest } from '../../common/suggest.ts';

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
  'event',
  'timeout',
  'retryable',
  'destructive',
  'resumable',
  'async',
  'locked',
  'throttled',
  'cached',
  'queued',
  'audience',
  'priority',
  'scheduled',
  'cron',
  'stateful',
  'isolated',
] as const;

/** For a class or a method. */
export const ACCESS_TAGS = ['auth', 'scope'];

export const HIDING_TAGS = ['internal', 'private', 'protected'];

const routing = 'Only MCP is served. Put the route in a web server of its own.';
const byHand = 'Remove the tag and write that behaviour in the method.';
const injection = "Connect to the other server with 'mcprig/client' in onInitialize, or import its code.";

/** Tags whose behaviour mcprig does not implement, each with what to do instead. */
export const REFUSED_TAGS: Record<string, string> = {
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
  use: byHand,
  mcp: injection,
  photon: injection,
  worker: 'Mark each method that should run on a thread of its own @isolated.',
  scopes: 'Write @scope, with as many scopes after it as you need.',
  csp: 'Put the origins after @ui on the class, as in @ui board {@connectDomains https://api.example.com}.',
  visibility: 'Put app or model after the page in @ui, as in @ui board app.',
};

export const MEANINGFUL_TAGS = [
  ...METHOD_TAGS,
  ...ACCESS_TAGS,
  'ui',
  'listTtl',
  ...HIDING_TAGS,
  ...Object.keys(REFUSED_TAGS),
];

/** On a field. The second is Photon's name. */
export const STORED_TAGS = ['stored', 'sharedstate'];

const KNOWN = new Set(
  [
    ...MEANINGFUL_TAGS,
    ...STORED_TAGS,
    'param',
    'returns',
    'version',
    'transient',
    'static',
    'example',
    'default',
    'min',
    'max',
  ].map((name) => name.toLowerCase()),
);

export const isKnownTag = (name: string): boolean => KNOWN.has(name);

/** Tags of JSDoc, TSDoc or Photon, and ordinary words, that only happen to be close to one of ours. */
const LOOKALIKES = new Set('callback interval integral auto score logger projected'.split(' '));

/** Whether an unknown tag may be a typo of a known one. A name with a digit, such as auth0, is taken to be a product's. */
export const mayBeMisspelt = (name: string): boolean => !isKnownTag(name) && !LOOKALIKES.has(name) && !/\d/.test(name);

/** The tags that restrict a method, each with the other words that people write for it. */
const GUARDS: Record<string, RegExp> = {
  auth: /^(requires?|needs?)?o?auth(n|z|ed|enticated?|ori[sz]ed?|required|optional)?$/,
  scope: /^(require[sd]?)?scope[sd]?$/,
  locked: /^lock(s|ing)?$/,
  throttled: /^(throttl(e|es|ing)|ratelimit(ed)?)$/,
  timeout: /^timeout(s|ms)?$/,
  destructive: /^destruct$/,
  private: /^priv$/,
  protected: /^protect$/,
  internal: /^internaluse(only)?$/,
  // Without it, a subscription's filter would be a public tool.
  event: /^(onevent|event(s|type))$/,
};

export const GUARD_TAGS = Object.keys(GUARDS);

function isTypoOf(word: string, guard: string): boolean {
  const hasSameLetters = [...word].sort().join() === [...guard].sort().join();
  if (hasSameLetters && nearest(word, [guard], 2)) return true;
  // Another first letter often makes another word, as in @mocked, so it counts as two mistakes.
  const penalty = word[0] === guard[0] || word === guard.slice(1) ? 0 : 1;
  return nearest(word, [guard], (guard.length > 7 ? 2 : 1) - penalty) !== undefined;
}

/** The guard that a tag's name, in lower case, was most likely meant to be. */
export function misspeltGuard(name: string): string | undefined {
  const word = name.replace(/[-_]/g, '');
  return GUARD_TAGS.find((guard) => GUARDS[guard]?.test(word) || (mayBeMisspelt(name) && isTypoOf(word, guard)));
}
