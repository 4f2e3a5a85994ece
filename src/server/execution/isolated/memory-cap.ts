// Holds a thread to its memory cap. V8's own limit does not count Buffers, and a large allocation that passes it ends
// the whole process. So the main thread interrupts each thread, even in the middle of a loop, to have it measure itself.
import type { Session } from 'node:inspector';
import { formatBytes } from '../../../common/limits.ts';
import { collectGarbage } from '../../../patches/collect-garbage.ts';
import { ToolError } from '../../../protocol/tool-error.ts';
import { MEASURE_EVENT } from './protocol.ts';

const CHECK_EVERY_MS = 20;

const MEASURE = JSON.stringify({
  id: 1,
  method: 'Runtime.evaluate',
  params: { expression: `process.emit('${MEASURE_EVENT}')` },
});

export const overMemory = (bytes: number): ToolError =>
  new ToolError('EXECUTION_FAILED', `The call was stopped at its memory limit of ${formatBytes(bytes)}.`, {
    cause: 'To raise the limit, write it after the tag, as in @isolated 2GB.',
  });

/** For the thread. It counts the heap, Buffers and WebAssembly memory. */
export function usesMoreThan(bytes: number): boolean {
  const isOver = (): boolean => {
    const { used_heap_size, external_memory } = process.getBuiltinModule('node:v8').getHeapStatistics();
    return used_heap_size + Math.max(external_memory, process.memoryUsage().arrayBuffers) > bytes;
  };
  if (!isOver()) return false;
  collectGarbage();
  return isOver();
}

/** For the main thread. */
export class MemoryWatch {
  readonly #lowestCap: number;
  readonly #onError: (error: unknown) => void;
  /** The inspector's session with each thread, and whether that has yet to answer. */
  readonly #isMeasuring = new Map<string, boolean>();
  #inspector: Session | undefined;
  #timer: NodeJS.Timeout | undefined;
  #calls = 0;
  #hasFailed = false;

  constructor(lowestCap: number, onError: (error: unknown) => void) {
    this.#lowestCap = lowestCap;
    this.#onError = onError;
  }

  /** Watches until the returned function is called. */
  start(): () => void {
    if (this.#calls++ === 0) this.#timer = setInterval(() => this.#check(), CHECK_EVERY_MS);
    return () => {
      if (--this.#calls > 0) return;
      clearInterval(this.#timer);
      this.#inspector?.disconnect();
      this.#inspector = undefined;
      this.#isMeasuring.clear();
    };
  }

  #check(): void {
    // No thread can hold more than the whole process does.
    if (this.#hasFailed || process.memoryUsage.rss() < this.#lowestCap) return;
    try {
      this.#inspector ??= this.#connect();
    } catch (error) {
      this.#fail(error);
    }
    for (const [sessionId, isMeasuring] of this.#isMeasuring) {
      if (!isMeasuring) this.#inspector?.post('NodeWorker.sendMessageToWorker', { sessionId, message: MEASURE });
      this.#isMeasuring.set(sessionId, true);
    }
  }

  /** It opens no port. */
  #connect(): Session {
    const inspector = new (process.getBuiltinModule('node:inspector').Session)();
    const threads = this.#isMeasuring;
    inspector.connect();
    inspector.on('NodeWorker.attachedToWorker', ({ params }) => {
      if (params.workerInfo.url.endsWith('piscina-worker.cjs')) threads.set(params.sessionId, false);
    });
    inspector.on('NodeWorker.detachedFromWorker', ({ params }) => threads.delete(params.sessionId));
    inspector.on('NodeWorker.receivedMessageFromWorker', ({ params }) => threads.set(params.sessionId, false));
    inspector.post('NodeWorker.enable', { waitForDebuggerOnStart: false }, (error) => error && this.#fail(error));
    return inspector;
  }

  #fail(error: unknown): void {
    this.#hasFailed = true;
    this.#onError(error);
  }
}
