import type { ListName } from '../protocol/methods.ts';

const LIST_CHANGES = {
  tools: 'notifications/tools/list_changed',
  prompts: 'notifications/prompts/list_changed',
  resources: 'notifications/resources/list_changed',
  resourceTemplates: 'notifications/resources/list_changed',
} as const satisfies Record<ListName, string>;

export type Change =
  | { method: (typeof LIST_CHANGES)[ListName]; uri?: undefined }
  | { method: 'notifications/resources/updated'; uri: string };

export interface ChangeListener {
  hear(change: Change): void;
  /** The server is going down. */
  close(): void;
}

/** Tells every open stream, in either era, what has changed. */
export class Changes {
  readonly #listeners = new Set<ChangeListener>();
  readonly #unannounced = new Set<(typeof LIST_CHANGES)[ListName]>();

  get listening(): number {
    return this.#listeners.size;
  }

  add(listener: ChangeListener): void {
    this.#listeners.add(listener);
  }

  delete(listener: ChangeListener): void {
    this.#listeners.delete(listener);
  }

  /** A hundred tools added in a loop are one change. */
  listChanged(list: ListName): void {
    if (this.#unannounced.size === 0) {
      queueMicrotask(() => {
        for (const method of this.#unannounced) this.#announce({ method });
        this.#unannounced.clear();
      });
    }
    this.#unannounced.add(LIST_CHANGES[list]);
  }

  resourceUpdated(uri: string): void {
    this.#announce({ method: 'notifications/resources/updated', uri });
  }

  close(): void {
    for (const listener of this.#listeners) listener.close();
  }

  #announce(change: Change): void {
    for (const listener of this.#listeners) listener.hear(change);
  }
}
