import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { startNode } from '../processes.js';
import { scratchFolder } from '../scratch.js';
import { freePort, launch } from '../servers.js';
import { floor } from '../sides.js';

const REPORT_CPU = fileURLToPath(new URL('../peers/report-cpu.cjs', import.meta.url));
const SHORT_SECONDS = 1;
const LONG_SECONDS = 4;

async function floorTarget(transport) {
  if (transport === 'stdio') return { server: [process.execPath, ...floor.serve({ toolCount: 1 }).args] };
  const port = await freePort();
  await launch(floor.serve({ toolCount: 1, port }), { era: 'legacy', port });
  return { url: `http://127.0.0.1:${port}/mcp` };
}

/**
 * A load generator's own CPU time for each call to the floor's server, ten at once.
 * It is the difference between a long run and a short one, so that no side is charged for starting or warming up.
 */
export const cpuPerLoadCall = ({ transport }) => ({
  unit: 'time',
  rounds: 3,
  appliesTo: (side) => side.load,
  async open(side) {
    const target = await floorTarget(transport);
    const CPU_REPORT = join(scratchFolder('load'), side.id);

    async function run(seconds) {
      const { args, env, countsIn } = side.load({ ...target, seconds, inFlight: 10 });
      const client = startNode({ args: ['--require', REPORT_CPU, ...args], env: { ...env, CPU_REPORT } });
      const [output, exitCode] = await Promise.all([text(client.child.stdout), client.ended]);
      if (exitCode !== 0) throw client.exitError();
      const { calls, succeeded } = countsIn(JSON.parse(output));
      if (!(calls > 0) || succeeded !== calls) throw new Error(`not every call succeeded\n${output.slice(0, 500)}`);
      return { calls, cpuMs: Number(readFileSync(CPU_REPORT, 'utf8')) };
    }

    return {
      async sample() {
        const short = await run(SHORT_SECONDS);
        const long = await run(LONG_SECONDS);
        if (long.calls <= short.calls) throw new Error('the machine is too busy: the longer run made no more calls');
        return (long.cpuMs - short.cpuMs) / (long.calls - short.calls);
      },
    };
  },
});
