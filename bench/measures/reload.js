import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { callEcho, textOf } from '../load/requests.js';
import { freePort, launch } from '../servers.js';

// Calls without a pause would take the processor from the reload that they are timing.
const PAUSE_MS = 3;
// Catches requests that fail as the old code is put away, and keeps a watcher from joining two edits.
const AFTERMATH_MS = 250;
const GIVE_UP_MS = 10_000;
const WARM_UP_EDITS = 2;

/** Wall time from saving a change to a tool's body until a call gets the new answer, with calls running throughout. */
export const editToNewCode = () => ({
  unit: 'time',
  rounds: 7,
  appliesTo: (side) => side.watch,
  async open(side) {
    const port = await freePort();
    const command = side.watch({ port });
    let edition = 0;
    let failedRequests = 0;

    const save = () => writeFileSync(command.file, command.source(`params.text + ' ${edition}'`));
    save();
    const { client } = await launch(command, { era: 'modern', port });

    /** Makes one call, which an edition from `oldest` on must answer, and tells whether the newest did. */
    async function call(oldest) {
      const isFrom = (result, number) => textOf(result) === `edition ${number}`;
      const accepts = (result) => isFrom(result, oldest) || isFrom(result, edition);
      await sleep(PAUSE_MS);
      try {
        return isFrom(await client.send({ ...callEcho({ text: 'edition' }), accepts }), edition);
      } catch {
        failedRequests++;
        return false;
      }
    }

    async function sample() {
      edition++;
      const start = performance.now();
      const elapsed = () => performance.now() - start;
      save();
      while (!(await call(edition - 1))) {
        if (elapsed() > GIVE_UP_MS) throw new Error(`no new code in ${GIVE_UP_MS / 1000} s`);
      }
      const reloadMs = elapsed();
      while (elapsed() < reloadMs + AFTERMATH_MS) await call(edition);
      return reloadMs;
    }

    await client.send({ ...callEcho({ text: 'edition' }), accepts: (result) => textOf(result) === 'edition 0' });
    // A server may listen before its watcher is running.
    await sleep(AFTERMATH_MS);
    for (let edit = 0; edit < WARM_UP_EDITS; edit++) await sample();
    return { sample, failedRequests: () => failedRequests };
  },
});
