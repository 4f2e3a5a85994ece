// Progress, logs, cancellations, and what a server may send of its own accord.

import { dig } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { LEGACY_ONLY, MODERN, MODERN_ONLY } from '../../protocol/revisions.ts';
import { blame } from '../rule.ts';
import { metaOf } from './conversation.ts';
import { isTerminal } from './knowledge.ts';
import { ALLOW_CALLS, type Asked, type PassiveCheck, type Seen } from './seen.ts';

/** How far frames on different HTTP streams may overtake each other. */
const CROSSING_MS = 1_000;

const PROGRESS = {
  level: 'MUST',
  spec: 'basic/patterns/progress#behavior-requirements',
  legacySpec: 'basic/utilities/progress#behavior-requirements',
  wants: ALLOW_CALLS,
  on: ['notification'],
  methods: ['notifications/progress'],
} as const;

const LOGS = { level: 'MUST', wants: ALLOW_CALLS, on: ['notification'], methods: ['notifications/message'] } as const;

const isResumed = ({ exchange }: Seen): boolean => exchange?.sentHeaders['last-event-id'] !== undefined;
const wantsLogs = ({ params }: Asked): boolean => metaOf(params, 'logLevel') !== undefined;

const NEEDS: Record<string, string[]> = {
  'notifications/tools/list_changed': ['tools', 'listChanged'],
  'notifications/prompts/list_changed': ['prompts', 'listChanged'],
  'notifications/resources/list_changed': ['resources', 'listChanged'],
  'notifications/resources/updated': ['resources', 'subscribe'],
};

export const NOTIFICATION_CHECKS: PassiveCheck[] = [
  {
    id: 'progress.token',
    title: 'Progress names a token that the client gave',
    ...PROGRESS,
    fix: 'Report progress only when the request has _meta.progressToken, and copy that token with its JSON type.',
    judge({ body: { progressToken }, conversation: { tokens } }) {
      if (tokens.has(progressToken)) return true;
      return tokens.forgot || progressToken === undefined
        ? undefined
        : `No request gave the token ${JSON.stringify(progressToken)}.`;
    },
  },
  {
    id: 'progress.increases',
    title: 'Progress increases',
    ...PROGRESS,
    spec: 'basic/patterns/progress#progress-flow',
    legacySpec: 'basic/utilities/progress#progress-flow',
    fix: 'Drop a report whose value is not above the last one.',
    judge(seen) {
      const [last, next] = [seen.request?.progress, seen.body.progress];
      if (typeof last !== 'number' || typeof next !== 'number' || isResumed(seen)) return undefined;
      return (
        next > last || blame([[seen.request?.params.name ?? seen.request?.method, `went from ${last} to ${next}`]])
      );
    },
  },
  {
    id: 'progress.stops',
    title: 'Progress stops when the request is complete',
    ...PROGRESS,
    fix: 'Stop the timer or worker that reports progress before you send the response.',
    judge({ body: { progressToken }, conversation: { tokens, known, transport }, at, exchange }) {
      const token = tokens.get(progressToken);
      if (!token) return undefined;
      const task = known.taskTokens.get(progressToken);
      if (token.request || (task && !isTerminal(task.status))) return true;
      const isInOrder = transport !== 'http' || (!task && (exchange?.responses ?? 0) > 0);
      const isLate = !task && at !== undefined && at - (token.endedAt ?? at) > CROSSING_MS;
      return isInOrder || isLate ? 'Progress came after the request was complete.' : undefined;
    },
  },
  {
    id: 'logging.declared',
    title: 'A server that logs declares logging',
    ...LOGS,
    spec: 'server/utilities/logging#capabilities',
    fix: 'Declare "logging":{} among the capabilities, or log to stderr.',
    judge: ({ conversation: { known } }) =>
      known.capabilities && (Boolean(known.capabilities.logging) || 'A log message came, and logging is not declared.'),
  },
  {
    id: 'logging.requested',
    title: 'Logs go only to a request that set a level',
    ...LOGS,
    spec: 'server/utilities/logging#per-request-log-level',
    ...MODERN_ONLY,
    declared: ['logging'],
    fix: 'Send notifications/message only while serving a request whose _meta has a logLevel, and on its own stream.',
    judge({ request, conversation }) {
      if (request?.method === 'subscriptions/listen' || conversation.initialized) return undefined;
      // On stdio a log message does not say whose it is.
      const candidates = request ? [request] : [...conversation.open.values()];
      return candidates.some(wantsLogs) || 'A log message came for a request that set no level.';
    },
  },
  {
    id: 'cancellation.by-server',
    title: 'The server cancels only what is its own to cancel',
    level: 'MUST',
    spec: 'basic/patterns/cancellation#behavior-requirements',
    legacySpec: 'basic/utilities/cancellation#behavior-requirements',
    fix: "End a client's request with an error response, not with notifications/cancelled.",
    on: ['notification'],
    methods: ['notifications/cancelled'],
    judge({ body: { requestId }, conversation: { open, known, transport }, revision }) {
      const theirs = open.get(requestId);
      if (revision === MODERN ? theirs?.method === 'subscriptions/listen' : known.requestIds.has(requestId))
        return true;
      // On HTTP, a request of the server's may have gone to a stream that was not seen.
      const isSure = theirs && (revision === MODERN || transport !== 'http');
      return isSure ? `The server cancelled the client's ${theirs.method} request.` : undefined;
    },
  },
  {
    id: 'lifecycle.capabilities-respected',
    title: 'Change notifications come only where they were declared',
    level: 'MUST',
    shouldUntil: '2025-03-26',
    spec: 'basic/lifecycle#operation',
    ...LEGACY_ONLY,
    fix: 'Declare listChanged or subscribe for what you announce.',
    on: ['notification'],
    methods: Object.keys(NEEDS),
    judge({ method, conversation: { known } }) {
      const path = NEEDS[method] ?? [];
      if (!known.capabilities) return undefined;
      return dig(known.capabilities, ...path) === true || blame([[method, `came without ${path.join('.')}`]]);
    },
  },
  {
    id: 'lifecycle.early-request',
    title: 'The server asks nothing before it is told "initialized"',
    level: 'SHOULD',
    spec: 'basic/lifecycle#initialization',
    ...LEGACY_ONLY,
    fix: 'Wait for notifications/initialized before you ask for roots or anything else.',
    wants: ALLOW_CALLS,
    on: ['request'],
    judge({ method, conversation: { initialized, clientCapabilities } }) {
      if (method === 'ping' || !clientCapabilities) return undefined;
      return initialized || `The server sent ${quote(method)} during the handshake.`;
    },
  },
];
