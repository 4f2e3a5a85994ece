/** One waiting line for each key, first come first served. */
export class Lines {
  readonly #last = new Map<string, Promise<void>>();

  /** Waits for all who came earlier to leave, and returns the way to leave. */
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
