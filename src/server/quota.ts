import { type Caller, ownerOf } from './caller.ts';
import { OverQuota } from './failures.ts';

/** A cap on something held in memory, overall and for each caller who can be told apart. */
export class Quota {
  readonly #what: string;
  readonly #most: number;
  readonly #mostPerCaller: number;
  readonly #byOwner = new Map<string, number>();
  #total = 0;

  constructor(what: string, most: number, mostPerCaller: number) {
    this.#what = what;
    this.#most = most;
    this.#mostPerCaller = mostPerCaller;
  }

  /** Takes one, and returns the way to give it back. */
  take(caller: Caller): () => void {
    const owner = ownerOf(caller);
    if (this.#total >= this.#most) throw new OverQuota(`The server is at its limit of ${this.#most} ${this.#what}.`);
    if (!caller.anonymous && (this.#byOwner.get(owner) ?? 0) >= this.#mostPerCaller) {
      throw new OverQuota(`You are at the limit of ${this.#mostPerCaller} ${this.#what} for one caller.`);
    }
    this.#count(owner, 1);
    let held = true;
    return () => {
      if (held) this.#count(owner, -1);
      held = false;
    };
  }

  #count(owner: string, change: number): void {
    const count = (this.#byOwner.get(owner) ?? 0) + change;
    this.#total += change;
    if (count === 0) this.#byOwner.delete(owner);
    else this.#byOwner.set(owner, count);
  }
}
