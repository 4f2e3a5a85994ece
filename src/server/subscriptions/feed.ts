import { limits } from '../../common/limits.ts';
import type { Outlet } from '../dispatch/exchange.ts';

/**
 * Sends change notifications to one reader at that reader's pace. While it is behind, only the latest
 * of each subject is kept. If it stays behind it is dropped, so that it costs no more than its filter.
 */
export class Feed {
  readonly #outlet: Outlet;
  readonly #onDrop: () => void;
  #backlog: Map<string, string> | undefined;
  #dropTimer: NodeJS.Timeout | undefined;

  constructor(outlet: Outlet, onDrop: () => void) {
    this.#outlet = outlet;
    this.#onDrop = onDrop;
  }

  push(subject: string, frame: string): void {
    if (!this.#backlog && !this.#outlet.congested) {
      this.#outlet.send(frame);
      return;
    }
    if (!this.#backlog) this.#fallBehind();
    this.#backlog?.set(subject, frame);
  }

  close(): void {
    clearTimeout(this.#dropTimer);
    this.#backlog = undefined;
  }

  #fallBehind(): void {
    this.#backlog = new Map();
    this.#dropTimer = setTimeout(() => {
      this.#onDrop();
      this.#outlet.drop();
    }, limits.stalledReaderMs).unref();
    this.#outlet.onDrain(() => {
      const backlog = this.#backlog ?? [];
      this.close();
      for (const [subject, frame] of backlog) this.push(subject, frame);
    });
  }
}
