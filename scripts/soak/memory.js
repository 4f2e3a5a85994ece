/** A legacy call's events are kept for five minutes and V8 is still compiling, so until then the heap has a reason to grow. */
const SETTLED_MS = 5 * 60_000;
const SHORTEST_VERDICT_MS = 8 * 60_000;
/** How many megabytes the later half of the settled samples may be above the earlier half. Each reload keeps about 40 KB. */
const ALLOWANCE = { heapUsed: 2, rss: 25 };

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** The memory of one process over a run, each sample taken after a collection. */
export class Weights {
  #began = performance.now();
  #samples = [];

  add({ heapUsed, rss }) {
    this.#samples.push({ at: performance.now() - this.#began, heapUsed: heapUsed / 2 ** 20, rss: rss / 2 ** 20 });
  }

  /** `grows` is never true of a run too short to tell. */
  judge(measure) {
    const samples = this.#samples;
    const shown = samples.filter((_, index) => (samples.length - 1 - index) % Math.ceil(samples.length / 10) === 0);
    const figure = `${shown.map((sample) => sample[measure].toFixed(1)).join(' ')} MB`;
    if (!(samples.at(-1)?.at > SHORTEST_VERDICT_MS)) return { figure: `${figure} (too short to judge)`, grows: false };
    const settled = samples.filter(({ at }) => at > SETTLED_MS).map((sample) => sample[measure]);
    const half = settled.length >> 1;
    return { figure, grows: median(settled.slice(half)) - median(settled.slice(0, half)) > ALLOWANCE[measure] };
  }
}
