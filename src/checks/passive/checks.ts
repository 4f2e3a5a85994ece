import { CONTENT_CHECKS } from './content.ts';
import { EVENT_CHECKS } from './events.ts';
import { HTTP_CHECKS } from './http.ts';
import { INPUT_REQUEST_CHECKS } from './input-requests.ts';
import { JSONRPC_CHECKS } from './jsonrpc.ts';
import { NOTIFICATION_CHECKS } from './notifications.ts';
import type { PassiveCheck } from './passive-check.ts';
import { RESULT_CHECKS } from './results.ts';
import { MODEL_RESULT_CHECKS } from './results-for-models.ts';
import { SHAPE_CHECKS } from './shapes.ts';
import { SUBSCRIPTION_CHECKS } from './subscriptions.ts';
import { TASK_CHECKS } from './tasks.ts';
import { TOOL_CHECKS } from './tools.ts';

export const PASSIVE_CHECKS: readonly PassiveCheck[] = [
  ...JSONRPC_CHECKS,
  ...RESULT_CHECKS,
  ...SHAPE_CHECKS,
  ...TOOL_CHECKS,
  ...CONTENT_CHECKS,
  ...MODEL_RESULT_CHECKS,
  ...NOTIFICATION_CHECKS,
  ...SUBSCRIPTION_CHECKS,
  ...INPUT_REQUEST_CHECKS,
  ...TASK_CHECKS,
  ...EVENT_CHECKS,
  ...HTTP_CHECKS,
];
