// Tasks, in the core of 2025-11-25 and as the modern extension.
import { isDeepStrictEqual } from 'node:util';
import { dig, type JsonObject, objectOr } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { CORE_TASKS, MODERN_ONLY } from '../../protocol/revisions.ts';
import { TASKS_EXTENSION, TASKS_PAGE } from '../rule.ts';
import { metaOf } from './conversation.ts';
import { isTerminal, type KnownTask, taskIn } from './knowledge.ts';
import { ALLOW_CALLS, type Judgement, type PassiveCheck, type Seen } from './seen.ts';

const eachTask = (judgeTask: (task: JsonObject, before: KnownTask | undefined, seen: Seen) => Judgement) => ({
  level: 'MUST' as const,
  wants: ALLOW_CALLS,
  on: ['result', 'notification'] as const,
  judge(seen: Seen): Judgement {
    const task = taskIn(seen);
    return task && judgeTask(task, seen.conversation.known.tasks.get(task.taskId), seen);
  },
});

export const EXTENSION = { ...MODERN_ONLY, declared: ['extensions', TASKS_EXTENSION] };
export const CORE = { ...CORE_TASKS, declared: ['tasks', 'requests'] };
export const EITHER = { since: '2025-11-25', declared: EXTENSION.declared, legacyDeclared: CORE.declared } as const;

const ISO_8601 = /^\d{4}-?\d\d-?\d\dT\d\d:?\d\d/;

/** A counter, bare or after a word. */
export const isGuessable = (id: unknown): boolean => /^([a-z]+[-_])?\d{1,6}$/i.test(String(id));

export const TASK_CHECKS: PassiveCheck[] = [
  {
    id: 'tasks.declared-by-client',
    title: 'Only a tool call that declared the extension becomes a task',
    level: 'MUST',
    spec: `${TASKS_PAGE}#capability-negotiation`,
    ...EXTENSION,
    fix: "Look at each request's own capabilities. Without the extension, run the tool inline or answer -32021.",
    wants: ALLOW_CALLS,
    on: ['result'],
    judge({ body, method, request }) {
      if (body.resultType !== 'task' || !request) return undefined;
      if (method !== 'tools/call') return `The result of ${method} has the resultType "task".`;
      return Boolean(dig(request.capabilities, 'extensions', TASKS_EXTENSION)) || 'The request did not declare it.';
    },
  },
  {
    id: 'tasks.starts-working',
    title: 'A task begins as working',
    spec: 'basic/utilities/tasks#task-status-lifecycle',
    ...CORE,
    fix: 'Answer with the task as it was created, even if the work is already done.',
    ...eachTask(({ status }, _before, { method }) =>
      method === 'tools/call' ? status === 'working' || `A new task is ${JSON.stringify(status)}.` : undefined,
    ),
  },
  {
    id: 'tasks.stays-finished',
    title: 'A finished task keeps its status',
    spec: `${TASKS_PAGE}#task-status`,
    legacySpec: 'basic/utilities/tasks#task-status-lifecycle',
    ...EITHER,
    fix: 'Ignore the end of the work once a task is cancelled, and a cancellation once it has ended.',
    ...eachTask(({ status }, before) =>
      isTerminal(before?.status) && isTerminal(status)
        ? status === before?.status || `A task went from ${before?.status} to ${status}.`
        : undefined,
    ),
  },
  {
    id: 'tasks.timestamps',
    title: "A task's times are ISO 8601",
    spec: `${TASKS_PAGE}#tasks`,
    legacySpec: 'basic/utilities/tasks#ttl-and-resource-management',
    ...EITHER,
    fix: 'Write times like 2026-01-31T09:30:00Z.',
    ...eachTask(({ createdAt, lastUpdatedAt }) => {
      const wrong = [createdAt, lastUpdatedAt].find((time) => typeof time === 'string' && !ISO_8601.test(time));
      return wrong === undefined || `A task has the time ${quote(String(wrong))}.`;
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
    fix: 'Keep "failed" for JSON-RPC errors.',
    ...eachTask(({ status, result }) =>
      dig(result, 'isError') === true
        ? status === 'completed' || `A task with an isError result is ${JSON.stringify(status)}.`
        : undefined,
    ),
  },
  {
    id: 'tasks.input-keys',
    title: 'A task never gives one key to two questions',
    spec: `${TASKS_PAGE}#task-update-requests`,
    ...EXTENSION,
    fix: 'Give each question of a task a new key.',
    ...eachTask(({ inputRequests }, before) => {
      const questions = Object.entries(objectOr(inputRequests));
      const reused = questions.find(([key, question]) => {
        const earlier = before?.questions.get(key);
        return earlier !== undefined && !isDeepStrictEqual(JSON.parse(earlier), question);
      });
      return questions.length === 0 ? undefined : !reused || `The key ${quote(reused[0])} names a second question.`;
    }),
  },
  {
    id: 'tasks.related-task',
    title: 'The result of tasks/result names its task',
    level: 'MUST',
    spec: 'basic/utilities/tasks#related-task-metadata',
    ...CORE,
    fix: 'Add _meta["io.modelcontextprotocol/related-task"] with the taskId.',
    wants: ALLOW_CALLS,
    on: ['result'],
    methods: ['tasks/result'],
    judge: ({ body, request }) =>
      dig(metaOf(body, 'related-task'), 'taskId') === request?.params.taskId || 'The result does not name its task.',
  },
];
