// Holds a thread to its memory cap. V8's own limit does not count Buffers, and a large allocation that passes it ends
// the whole process. So the main thread interrupts each thread, even in the middle of a loop, to have it measure itself.
import type { Session } from 'node:inspector';
import { dig } from '../../../common/json.ts';
import { collectGarbage } from '../../../patches/collect-garbage.ts';

const CHECK_EVERY_MS = 20;

/** The name of a symbol on a thread's `globalThis`. Its function returns the id of the call, if that is over its cap. */
const MEASURE_KEY = 'mcprig:measure';

const MEASURE = JSON.stringify({
  id: 1,
  method: 'Runtime.evaluate',
  params: { expression: `globalThis[Symbol.for('${MEASURE_KEY}')]?.()` },
});

/** It counts the heap, Buffers and WebAssembly memory. */
function usesMoreThan(bytes: number): boolean {
  const { used_heap_size, external_memory } = process.getBuiltinModule('node:v8').getHeapStatistics();
  return used_heap_size + Math.max(external_memory, process.memoryUsage().arrayBuffers) > bytes;
}

/** For the thread, as it begins a call. */
export function measureAgainst(bytes: number, callId: number): void {
  Reflect.set(globalThis, Symbol.for(MEASURE_KEY), () => {
    if (!usesMoreThan(bytes)) return undefined;
    collectGarbage();
    return usesMoreThan(bytes) ? callId : undefined;
  });
}

/** For the main thread. */
export class MemoryWatch {
  readonly #lowestCap: number;
  readonly #onError: (error: unknown) => void;
  /** For each running call, what to do when it is over its cap. */
  readonly #calls = new Map<unknown, () => void>();
  /** The inspector's session with each thread, and whether that has yet to answer. */
  readonly #isMeasuring = new Map<string, boolean>();
  #inspector: Session | undefined;
  #timer: NodeJS.Timeout | undefined;
  #hasFailed = false;

  constructor(lowestCap: number, onError: (error: unknown) => void) {
    this.#lowestCap = lowestCap;
    this.#onError = onError;
  }

  /** Watches a call until the returned function is called. */
  watch(callId: number, onOver: () => void): () => void {
    this.#calls.set(callId, onOver);
    this.#timer ??= setInterval(() => this.#check(), CHECK_EVERY_MS);
    return () => this.#calls.delete(callId);
  }

  close(): void {
    this.#inspector?.disconnect();
  }

  #check(): void {
    if (this.#calls.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
      return;
    }
    // No thread can hold more than the whole process does.
    if (this.#hasFailed || process.memoryUsage.rss() < this.#lowestCap) return;
    try {
      this.#inspector ??= this.#connect();
    } catch (error) {
      this.#fail(error);
    }
    for (const [sessionId, isMeasuring] of this.#isMeasuring) {
      this.#isMeasuring.set(sessionId, true);
      if (!isMeasuring) this.#inspector?.post('NodeWorker.sendMessageToWorker', { sessionId, message: MEASURE });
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
    inspector.on('NodeWorker.receivedMessageFromWorker', ({ params }) => {
      threads.set(params.sessionId, false);
      const onOver = this.#calls.get(dig(JSON.parse(params.message), 'result', 'result', 'value'));
      // The inspector calls this in the middle of whatever the main thread is running.
      if (onOver) setImmediate(onOver);
    });
    inspector.post('NodeWorker.enable', { waitForDebuggerOnStart: false }, (error) => error && this.#fail(error));
    return inspector;
  }

  #fail(error: unknown): void {
    this.#hasFailed = true;
    this.#onError(error);
  }
}
