// The methods of both task protocols. The encoder handles their differences on the wire.

import type { JsonObject } from '../../common/json.ts';
import { Fault } from '../../protocol/faults.ts';
import { complete, type Outcome } from '../../protocol/outcome.ts';
import { isOver } from '../../protocol/tasks.ts';
import { GONE } from '../../store/cluster.ts';
import { isUnguessableId } from '../../store/ids.ts';
import { readTraceContext } from '../../telemetry/trace-context.ts';
import { ownerOf } from '../caller.ts';
import type { Access } from '../catalog/access.ts';
import type { Call } from '../dispatch/call.ts';
import type { Executor } from '../execution/executor.ts';
import type { TaskRecord } from './records.ts';
import { UNKNOWN_TASK } from './support.ts';
import { guardOf } from './tasks.ts';

interface Services {
  readonly executor: Pick<Executor, 'tasks' | 'isClosing'>;
  readonly access: Access | undefined;
}

type Handler<Params = never> = (params: Params, call: Call, services: Services) => Promise<Outcome>;

const PAGE_SIZE = 100;

const aboutTask =
  <Params>(
    handle: (
      task: TaskRecord,
      call: Call,
      executor: Services['executor'],
      params: Params,
    ) => Outcome | Promise<Outcome>,
  ): Handler<Params & { taskId: string }> =>
  async (params, call, { executor, access }) => {
    const task = await executor.tasks.records.find(ownerOf(call.caller), params.taskId);
    call.earlierTrace = readTraceContext(task);
    if (!task) return UNKNOWN_TASK;
    return access?.refusal(call, [guardOf(task)]) ?? handle(task, call, executor, params);
  };

const get = aboutTask(async (task, call, { tasks }) => {
  if (call.session && call.session.id === task.session) await tasks.legacyInput.sendWithPoll(call, task);
  return { kind: 'taskState', task };
});

const update = aboutTask<{ inputResponses: JsonObject }>(
  async ({ id, instance, status }, _call, { tasks }, { inputResponses }) => {
    const invalid = isOver(status) ? null : await tasks.answer(instance, { id, answers: inputResponses });
    return invalid && invalid !== GONE ? invalid : complete({});
  },
);

const cancel = aboutTask(async (known, _call, { tasks }) => {
  const { task, wasOver } = await tasks.records.change(known, {
    status: 'cancelled',
    statusMessage: 'The client cancelled the task.',
  });
  return task ? { kind: 'taskCancelled', task, wasOver } : UNKNOWN_TASK;
});

/** Waits until the task ends, and meanwhile sends its input requests. */
const result = aboutTask(async ({ id, owner, status }, call, { tasks, isClosing }) => {
  const sent = new Map<string, string>();
  const stop = new AbortController();
  call.isOpenEnded = true;
  call.exchange.endAtTokenExpiry?.();
  call.onStop = () => stop.abort();
  call.exchange.onDisconnect?.(() => stop.abort());
  if (call.ended || (isClosing() && !isOver(status))) stop.abort();
  // A stream has keep-alives, without which a proxy would cut a long wait.
  else if (!isOver(status)) call.exchange.messageStream();
  for await (const task of tasks.records.watch(owner, id, stop.signal)) {
    for (const [key, requestId] of sent) {
      if (task.questions && Object.hasOwn(task.questions, key)) continue;
      if (task.status === 'cancelled' || task.status === 'failed')
        call.notify('notifications/cancelled', { requestId });
      sent.delete(key);
    }
    if (task.outcome) return { kind: 'taskResult', task, outcome: task.outcome };
    if (task.status === 'cancelled') return new Fault('badParams', 'The task was cancelled, so it has no result.');
    await tasks.legacyInput.sendWithWait(call, task, sent);
  }
  return stop.signal.aborted
    ? new Fault('internal', 'The wait was interrupted. Ask for the result again.')
    : UNKNOWN_TASK;
});

const list: Handler<{ cursor?: string }> = async ({ cursor }, { caller }, { executor: { tasks }, access }) => {
  if (caller.anonymous)
    return new Fault('unknownMethod', 'Tasks are not listed to anonymous callers. Keep the id of each task.');
  if (cursor !== undefined && !isUnguessableId(cursor))
    return new Fault('badParams', 'The cursor is invalid. List again without a cursor.');
  const ids = (await tasks.records.ids(ownerOf(caller))).filter((id) => id > (cursor ?? ''));
  const page = await Promise.all(ids.slice(0, PAGE_SIZE).map((id) => tasks.visibleTo(caller, id, access)));
  return {
    kind: 'taskList',
    tasks: page.filter((task) => task !== undefined),
    nextCursor: ids.length > PAGE_SIZE ? ids[PAGE_SIZE - 1] : undefined,
  };
};

export const TASK_HANDLERS: Record<string, Handler> = {
  'tasks/get': get,
  'tasks/update': update,
  'tasks/cancel': cancel,
  'tasks/result': result,
  'tasks/list': list,
};
