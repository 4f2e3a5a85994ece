import type { JsonObject } from '../common/json.ts';
import type { Extension } from './extensions.ts';
import { MODERN_ONLY } from './revisions.ts';
import * as s from './shape.ts';
import { META } from './shapes/base.ts';
import { detailedTask, type TaskStatus, taskId } from './shapes/tasks.ts';

const aboutOneTask = { from: 'client', ...MODERN_ONLY, nameParam: 'taskId', repeatable: true } as const;

export const TASKS = {
  id: 'io.modelcontextprotocol/tasks',
  about: { title: 'Tasks', stage: 'Official', date: '2026-07-28' },
  settings: {},
  isNegotiated: true,
  methods: {
    'tasks/get': { ...aboutOneTask, params: taskId, result: detailedTask },
    // Each response is validated later against its own input request. One with an unknown key is ignored.
    'tasks/update': {
      ...aboutOneTask,
      params: s.object({ ...taskId.fields, inputResponses: s.anyObject }),
      result: s.object({}),
    },
    'tasks/cancel': { ...aboutOneTask, params: taskId, result: s.object({}) },
    'notifications/tasks': { from: 'server', ...MODERN_ONLY, params: detailedTask },
  },
} as const satisfies Extension;

/** Ties a 2025-11-25 message to its task. */
export const relatedTask = (id: string): JsonObject => ({ [META.relatedTask]: { taskId: id } });

export const isOver = (status: TaskStatus): boolean => status !== 'working' && status !== 'input_required';
