// A task's input requests in the legacy era. Each request id encodes its task, so any instance can take the response.

import type { InputRequest } from '../../protocol/input-requests.ts';
import * as s from '../../protocol/shape.ts';
import { digestOf, unguessableId } from '../../store/ids.ts';
import type { SharedStore } from '../../store/shared.ts';
import { KEEP, Table } from '../../store/table.ts';
import { type Caller, ownerOf } from '../caller.ts';
import type { Call } from '../dispatch/call.ts';
import type { Reply } from '../input/legacy.ts';
import type { TaskRecord, TaskRecords } from './records.ts';

const REQUEST_ID = /^task\.([\da-f]{36})\.[\da-f]+\.(.*)$/s;

/** How long a client that has seen `input_required` gets to call `tasks/result`. */
const WAIT_FOR_RESULT_CALL_MS = 1_000;
const SENT = 'sent';

interface Tasks {
  readonly records: TaskRecords;
  answer(instance: string, input: { id: string; key: string; reply: Reply }): unknown;
}

export class LegacyTaskInput {
  readonly #tasks: Tasks;
  /** For each input request: when a poll first saw it, or that it has been sent. */
  readonly #deliveries: Table<number | typeof SENT>;

  constructor(store: SharedStore, tasks: Tasks) {
    this.#tasks = tasks;
    this.#deliveries = new Table(store, 'task-question', s.either(s.integer, s.literal(SENT)));
  }

  /** Sends them during `tasks/result`, as the specification says. `sent` has the request ids that this call has used. */
  async sendWithWait(call: Call, task: TaskRecord, sent: Map<string, string>): Promise<void> {
    for (const [key, request] of Object.entries(task.questions ?? {})) {
      if (sent.has(key)) continue;
      await this.#deliveries.put(digestOf([task.id, key]), SENT, task.ttlMs);
      sent.set(key, this.#send(call, task, key, request));
    }
  }

  /** Some clients, such as the official tasks package, only poll. They get each input request once, during `tasks/get`. */
  async sendWithPoll(call: Call, task: TaskRecord): Promise<void> {
    for (const [key, request] of Object.entries(task.questions ?? {})) {
      let isDue = false;
      await this.#deliveries.update(
        digestOf([task.id, key]),
        (seenAt) => {
          isDue = typeof seenAt === 'number' && Date.now() - seenAt > WAIT_FOR_RESULT_CALL_MS && !call.ended;
          isDue &&= call.exchange.messageStream() !== undefined;
          if (isDue) return SENT;
          return seenAt === undefined ? Date.now() : KEEP;
        },
        task.ttlMs,
      );
      if (isDue) this.#send(call, task, key, request);
    }
  }

  /** Ignores a response that does not belong to one of this caller's tasks. */
  async receive(requestId: string, reply: Reply, caller: Caller): Promise<void> {
    const [, id, key = ''] = REQUEST_ID.exec(requestId) ?? [];
    const task = id === undefined ? undefined : await this.#tasks.records.find(ownerOf(caller), id);
    if (task?.questions) await this.#tasks.answer(task.instance, { id: task.id, key, reply });
  }

  #send(call: Call, task: TaskRecord, key: string, request: InputRequest): string {
    const id = `task.${task.id}.${unguessableId().slice(0, 12)}.${key}`;
    call.sendInputRequest(id, key, request, task.id);
    return id;
  }
}
