// Tasks, in the core of 2025-11-25 and as the modern extension.
import { isDeepStrictEqual } from 'node:util';
import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { CORE_TASKS, MODERN_ONLY } from '../../protocol/revisions.ts';
import { TASKS_EXTENSION, TASKS_PAGE } from '../rule.ts';
import { metaOf } from './conversation.ts';
import { ALLOW_CALLS, type Observation, type Outcome, type PassiveCheck } from './passive-check.ts';
import { isTerminal, type KnownTask, taskIn } from './server-state.ts';

const eachTask = (checkTask: (task: JsonObject, before: KnownTask | undefined, observed: Observation) => Outcome) => ({
  level: 'MUST' as const,
  untestedFix: ALLOW_CALLS,
  on: ['result', 'notification'] as const,
  check(observed: Observation): Outcome {
    const task = taskIn(observed);
    return task && checkTask(task, observed.conversation.serverState.tasks.get(task.taskId), observed);
  },
});

export const EXTENSION = { ...MODERN_ONLY, declared: ['extensions', TASKS_EXTENSION] };
export const CORE = { ...CORE_TASKS, declared: ['tasks', 'requests'] };
export const EITHER = { since: '2025-11-25', declared: EXTENSION.declared, legacyDeclared: CORE.declared } as const;

const ISO_8601 = /^\d{4}-?\d\d-?\d\dT\d\d:?\d\d/;

/** A counter, with or without a word as its prefix. */
export const isGuessable = (id: unknown): boolean => /^([a-z]+[-_])?\d{1,6}$/i.test(String(id));

export const TASK_CHECKS: PassiveCheck[] = [
  {
    id: 'tasks.declared-by-client',
    title: 'Only a tool call that declared the extension becomes a task',
    level: 'MUST',
    spec: `${TASKS_PAGE}#capability-negotiation`,
    ...EXTENSION,
    fix: "Check each request's capabilities. Without the tasks extension, run the tool inline or return error -32021.",
    untestedFix: ALLOW_CALLS,
    on: ['result'],
    check({ body, method, request }) {
      if (body.resultType !== 'task' || !request) return undefined;
      if (method !== 'tools/call') return `The result of ${method} has the resultType "task".`;
      return (
        Boolean(dig(request.capabilities, 'extensions', TASKS_EXTENSION)) ||
        'The request did not declare the tasks extension.'
      );
    },
  },
  {
    id: 'tasks.starts-working',
    title: 'A new task has the status "working"',
    spec: 'basic/utilities/tasks#task-status-lifecycle',
    ...CORE,
    fix: 'Return the task as it was when created, even if the work is already done.',
    ...eachTask(({ status }, _before, { method }) =>
      method === 'tools/call'
        ? status === 'working' || `A new task has the status ${JSON.stringify(status)}.`
        : undefined,
    ),
  },
  {
    id: 'tasks.stays-finished',
    title: 'A finished task keeps its status',
    spec: `${TASKS_PAGE}#task-status`,
    legacySpec: 'basic/utilities/tasks#task-status-lifecycle',
    ...EITHER,
    fix: 'Once a task is completed, failed or cancelled, ignore any later result or cancellation.',
    ...eachTask(({ status }, before) =>
      isTerminal(before?.status) && isTerminal(status)
        ? status === before?.status || `A task went from ${before?.status} to ${status}.`
        : undefined,
    ),
  },
  {
    id: 'tasks.timestamps',
    title: 'Task timestamps are ISO 8601',
    spec: `${TASKS_PAGE}#tasks`,
    legacySpec: 'basic/utilities/tasks#ttl-and-resource-management',
    ...EITHER,
    fix: 'Write timestamps like 2026-01-31T09:30:00Z.',
    ...eachTask(({ createdAt, lastUpdatedAt }) => {
      const wrong = [createdAt, lastUpdatedAt].find((time) => typeof time === 'string' && !ISO_8601.test(time));
      return wrong === undefined || `A task has the timestamp ${quote(String(wrong))}.`;
    }),
  },
  {
    id: 'tasks.unguessable',
    title: 'Task ids cannot be guessed',
    spec: `${TASKS_PAGE}#security-considerations`,
    ...EXTENSION,
    fix: 'Use a random UUID.',
    ...eachTask(({ taskId }, before) =>
      before ? undefined : !isGuessable(taskId) || `A task has the id ${JSON.stringify(taskId)}.`,
    ),
  },
  {
    id: 'tasks.tool-errors',
    title: 'A task whose tool reports an error is completed, not failed',
    spec: `${TASKS_PAGE}#task-execution-errors`,
    ...EXTENSION,
    fix: 'Use "failed" only for JSON-RPC errors.',
    ...eachTask(({ status, result }) =>
      dig(result, 'isError') === true
        ? status === 'completed' || `A task with an isError result is ${JSON.stringify(status)}.`
        : undefined,
    ),
  },
  {
    id: 'tasks.input-keys',
    title: 'A task never reuses the key of an input request',
    spec: `${TASKS_PAGE}#task-update-requests`,
    ...EXTENSION,
    fix: 'Give each input request of a task a new key.',
    ...eachTask(({ inputRequests }, before) => {
      const entries = Object.entries(objectOr(inputRequests));
      const reused = entries.find(([key, inputRequest]) => {
        const earlier = before?.inputRequests.get(key);
        return earlier !== undefined && !isDeepStrictEqual(JSON.parse(earlier), inputRequest);
      });
      return entries.length === 0
        ? undefined
        : !reused || `The key ${quote(reused[0])} was reused for a different input request.`;
    }),
  },
  {
    id: 'tasks.related-task',
    title: 'The result of tasks/result names its task',
    level: 'MUST',
    spec: 'basic/utilities/tasks#related-task-metadata',
    ...CORE,
    fix: 'Add _meta["io.modelcontextprotocol/related-task"] with the taskId.',
    untestedFix: ALLOW_CALLS,
    on: ['result'],
    methods: ['tasks/result'],
    check: ({ body, request }) =>
      dig(metaOf(body, 'related-task'), 'taskId') === request?.params.taskId || 'The result does not name its task.',
  },
];
