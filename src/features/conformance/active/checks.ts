// The active checks in the order in which they run: reads, then calls, then those that may crash the server.

import { pass } from '../../../checks/check.ts';
import type { ActiveCheck, ServerFault } from '../../../checks/harness/check-context.ts';
import type { SpecRule } from '../../../checks/rule.ts';
import { APP_CHECKS } from './apps.ts';
import { AUTH_CHECKS } from './auth.ts';
import { BASIC_CHECKS, HANDSHAKE_CHECKS, versionNegotiation } from './basics.ts';
import { CALL_CHECKS, minimalClient } from './calls.ts';
import { SERVER_CARD_CHECKS } from './card.ts';
import { expectedCases } from './cases.ts';
import { listChanged, listening } from './changes.ts';
import { CORE_TASK_CHECKS } from './core-tasks.ts';
import * as delivery from './event-delivery.ts';
import { EVENT_CHECKS } from './events.ts';
import { JSONRPC_PAGE } from './expect.ts';
import { FEATURE_CHECKS } from './features.ts';
import { FRAMING_CHECKS } from './framing.ts';
import { HTTP_CHECKS } from './http.ts';
import { INPUT_REQUEST_CHECKS } from './input-requests.ts';
import { sessionIsolated } from './isolation.ts';
import { CONNECTION_CHECKS, LIST_CHECKS } from './lists.ts';
import { PARAM_CHECKS } from './params.ts';
import { SESSION_CHECKS, sessionEnded } from './sessions.ts';
import { SKILL_CHECKS } from './skills.ts';
import { TASK_CHECKS } from './tasks.ts';
import { UTILITY_CHECKS } from './utilities.ts';
import * as webhooks from './webhooks.ts';

const fault = (id: ServerFault, rule: Omit<SpecRule, 'id'>): ActiveCheck => ({
  id,
  ...rule,
  run: (context) => context.faults.get(id) ?? pass(),
});

/** Any request can fail these, so they are reported whichever checks were selected. */
export const SERVER_FAULT_CHECKS = [
  fault('server.answers', {
    title: 'Every request is answered',
    level: 'MUST',
    spec: `${JSONRPC_PAGE}#response_object`,
    fix: 'Answer every message that has an id, with an error if necessary. If the server is only slow, raise --timeout.',
  }),
  fault('server.survives', {
    title: 'The server stays up',
    level: 'MUST',
    spec: `${JSONRPC_PAGE}#response_object`,
    fix: 'Catch what a handler throws, also in work that it does not await, and answer with a JSON-RPC error.',
  }),
  fault('server.rate-limit', {
    title: 'The server does not flood the client',
    level: 'SHOULD',
    spec: 'server/utilities/logging#implementation-considerations',
    fix: 'Limit the rate of logs and progress, and end each message with a newline.',
  }),
];

export const ACTIVE_CHECKS: readonly ActiveCheck[] = [
  ...BASIC_CHECKS,
  ...LIST_CHECKS,
  ...FEATURE_CHECKS,
  ...UTILITY_CHECKS,
  ...APP_CHECKS,
  ...SKILL_CHECKS,
  ...HTTP_CHECKS,
  ...SERVER_CARD_CHECKS,
  ...AUTH_CHECKS,
  ...SESSION_CHECKS,
  ...CONNECTION_CHECKS,
  listening,
  ...EVENT_CHECKS,
  ...delivery.BEFORE_CALLS,
  ...webhooks.BEFORE_CALLS,
  expectedCases,
  listChanged,
  ...CALL_CHECKS,
  ...delivery.AFTER_CALLS,
  ...webhooks.AFTER_CALLS,
  ...PARAM_CHECKS,
  ...INPUT_REQUEST_CHECKS,
  ...TASK_CHECKS,
  ...CORE_TASK_CHECKS,
  minimalClient,
  ...FRAMING_CHECKS,
  sessionIsolated,
  sessionEnded,
  versionNegotiation,
  ...HANDSHAKE_CHECKS,
  ...SERVER_FAULT_CHECKS,
];
