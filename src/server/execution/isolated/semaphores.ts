/** For each key, lets in a fixed number at once, and the rest in their order of arrival. */
export class Semaphores {
  readonly #most: number;
  /** The function that lets each in. The first ones are inside. */
  readonly #queues = new Map<string, (() => void)[]>();

  constructor(most: number) {
    this.#most = most;
  }

  /** Waits for a place, or until `signal` aborts. Either way, the returned function must then be called. */
  async acquire(key: string, signal: AbortSignal): Promise<() => void> {
    const queue = this.#queues.get(key) ?? [];
    this.#queues.set(key, queue);
    let enter = (): void => {};
    await new Promise<void>((resolve) => {
      enter = () => resolve();
      if (queue.push(enter) <= this.#most || signal.aborted) enter();
      else signal.addEventListener('abort', enter);
    });
    return () => {
      if (!queue.includes(enter)) return;
      queue.splice(queue.indexOf(enter), 1);
      queue[this.#most - 1]?.();
      if (queue.length === 0) this.#queues.delete(key);
    };
  }
}
