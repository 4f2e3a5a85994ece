import type { WireEvent } from '../../src/client/index.ts';
import { History } from './history.ts';

export interface Crossing {
  /** Milliseconds since the explorer started. */
  at: number;
  event: WireEvent;
}

/** What has crossed the links of a session. */
export class Wire {
  readonly history = new History<Crossing>();
  readonly #began = performance.now();

  add(event: WireEvent): void {
    this.history.add({ at: performance.now() - this.#began, event }, 'frame' in event ? event.frame.length : 0);
  }
}
