// A task's questions in the legacy era. The id of each request leads back to its task, so nothing waits for the answer.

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
const PATIENCE_MS = 1_000;
const SENT = 'sent';

interface Tasks {
  readonly records: TaskRecords;
  answer(instance: string, input: { id: string; key: string; reply: Reply }): unknown;
}

export class LegacyTaskInput {
  readonly #tasks: Tasks;
  /** For each question, when a poll first met it, or that it has been sent. */
  readonly #offers: Table<number | typeof SENT>;

  constructor(store: SharedStore, tasks: Tasks) {
    this.#tasks = tasks;
    this.#offers = new Table(store, 'task-question', s.either(s.integer, s.literal(SENT)));
  }

  /** On `tasks/result`, where the specification has them travel. `sent` has the request ids that this call has used. */
  async sendWithWait(call: Call, task: TaskRecord, sent: Map<string, string>): Promise<void> {
    for (const [key, question] of Object.entries(task.questions ?? {})) {
      if (sent.has(key)) continue;
      await this.#offers.put(digestOf([task.id, key]), SENT, task.ttlMs);
      sent.set(key, this.#send(call, task, key, question));
    }
  }

  /** Some clients, the official tasks package among them, only ever poll. They get each question once, with a poll. */
  async sendWithPoll(call: Call, task: TaskRecord): Promise<void> {
    for (const [key, question] of Object.entries(task.questions ?? {})) {
      let isDue = false;
      await this.#offers.update(
        digestOf([task.id, key]),
        (metAt) => {
          isDue = typeof metAt === 'number' && Date.now() - metAt > PATIENCE_MS && !call.ended;
          isDue &&= call.exchange.outlet() !== undefined;
          if (isDue) return SENT;
          return metAt === undefined ? Date.now() : KEEP;
        },
        task.ttlMs,
      );
      if (isDue) this.#send(call, task, key, question);
    }
  }

  /** Ignores a reply that is not to a question of one of this caller's tasks. */
  async receive(requestId: string, reply: Reply, caller: Caller): Promise<void> {
    const [, id, key = ''] = REQUEST_ID.exec(requestId) ?? [];
    const task = id === undefined ? undefined : await this.#tasks.records.find(ownerOf(caller), id);
    if (task?.questions) await this.#tasks.answer(task.instance, { id: task.id, key, reply });
  }

  #send(call: Call, task: TaskRecord, key: string, question: InputRequest): string {
    const id = `task.${task.id}.${unguessableId().slice(0, 12)}.${key}`;
    call.sendInputRequest(id, key, question, task.id);
    return id;
  }
}
