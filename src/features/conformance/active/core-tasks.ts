// What only the tasks in the core of 2025-11-25 ask.

import { broken, pass, skip, stop, untested } from '../../../checks/check.ts';
import { type Called, callsThat, succeeded, taskSupportOf } from '../../../checks/harness/calls.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT } from '../../../checks/harness/envelope.ts';
import type { Reply } from '../../../checks/harness/reply.ts';
import { attempt, taskIdIn } from '../../../checks/harness/use.ts';
import { isTerminal } from '../../../checks/passive/knowledge.ts';
import { CORE } from '../../../checks/passive/tasks.ts';
import { objectsIn } from '../../../common/json.ts';
import { refused, wrongly } from './expect.ts';
import { CORE_PAGE as PAGE, RACED, tasksMade } from './tasks.ts';

async function withTaskParam(exam: CheckContext, support: unknown, task: object | undefined): Promise<Reply> {
  const [chosen] = await callsThat(
    exam,
    `has the taskSupport ${support}`,
    (each) =>
      taskSupportOf(exam, each.tool) === support && (support === 'required' || (succeeded(each) && !each.asked)),
  );
  return attempt(exam, { ...(chosen as Called), params: { ...chosen?.params, task } });
}

export const CORE_TASK_CHECKS: ActiveCheck[] = [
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
