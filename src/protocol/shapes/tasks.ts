// Tasks exist twice on the wire: in the core of 2025-11-25, and as an extension of the modern era.
import * as s from '../shape.ts';
import { rpcError, text } from './base.ts';
import { inputRequestsByKey } from './input-requests.ts';

const status = s.literal('working', 'input_required', 'completed', 'failed', 'cancelled');
const lifetime = (ms: s.Shape<number>) => s.either(ms, s.literal(null));
const common = { taskId: s.string, status, statusMessage: text, createdAt: s.string, lastUpdatedAt: s.string };

export const taskId = s.object({ taskId: s.string });

export const legacyTask = s.object({ ...common, ttl: lifetime(s.integer), pollInterval: s.optional(s.integer) });
export const legacyTaskCreated = s.object({ task: legacyTask });

export const task = s.object({ ...common, ttlMs: lifetime(s.safeInteger), pollIntervalMs: s.optional(s.safeInteger) });

export const detailedTask = s.tagged('status', {
  working: task,
  input_required: s.object({ ...task.fields, inputRequests: inputRequestsByKey }),
  completed: s.object({ ...task.fields, result: s.anyObject }),
  failed: s.object({ ...task.fields, error: rpcError }),
  cancelled: task,
});

export type TaskStatus = s.Infer<typeof status>;
export type LegacyTask = s.Infer<typeof legacyTask>;
