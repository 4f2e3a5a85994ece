// Bounds the memory that requests hold, by the size of the heap. A full heap aborts the process.
import { formatBytes, limits } from '../common/limits.ts';
import { Fault } from '../protocol/faults.ts';
import type { BodyMeter } from '../transport/http-body.ts';
import { type Caller, sharesServer } from './caller.ts';
import { Quota } from './quota.ts';

/** A request is held as its bytes and as its parsed strings, which take two bytes a character once one is not Latin-1. */
const COST_PER_BYTE = 3;
/** What V8 takes for an empty object or array, and for one more member. */
const COST_OF_SYNTAX = new Map([
  ['{'.charCodeAt(0), 64],
  ['['.charCodeAt(0), 32],
  [','.charCodeAt(0), 16],
]);
const SAMPLES = 1_024;
/** workerd reports no limit. This is Cloudflare's. */
const WORKERD_HEAP = 128 * 2 ** 20;

/** Estimates the memory of a frame and its parsed value. `[{},{},…]` takes ten times what a text of its length does. */
function costOf(frame: string | Uint8Array): number {
  const stride = frame.length / SAMPLES;
  let sampled = 0;
  for (let sample = 0; sample < SAMPLES; sample++) {
    // At random within each stride, since the frame's own pattern may repeat with it.
    const index = Math.floor((sample + Math.random()) * stride);
    sampled += COST_OF_SYNTAX.get(typeof frame === 'string' ? frame.charCodeAt(index) : (frame[index] ?? 0)) ?? 0;
  }
  return Math.ceil(frame.length * COST_PER_BYTE + sampled * stride);
}

const inWholeMiB = (bytes: number): string => formatBytes(Math.round(bytes / 2 ** 20) * 2 ** 20);

export class RequestMemory {
  #heapBytes: number | undefined;
  #quota: Quota | undefined;

  /** Refuses a frame that would fill the heap even alone. Call it before parsing. */
  tooLarge(frame: string | Uint8Array): Fault | undefined {
    if (frame.length <= limits.uncountedRequestBytes || costOf(frame) <= this.#heap * 0.75) return undefined;
    return new Fault(
      'tooLarge',
      `The request would take more memory than the server's heap of ${inWholeMiB(this.#heap)} has room for. Send less, or raise Node's --max-old-space-size.`,
    );
  }

  /** Holds room for a call's request until the returned function is called. It throws if there is none. */
  hold(caller: Caller, frame: string | Uint8Array): (() => void) | undefined {
    return frame.length > limits.uncountedRequestBytes ? this.#bytes.take(caller, costOf(frame)) : undefined;
  }

  /** Counts a body as it arrives, so that a slow sender holds only what it has sent. */
  meter(caller: Caller): BodyMeter {
    let counted = 0;
    return {
      grow: (bytes) => {
        this.#bytes.add(caller, -counted);
        const refusal = this.#bytes.refusal(caller, bytes * COST_PER_BYTE);
        counted = refusal ? 0 : bytes * COST_PER_BYTE;
        this.#bytes.add(caller, counted);
        return refusal;
      },
      release: () => {
        if (counted > 0) this.#bytes.add(caller, -counted);
        counted = 0;
      },
    };
  }

  // Both are made at first use, because loading node:v8 would slow each start.
  get #heap(): number {
    this.#heapBytes ??= process.getBuiltinModule('node:v8').getHeapStatistics().heap_size_limit || WORKERD_HEAP;
    return this.#heapBytes;
  }

  get #bytes(): Quota {
    this.#quota ??= new Quota('of memory for requests', this.#heap / 3, this.#heap / 6, {
      isCapped: sharesServer,
      format: inWholeMiB,
    });
    return this.#quota;
  }
}
