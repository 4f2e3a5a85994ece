/** A first-in, first-out queue for each key. */
export class KeyedQueue {
  readonly #last = new Map<string, Promise<void>>();

  /** Waits until everyone ahead has left the queue, and returns the function that leaves it. */
  async enter(key: string): Promise<() => void> {
    const ahead = this.#last.get(key);
    let leave = (): void => {};
    const turn = new Promise<void>((resolve) => {
      leave = () => {
        if (this.#last.get(key) === turn) this.#last.delete(key);
        resolve();
      };
    });
    this.#last.set(key, turn);
    await ahead;
    return leave;
  }
}
