// Measures one row: all its sides are started and warmed up, then take turns.
import { stopAll } from './processes.js';

const STEP_DEADLINE_MS = 60_000;

// Both paces warm up in full: a cold peer would flatter mcprig.
export const paces = {
  full: { roundMs: 250, idleMs: 2000, maxRounds: Number.POSITIVE_INFINITY },
  quick: { roundMs: 100, idleMs: 500, maxRounds: 3 },
};

function median(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** Runs one step for a side. A side that throws or hangs is out of the row, and the others go on. */
async function attempt(entry, step) {
  if (entry.error) return;
  let timer;
  const deadline = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${STEP_DEADLINE_MS / 1000} s`)), STEP_DEADLINE_MS);
  });
  try {
    await Promise.race([step(), deadline]);
  } catch (error) {
    entry.error = error;
  } finally {
    clearTimeout(timer);
  }
}

/** Returns, for each side, `{ side, error }` or `{ side, median, samples, failedRequests? }`. */
export async function measureRow(row, sides, pace) {
  const entries = sides.filter(row.appliesTo).map((side) => ({ side, samples: [] }));
  for (const entry of entries) {
    await attempt(entry, async () => {
      entry.trial = await row.open(entry.side, pace);
    });
  }
  for (let round = 0; round < Math.min(row.rounds, pace.maxRounds); round++) {
    // Each round starts one side later, so that a slow spell of the machine does not keep falling on the same one.
    for (let turn = 0; turn < entries.length; turn++) {
      const entry = entries[(round + turn) % entries.length];
      await attempt(entry, async () => entry.samples.push(await entry.trial.sample()));
    }
  }
  await stopAll();
  return entries.map(({ side, error, samples, trial }) =>
    error ? { side, error } : { side, median: median(samples), samples, failedRequests: trial.failedRequests?.() },
  );
}
