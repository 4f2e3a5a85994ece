// Whose a server's own tasks are. To the server all callers have the proxy's identity, so it may show one another's task.
import { BoundedMap } from '../../../common/bounded-map.ts';
import { dig, type JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { LOCAL_USER, ownerOf, sharesServer } from '../../../server/caller.ts';
import type { Call } from '../../../server/dispatch/call.ts';

const keyOf = ({ caller }: Call, id: unknown): string => `${ownerOf(caller)} ${id}`;

export class TaskOwners {
  /** The sessions in which each was started. Two servers' processes may give the same id. */
  readonly #sessions = new BoundedMap<string, (string | undefined)[]>(limits.proxiedTasks);

  /** Notes the task that this result of a call announces, if it does. */
  note(call: Call, result: JsonObject): void {
    const id = result.resultType === 'task' ? result.taskId : result.task && dig(result.task, 'taskId');
    if (typeof id !== 'string' || call.caller === LOCAL_USER) return;
    const key = keyOf(call, id);
    this.#sessions.set(key, [...new Set([...(this.#sessions.get(key) ?? []), call.session?.id])]);
  }

  /** For callers who cannot be told apart, knowing the id is the proof. */
  mayUse(call: Call, id: unknown): boolean {
    return !sharesServer(call.caller) || this.#sessions.has(keyOf(call, id));
  }

  mayList(call: Call, id: unknown): boolean {
    return call.caller === LOCAL_USER || (this.#sessions.get(keyOf(call, id))?.includes(call.session?.id) ?? false);
  }
}
