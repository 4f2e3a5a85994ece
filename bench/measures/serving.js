// The measures that need only a side's server.
import { setTimeout as sleep } from 'node:timers/promises';
import { callEcho } from '../load/requests.js';
import { launch, startServer } from '../servers.js';
import { residentMegabytes, startCpuClock } from '../usage.js';

const serves =
  ({ transport, era }) =>
  (side) =>
    side.transports?.includes(transport) && side.eras.includes(era);

// V8 takes some 10,000 calls to finish compiling a server, which until then costs up to five times as much.
// Warming up by work done, not by the clock, gives each side the same chance on a busy machine.
const WARM_UP_CALLS = 30_000;
const WARM_UP_MAX_CPU_MS = 2500;

/** The server's CPU time for each answer to `request(setup)`, with `inFlight` requests at once. */
export const cpuPerCall = ({ request = callEcho, inFlight, warmUpCalls = WARM_UP_CALLS, ...setup }) => ({
  unit: 'time',
  rounds: 5,
  appliesTo: serves(setup),
  async open(side, { roundMs }) {
    const { pid, client } = await startServer(side, setup);
    const loadOneRound = () => client.load(request(setup), roundMs, inFlight);

    const warmUpCpuMs = startCpuClock(pid);
    let calls = 0;
    while (calls < warmUpCalls && warmUpCpuMs() < WARM_UP_MAX_CPU_MS) calls += await loadOneRound();

    return {
      async sample() {
        const cpuMs = startCpuClock(pid);
        const answered = await loadOneRound();
        return cpuMs() / answered;
      },
    };
  },
});

/** The same, for the sides that have a fetch handler. */
export function cpuPerFetchCall(setup) {
  const measure = cpuPerCall({ ...setup, transport: 'http' });
  return {
    ...measure,
    appliesTo: (side) => side.serveFetch !== undefined,
    open: (side, pace) => measure.open({ serve: side.serveFetch }, pace),
  };
}

/** Wall time from spawning a stdio server to the answer to its first call, with any handshake. */
export const startToFirstAnswer = ({ era }) => ({
  unit: 'time',
  rounds: 9,
  appliesTo: serves({ transport: 'stdio', era }),
  async open(side) {
    await (await startServer(side, { transport: 'stdio', era })).stop();
    const command = side.serve({ toolCount: 1 });
    return {
      async sample() {
        const start = performance.now();
        const { client, stop } = await launch(command, { era });
        await client.send(callEcho());
        const elapsed = performance.now() - start;
        await stop();
        return elapsed;
      },
    };
  },
});

/** The resident memory of a server that has answered one call and then been left alone. */
export const idleMemory = (setup) => ({
  unit: 'memory',
  rounds: 1,
  appliesTo: serves(setup),
  async open(side, { idleMs }) {
    const { pid } = await startServer(side, setup);
    // The sides wait at the same time, and each is read after the same wait.
    const idle = sleep(idleMs).then(() => residentMegabytes(pid));
    idle.catch(() => {}); // Reported by sample().
    return { sample: () => idle };
  },
});
