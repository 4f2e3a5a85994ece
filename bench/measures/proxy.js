// A bridge's own cost. The server behind it is the floor's, which speaks only the row's era and is not counted.
import { callEcho } from '../load/requests.js';
import { freePort, launch } from '../servers.js';
import { floor } from '../sides.js';
import { peakMegabytes, startCpuClock } from '../usage.js';

// A bridge is both a client and a server, so it has more code to compile than a server has.
const WARM_UP_CALLS = 30_000;
const WARM_UP_MAX_MS = 20_000;
/** As many as on HTTP. A burst of 100 would measure how fast a bridge opens connections. */
const IN_FLIGHT = 16;

async function startBridge(side, { direction, host, server: era }) {
  const port = await freePort();
  const floorOn = (port = 0) => [...floor.serve({ toolCount: 1 }).args, String(port), era];
  if (direction === 'toHttp') return launch(side.toHttp({ server: floorOn(), era, port }), { era: host, port });
  await launch({ args: floorOn(port) }, { era, port });
  return launch(side.toStdio({ url: `http://127.0.0.1:${port}/mcp`, era }), { era: host });
}

async function warmBridge(side, setup, { roundMs }) {
  const { pid, client } = await startBridge(side, setup);
  const loadOneRound = () => client.load(callEcho(), roundMs, IN_FLIGHT);
  const end = performance.now() + WARM_UP_MAX_MS;
  for (let calls = 0; calls < WARM_UP_CALLS && performance.now() < end; ) calls += await loadOneRound();
  return { pid, loadOneRound };
}

/** supergateway needs the same era on both sides. */
const bridges =
  ({ direction, host, server }) =>
  (side) =>
    side[direction] !== undefined && (host === server || side.id !== 'supergateway');

export const cpuPerBridgedCall = (setup) => ({
  unit: 'time',
  rounds: 9,
  appliesTo: bridges(setup),
  async open(side, pace) {
    const { pid, loadOneRound } = await warmBridge(side, setup, pace);
    return {
      async sample() {
        const cpuMs = startCpuClock(pid, { alone: true });
        const answered = await loadOneRound();
        return cpuMs() / answered;
      },
    };
  },
});

export const peakBridgeMemory = (setup) => ({
  unit: 'memory',
  rounds: 1,
  appliesTo: bridges(setup),
  async open(side, pace) {
    const { pid } = await warmBridge(side, setup, pace);
    return { sample: () => peakMegabytes(pid) };
  },
});
