// Both task protocols.
import { objectsIn } from '../../common/json.ts';
import { broken, pass, skip, stop, untested, type Verdict, warn } from '../../report/check.ts';
import { type Called, callsThat, succeeded, taskSupportOf } from '../live/calls.ts';
import { ABSENT, meta } from '../live/envelope.ts';
import type { ActiveCheck, Exam } from '../live/exam.ts';
import type { Reply } from '../live/reply.ts';
import { attempt, taskIdIn } from '../live/use.ts';
import { isTerminal } from '../passive/knowledge.ts';
import { CORE, EITHER, EXTENSION } from '../passive/tasks.ts';
import { blame, TASKS_PAGE } from '../rule.ts';
import { refused, served, worstOf, wrongly } from './expect.ts';

const PAGE = 'basic/utilities/tasks';
const UNDECLARED = { meta: { [meta('clientCapabilities')]: {} } };
const RACED = untested('The task ended too soon.', 'Allow a tool whose task takes longer.');

const tasksMade = (exam: Exam): Promise<Called[]> =>
  callsThat(exam, 'became a task', ({ taskId }) => taskId !== undefined);

/** A new task from the tool whose task took longest. */
async function newTask(exam: Exam): Promise<unknown> {
  const direct = (await tasksMade(exam))
    .filter(({ first }) => taskIdIn(first) !== undefined)
    .sort((a, b) => b.ms - a.ms);
  return (direct[0] && taskIdIn(await attempt(exam, direct[0]))) ?? stop(RACED);
}

async function withTaskParam(exam: Exam, support: unknown, task: object | undefined): Promise<Reply> {
  const [chosen] = await callsThat(
    exam,
    `has the taskSupport ${support}`,
    (each) =>
      taskSupportOf(exam, each.tool) === support && (support === 'required' || (succeeded(each) && !each.asked)),
  );
  return attempt(exam, { ...(chosen as Called), params: { ...chosen?.params, task } });
}

export const TASK_CHECKS: ActiveCheck[] = [
  {
    id: 'tasks.unknown-id',
    title: 'An unknown task id gets -32602',
    level: 'MUST',
    spec: `${TASKS_PAGE}#protocol-errors`,
    legacySpec: `${PAGE}#protocol-errors`,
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
      const soften = (verdict: Verdict): Verdict =>
        verdict.status === 'broken' ? warn(verdict.message, verdict) : verdict;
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
    legacySpec: `${PAGE}#getting-tasks`,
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
    legacySpec: `${PAGE}#task-cancellation`,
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
    id: 'tasks.cancel-finished',
    title: 'Cancelling a finished task gets -32602',
    level: 'MUST',
    spec: `${PAGE}#task-cancellation`,
    ...CORE,
    declared: ['tasks', 'cancel'],
    fix: 'Answer with error -32602, and leave the task as it is.',
    async run(exam) {
      const finished =
        (await tasksMade(exam)).find(({ result }) => result) ??
        stop(untested('No task finished.', 'Raise --max-time.'));
      return refused(
        'tasks/cancel for a finished task',
        await exam.ask('tasks/cancel', { taskId: finished.taskId }),
        -32602,
      );
    },
  },
  {
    id: 'tasks.result-waits',
    title: 'tasks/result waits until the task has ended',
    level: 'MUST',
    spec: `${PAGE}#result-retrieval`,
    ...CORE,
    fix: 'Hold the response to tasks/result until the task is completed, failed or cancelled.',
    needs: ['tasks.readable'],
    async run(exam) {
      const answered = (await tasksMade(exam)).filter(({ last }) => last.isAnswered);
      for (const { taskId, tool, last } of answered) {
        const { result } = await exam.ask('tasks/get', { taskId });
        if (result && !isTerminal(result.status)) return wrongly('tasks/result for a running task', last, tool.name);
      }
      return answered.length > 0 ? pass() : untested('No task finished.', 'Raise --max-time.');
    },
  },
  {
    id: 'tasks.listed',
    title: 'tasks/list has every task that tasks/get has',
    level: 'MUST',
    spec: `${PAGE}#task-listing`,
    ...CORE,
    declared: ['tasks', 'list'],
    fix: "List all of the caller's tasks, with a nextCursor if there are more.",
    async run(exam) {
      const taskId = (await tasksMade(exam)).at(-1)?.taskId;
      let reply = await exam.ask('tasks/list');
      const has = (): boolean => objectsIn(reply.result?.tasks).some((task) => task.taskId === taskId);
      for (let pages = 1; !has() && typeof reply.result?.nextCursor === 'string'; pages++) {
        if (pages === 100) return untested('The list is longer than is walked.', 'Run it with fewer tasks stored.');
        reply = await exam.ask('tasks/list', { cursor: reply.result.nextCursor });
      }
      if (has()) return pass();
      return (await exam.ask('tasks/get', { taskId })).result
        ? broken('A task that can be read is not listed.', { evidence: reply.evidence })
        : RACED;
    },
  },
  {
    id: 'tasks.bad-cursor',
    title: 'tasks/list refuses an invalid cursor with -32602',
    level: 'MUST',
    spec: `${PAGE}#protocol-errors`,
    ...CORE,
    declared: ['tasks', 'list'],
    fix: 'Answer with error -32602.',
    async run(exam) {
      exam.needMalformed();
      return refused(
        'tasks/list with a made-up cursor',
        await exam.ask('tasks/list', { cursor: `${ABSENT}!` }),
        -32602,
      );
    },
  },
  {
    id: 'tasks.required',
    title: 'A tool that requires a task refuses a plain call',
    level: 'MUST',
    spec: `${PAGE}#tool-level-negotiation`,
    ...CORE,
    fix: 'Answer with error -32601.',
    async run(exam) {
      const reply = await withTaskParam(exam, 'required', undefined);
      // The page gives -32601 in one place and -32600 in another.
      return reply.code === -32600 ? pass() : refused('A plain call of a tool that requires a task', reply, -32601);
    },
  },
  {
    id: 'tasks.forbidden',
    title: 'A tool that has no tasks refuses a call as a task',
    level: 'SHOULD',
    spec: `${PAGE}#tool-level-negotiation`,
    ...CORE,
    fix: 'Answer with error -32601.',
    async run(exam) {
      exam.needMalformed();
      return refused('A task call of a tool that has no tasks', await withTaskParam(exam, 'forbidden', {}), -32601);
    },
  },
  {
    id: 'tasks.param-ignored',
    title: 'A server without tasks ignores the task parameter',
    level: 'MUST',
    spec: `${PAGE}#task-support-and-handling`,
    ...CORE,
    declared: ['tools'],
    fix: 'Serve the call as if "task" were not there.',
    async run(exam) {
      if (exam.declares('tasks', 'requests', 'tools', 'call')) return skip('The server declares tasks.');
      exam.needMalformed();
      const [chosen] = (await callsThat(
        exam,
        'succeeded without a question',
        (each) => succeeded(each) && !each.asked,
      )) as [Called];
      const reply = await attempt(exam, { ...chosen, params: { ...chosen.params, task: {} } });
      if (reply.result && taskIdIn(reply) === undefined) return pass();
      // The second call of a tool may fail for reasons of its own.
      const isOwnFailure = !reply.isAnswered || !(await attempt(exam, chosen)).result;
      return isOwnFailure
        ? untested('The tool did not succeed again.', 'Allow a read-only tool.')
        : wrongly('A call with a task parameter', reply);
    },
  },
];
