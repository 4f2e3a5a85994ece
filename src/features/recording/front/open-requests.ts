import { DEFAULT_TIMEOUT_MS } from '../../../client/connect.ts';
import { settlesWithin } from '../../../common/eventually.ts';
import { dig, type JsonObject, parseStructure } from '../../../common/json.ts';
import { textOf } from '../../../common/text.ts';
import { messagesOf } from '../file/format.ts';
import { LISTEN } from '../script/model.ts';

export const messagesIn = (frame: string): JsonObject[] => messagesOf(parseStructure(frame));

export const isRequest = ({ id, method }: JsonObject): boolean =>
  id !== undefined && id !== null && typeof method === 'string';

/** The requests that a host still expects answers to. One that hangs up straight after writing must get them. */
export class OpenRequests {
  readonly #ids = new Set<string>();
  #onNews = (): void => {};

  sent(frame: string): void {
    for (const message of messagesIn(frame)) {
      if (isRequest(message) && message.method !== LISTEN) this.#ids.add(textOf(message.id));
      else if (message.method === 'notifications/cancelled')
        this.#ids.delete(textOf(dig(message, 'params', 'requestId')));
    }
  }

  received(frame: string): void {
    for (const { id, method } of messagesIn(frame)) if (method === undefined) this.#ids.delete(textOf(id));
    this.#onNews();
  }

  /** Resolves when there are none, or the server has been quiet for too long. */
  async answered(quietMs = DEFAULT_TIMEOUT_MS): Promise<void> {
    const news = () =>
      new Promise<void>((resolve) => {
        this.#onNews = resolve;
      });
    while (this.#ids.size > 0 && (await settlesWithin(quietMs, news())));
  }
}
