import { DEFAULT_TIMEOUT_MS } from '../../../client/connect.ts';
import { deferred, settlesWithin } from '../../../common/eventually.ts';
import { dig, type JsonObject, parseStructure } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import { messagesOf } from '../file/format.ts';
import { STREAM } from '../script/events.ts';
import { LISTEN } from '../script/model.ts';

export const messagesIn = (frame: string): JsonObject[] => messagesOf(parseStructure(frame));

const parsed = (frame: string | JsonObject[]): JsonObject[] => (typeof frame === 'string' ? messagesIn(frame) : frame);

export const isRequest = ({ id, method }: JsonObject): boolean =>
  id !== undefined && id !== null && typeof method === 'string';

/** The host's requests that have no response yet. A host that closes stdin straight after writing must still get them. */
export class PendingRequests {
  readonly #ids = new Set<string>();
  #onFrame = (): void => {};

  get isEmpty(): boolean {
    return this.#ids.size === 0;
  }

  sent(frame: string | JsonObject[]): void {
    for (const message of parsed(frame)) {
      if (isRequest(message) && message.method !== LISTEN && message.method !== STREAM)
        this.#ids.add(textOf(message.id));
      else if (message.method === 'notifications/cancelled')
        this.#ids.delete(textOf(dig(message, 'params', 'requestId')));
    }
  }

  received(frame: string | JsonObject[]): void {
    for (const { id, method } of parsed(frame)) if (method === undefined) this.#ids.delete(textOf(id));
    this.#onFrame();
  }

  /** Resolves when there are none, or the server has sent nothing for `idleMs`. */
  async answered(idleMs = DEFAULT_TIMEOUT_MS): Promise<void> {
    while (this.#ids.size > 0) {
      const nextFrame = deferred();
      this.#onFrame = nextFrame.resolve;
      if (!(await settlesWithin(idleMs, nextFrame.promise))) return;
    }
  }
}
