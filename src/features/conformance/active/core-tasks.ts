// Rules that apply only to tasks in the 2025-11-25 core protocol.

import { broken, pass, skip, stop, untested } from '../../../checks/check.ts';
import { type CallResult, callsThat, succeeded, taskSupportOf } from '../../../checks/harness/calls.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { ABSENT } from '../../../checks/harness/envelope.ts';
import { attempt, taskIdIn } from '../../../checks/harness/operations.ts';
import { isTerminal } from '../../../checks/passive/server-state.ts';
import { CORE } from '../../../checks/passive/tasks.ts';
import { objectsIn } from '../../../common/json.ts';
import { quote } from '../../../common/text.ts';
import { expectError, unexpectedReply, wrongReply } from './expect.ts';
import { FINISHED_TOO_SOON, CORE_PAGE as PAGE, requireTaskSupport, tasksMade } from './tasks.ts';

const NONE_FINISHED = untested('No task finished.', 'Raise --max-time.');

const succeededWithoutInput = (called: CallResult): boolean => succeeded(called) && !called.elicitedOrSampled;

async function withTaskParam(context: CheckContext, support: string, task: object | undefined) {
  await requireTaskSupport(context, support);
  const [chosen] = await callsThat(
    context,
    `has taskSupport "${support}"`,
    (each) => taskSupportOf(context, each.tool) === support && (support === 'required' || succeededWithoutInput(each)),
  );
  const name = String(chosen.tool.name);
  return { name, reply: await attempt(context, { ...chosen, params: { ...chosen.params, task } }) };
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
    async run(context) {
      const finished = (await tasksMade(context)).find(({ result }) => result) ?? stop(NONE_FINISHED);
      const reply = await context.request('tasks/cancel', { taskId: finished.taskId });
      return expectError('tasks/cancel for a finished task', reply, -32602);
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
    async run(context) {
      const answered = (await tasksMade(context)).filter(({ last }) => last.isAnswered);
      for (const { taskId, tool, last } of answered) {
        const { result } = await context.request('tasks/get', { taskId });
        if (result && !isTerminal(result.status))
          return unexpectedReply('tasks/result for a task that was still running', last, tool.name);
      }
      return answered.length > 0 ? pass() : NONE_FINISHED;
    },
  },
  {
    id: 'tasks.listed',
    title: 'tasks/list includes every task that tasks/get returns',
    level: 'MUST',
    spec: `${PAGE}#task-listing`,
    ...CORE,
    declared: ['tasks', 'list'],
    fix: "List all of the caller's tasks, with a nextCursor if there are more.",
    async run(context) {
      const taskId = (await tasksMade(context)).at(-1)?.taskId;
      let reply = await context.request('tasks/list');
      const has = (): boolean => objectsIn(reply.result?.tasks).some((task) => task.taskId === taskId);
      for (let pages = 1; !has() && typeof reply.result?.nextCursor === 'string'; pages++) {
        if (pages === 100)
          return untested('The list has more pages than mcprig reads.', 'Run again with fewer stored tasks.');
        reply = await context.request('tasks/list', { cursor: reply.result.nextCursor });
      }
      if (has()) return pass();
      return (await context.request('tasks/get', { taskId })).result
        ? broken('tasks/list leaves out a task that tasks/get returns.', { evidence: reply.evidence })
        : FINISHED_TOO_SOON;
    },
  },
  {
    id: 'tasks.bad-cursor',
    title: 'tasks/list rejects an invalid cursor with -32602',
    level: 'MUST',
    spec: `${PAGE}#protocol-errors`,
    ...CORE,
    declared: ['tasks', 'list'],
    fix: 'Answer with error -32602.',
    async run(context) {
      context.requireMalformedAllowed();
      const reply = await context.request('tasks/list', { cursor: `${ABSENT}!` });
      return expectError('tasks/list with an invalid cursor', reply, -32602);
    },
  },
  {
    id: 'tasks.required',
    title: 'A tool that requires a task rejects a call without one',
    level: 'MUST',
    spec: `${PAGE}#tool-level-negotiation`,
    ...CORE,
    fix: 'Answer with error -32601.',
    async run(context) {
      const { name, reply } = await withTaskParam(context, 'required', undefined);
      // The specification gives -32601 in one place and -32600 in another.
      return reply.code === -32600
        ? pass()
        : expectError(`A call without a task to ${quote(name)}, which requires one,`, reply, -32601);
    },
  },
  {
    id: 'tasks.forbidden',
    title: 'A tool without task support rejects a call with a task',
    level: 'SHOULD',
    spec: `${PAGE}#tool-level-negotiation`,
    ...CORE,
    fix: 'Answer with error -32601.',
    async run(context) {
      context.requireMalformedAllowed();
      const { name, reply } = await withTaskParam(context, 'forbidden', {});
      return expectError(`A call with a task to ${quote(name)}, which supports none,`, reply, -32601);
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
    async run(context) {
      if (context.declares('tasks', 'requests', 'tools', 'call')) return skip('The server declares tasks.');
      context.requireMalformedAllowed();
      const [chosen] = await callsThat(context, 'succeeded without an input request', succeededWithoutInput);
      const reply = await attempt(context, { ...chosen, params: { ...chosen.params, task: {} } });
      if (reply.result && taskIdIn(reply) === undefined) return pass();
      // The second call may fail for a reason unrelated to the task parameter.
      const isOwnFailure = !reply.isAnswered || !(await attempt(context, chosen)).result;
      return isOwnFailure
        ? untested('The tool failed when it was called again.', 'Allow a read-only tool.')
        : wrongReply(
            'A call with a task parameter, which a server without tasks must ignore,',
            reply,
            'its usual result',
          );
    },
  },
];
