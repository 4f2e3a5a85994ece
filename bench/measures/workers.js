import { callEcho } from '../load/requests.js';
import { freePort, launch } from '../servers.js';

/** The calls a second of a CPU-bound tool on several workers, over those of a plain server. */
export const workersSpeedup = (workers) => ({
  unit: 'factor',
  rounds: 5,
  appliesTo: (side) => side.serveCpuBound !== undefined,
  async open(side, { roundMs }) {
    async function start(...flags) {
      const port = await freePort();
      const { client } = await launch(side.serveCpuBound(port, ...flags), { era: 'modern', port });
      const rate = async (ms) => {
        const began = performance.now();
        return (await client.load(callEcho(), ms)) / (performance.now() - began);
      };
      // The later workers also start during this.
      await rate(2000);
      return rate;
    }
    const one = await start();
    const several = await start('--workers', String(workers));
    return { sample: async () => (await several(4 * roundMs)) / (await one(4 * roundMs)) };
  },
});
