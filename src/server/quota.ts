import { ANONYMOUS, type Caller, GUEST, ownerOf } from './caller.ts';
import { OverQuota } from './failures.ts';

export interface QuotaOptions {
  /** Whether the cap for one caller applies. By default it does unless callers cannot be told apart. */
  isCapped?: (caller: Caller) => boolean;
  format?: (amount: number) => string;
}

/** A cap on something held in memory, overall and for each caller. */
export class Quota {
  readonly #what: string;
  readonly #most: number;
  readonly #mostPerCaller: number;
  readonly #isCapped: (caller: Caller) => boolean;
  readonly #format: (amount: number) => string;
  readonly #byOwner = new Map<string, number>();
  #total = 0;

  constructor(what: string, most: number, mostPerCaller: number, options: QuotaOptions = {}) {
    this.#what = what;
    this.#most = most;
    this.#mostPerCaller = mostPerCaller;
    this.#isCapped = options.isCapped ?? ((caller) => caller !== ANONYMOUS);
    this.#format = options.format ?? String;
  }

  /** An error message if there is no room. An amount over a cap is allowed while nothing else counts against that cap. */
  refusal(caller: Caller, amount = 1): string | undefined {
    if (this.#total > 0 && this.#total + amount > this.#most)
      return `The server is at its limit of ${this.#format(this.#most)} ${this.#what}.`;
    const held = this.#isCapped(caller) ? (this.#byOwner.get(ownerOf(caller)) ?? 0) : 0;
    // Guests cannot be told apart, so together they get half, and signed-in callers always have room.
    const most = caller === GUEST ? Math.ceil(this.#most / 2) : this.#mostPerCaller;
    if (held === 0 || held + amount <= most) return undefined;
    const whose = caller === GUEST ? 'callers without a token' : 'one caller';
    return `You are at the limit of ${this.#format(most)} ${this.#what} for ${whose}.`;
  }

  /** Counts an amount without a check. A negative amount releases it. */
  add(caller: Caller, amount: number): void {
    this.#total += amount;
    if (!this.#isCapped(caller)) return;
    const owner = ownerOf(caller);
    const held = (this.#byOwner.get(owner) ?? 0) + amount;
    if (held === 0) this.#byOwner.delete(owner);
    else this.#byOwner.set(owner, held);
  }

  /** Reserves an amount or throws, and returns the function that releases it. */
  take(caller: Caller, amount = 1): () => void {
    const refusal = this.refusal(caller, amount);
    if (refusal) throw new OverQuota(refusal);
    this.add(caller, amount);
    let isHeld = true;
    return () => {
      if (isHeld) this.add(caller, -amount);
      isHeld = false;
    };
  }
}
