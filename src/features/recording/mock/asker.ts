import { randomUUID } from 'node:crypto';
import type { JsonObject } from '../../../common/json.ts';
import type { Encoder } from '../../../protocol/encoder.ts';
import type { Response } from '../../../protocol/jsonrpc.ts';
import type { Play } from './play.ts';

/** Asks a call's questions with requests of our own, as the legacy era does. */
export class Asker {
  readonly #send: (frame: string) => void;
  readonly #waiting = new Map<unknown, (answer: JsonObject) => void>();

  constructor(send: (frame: string) => void) {
    this.#send = send;
  }

  addListener(response: Response): void {
    this.#waiting.get(response.id)?.(response.kind === 'result' ? response.result : { error: response.error });
  }

  async askAll(play: Play, encoder: Encoder, signal: AbortSignal, taskId?: string): Promise<void> {
    for (let round = play.questions(); round; round = play.questions()) {
      const answers = Object.entries(round).map(async ([key, question]) => {
        const id = randomUUID();
        return [key, await this.#ask(id, encoder.question(id, key, question, taskId), signal)];
      });
      play.take(Object.fromEntries(await Promise.all(answers)));
    }
  }

  #ask(id: string, frame: string, signal: AbortSignal): Promise<JsonObject> {
    const asked = new AbortController();
    return new Promise<JsonObject>((resolve, reject) => {
      signal.addEventListener('abort', reject, { signal: asked.signal });
      this.#waiting.set(id, resolve);
      this.#send(frame);
    }).finally(() => {
      this.#waiting.delete(id);
      asked.abort();
    });
  }
}
