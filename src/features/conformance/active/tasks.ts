// What holds in both task protocols, and what only the modern extension asks.

import { broken, pass, skip, stop, untested, type Verdict, warn } from '../../../checks/check.ts';
import { type Called, callsThat } from '../../../checks/harness/calls.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT, meta } from '../../../checks/harness/envelope.ts';
import type { Peer } from '../../../checks/harness/peer.ts';
import { asOtherUser, inconclusive } from '../../../checks/harness/strangers.ts';
import { attempt, taskIdIn } from '../../../checks/harness/use.ts';
import { isTerminal } from '../../../checks/passive/knowledge.ts';
import { EITHER, EXTENSION } from '../../../checks/passive/tasks.ts';
import { blame, TASKS_PAGE } from '../../../checks/rule.ts';
import { objectsIn } from '../../../common/json.ts';
import { refused, served, worstOf, wrongly } from './expect.ts';

export const CORE_PAGE = 'basic/utilities/tasks';
const UNDECLARED = { meta: { [meta('clientCapabilities')]: {} } };
export const RACED = untested('The task ended too soon.', 'Allow a tool whose task takes longer.');

export const tasksMade = (exam: CheckContext): Promise<Called[]> =>
  callsThat(exam, 'became a task', ({ taskId }) => taskId !== undefined);

/** A new task from the tool whose task took longest. */
async function newTask(exam: CheckContext): Promise<unknown> {
  const direct = (await tasksMade(exam))
    .filter(({ first }) => taskIdIn(first) !== undefined)
    .sort((a, b) => b.ms - a.ms);
  return (direct[0] && taskIdIn(await attempt(exam, direct[0]))) ?? stop(RACED);
}

/** For what the extension asks less firmly than the core of 2025-11-25 did. */
const soften = (verdict: Verdict): Verdict => (verdict.status === 'broken' ? warn(verdict.message, verdict) : verdict);

async function hiddenFrom(other: Peer, exam: CheckContext): Promise<Verdict> {
  const taskId = (await tasksMade(exam)).at(-1)?.taskId;
  const ask = (method: string, params = {}) => other.settle(other.request(method, params), exam.patienceMs);
  const read = await ask('tasks/get', { taskId });
  if (read.result) return wrongly("tasks/get for another user's task", read);
  const list = !exam.isModern && exam.declares('tasks', 'list') ? await ask('tasks/list') : undefined;
  if (objectsIn(list?.result?.tasks).some((task) => task.taskId === taskId))
    return broken("tasks/list shows another user's task.", { evidence: list?.evidence });
  return inconclusive(read) ?? ((await exam.ask('tasks/get', { taskId })).result ? pass() : RACED);
}

export const TASK_CHECKS: ActiveCheck[] = [
  {
    id: 'tasks.unknown-id',
    title: 'An unknown task id gets -32602',
    level: 'MUST',
    spec: `${TASKS_PAGE}#protocol-errors`,
    legacySpec: `${CORE_PAGE}#protocol-errors`,
    ...EITHER,
    fix: 'Answer with error -32602.',
    async run(exam) {
      const ask = async (method: string, more = {}) =>
        refused(`${method} for an unknown task`, await exam.ask(method, { taskId: ABSENT, ...more }), -32602);
      const verdicts = [await ask('tasks/get')];
      if (!exam.isModern)
        return worstOf([
          ...verdicts,
          await ask('tasks/result'),
          ...(exam.declares('tasks', 'cancel') ? [await ask('tasks/cancel')] : []),
        ]);
      // For these two it is only a SHOULD.
      return worstOf([
        ...verdicts,
        soften(await ask('tasks/update', { inputResponses: {} })),
        soften(await ask('tasks/cancel')),
      ]);
    },
  },
  {
    id: 'tasks.needs-extension',
    title: 'Task requests from a client without the extension get -32021',
    level: 'MUST',
    spec: `${TASKS_PAGE}#protocol-errors`,
    ...EXTENSION,
    fix: "Check the request's own capabilities before you look the task up.",
    async run(exam) {
      let reply = await exam.ask('tasks/get', { taskId: ABSENT }, UNDECLARED);
      // Either error is right for an unknown task, so it takes a real one.
      if (reply.code === -32602)
        reply = await exam.ask('tasks/get', { taskId: (await tasksMade(exam))[0]?.taskId }, UNDECLARED);
      const peer = await exam.peer();
      const listener = peer.request('subscriptions/listen', { notifications: { taskIds: [ABSENT] } }, UNDECLARED);
      await listener.until(() => listener.isAnswered || listener.notifications > 0, exam.patienceMs);
      if (!listener.isAnswered) await peer.cancel(listener, exam.patienceMs);
      const listening =
        listener.code === -32601 ? [] : [refused('Listening for tasks without the extension', listener, -32021)];
      return worstOf([refused('tasks/get without the extension', reply, -32021), ...listening]);
    },
  },
  {
    id: 'tasks.readable',
    title: 'A new task can be read at once',
    level: 'MUST',
    spec: `${TASKS_PAGE}#task-creation`,
    legacySpec: `${CORE_PAGE}#getting-tasks`,
    ...EITHER,
    fix: 'Store the task before you answer with it.',
    async run(exam) {
      const unread = (await tasksMade(exam)).filter(({ polled }) => polled?.error);
      return (
        blame(
          unread.map(({ tool }) => [tool.name, 'made a task that tasks/get refused']),
          { evidence: unread[0]?.polled?.evidence },
        ) ?? pass()
      );
    },
  },
  {
    id: 'tasks.update-ignores-unknown',
    title: 'tasks/update ignores an answer that is not outstanding',
    level: 'SHOULD',
    spec: `${TASKS_PAGE}#task-update-requests`,
    ...EXTENSION,
    fix: 'Acknowledge the update, and drop the keys that you did not ask with.',
    needs: ['tasks.readable'],
    async run(exam) {
      const taskId = await newTask(exam);
      const reply = await exam.ask('tasks/update', {
        taskId,
        inputResponses: { 'mcprig-extra': { action: 'decline' } },
      });
      const isOver = !reply.result && isTerminal((await exam.ask('tasks/get', { taskId })).result?.status);
      await exam.ask('tasks/cancel', { taskId });
      return isOver ? RACED : served('An update with an unknown key', reply);
    },
  },
  {
    id: 'tasks.cancel',
    title: 'A running task can be cancelled',
    level: 'MUST',
    spec: `${TASKS_PAGE}#task-cancellation`,
    legacySpec: `${CORE_PAGE}#task-cancellation`,
    ...EITHER,
    fix: 'Acknowledge tasks/cancel. In 2025-11-25, set the status to "cancelled" before you answer.',
    needs: ['tasks.readable'],
    async run(exam) {
      if (!exam.isModern && !exam.declares('tasks', 'cancel')) return skip('The server does not declare tasks.cancel.');
      const taskId = await newTask(exam);
      const reply = await exam.ask('tasks/cancel', { taskId });
      const after = await exam.ask('tasks/get', { taskId });
      if (reply.result && (exam.isModern || reply.result.status === 'cancelled')) return pass();
      if (reply.result) return broken('tasks/cancel left the task in another status.', { evidence: reply.evidence });
      return !after.result || isTerminal(after.result.status)
        ? RACED
        : wrongly('tasks/cancel for a running task', reply);
    },
  },
  {
    id: 'tasks.bound-to-caller',
    title: "One user cannot read another's task",
    level: 'MUST',
    spec: `${TASKS_PAGE}#security-considerations`,
    legacySpec: `${CORE_PAGE}#task-isolation-and-access-control`,
    ...EITHER,
    transport: 'http',
    fix: "Store the token's subject with the task, and treat anyone else's task as unknown.",
    needs: ['tasks.readable'],
    async run(exam) {
      const verdict = await asOtherUser(exam, (other) => hiddenFrom(other, exam));
      // The extension demands a check of permission, and also lets the id itself be the permission.
      return exam.isModern ? soften(verdict) : verdict;
    },
  },
];
