import { text } from 'node:stream/consumers';
import { startNode } from '../processes.js';
import { freePort, launch } from '../servers.js';
import { mcprig } from '../sides.js';

/** Starts the server that is checked, the same for every side, and gives what times one whole check of it. */
async function timerFor(side, toolCount) {
  const port = await freePort();
  await launch(mcprig.serve({ toolCount, port }), { era: 'modern', port });
  async function sample() {
    const start = performance.now();
    for (const command of side.conformance(`http://127.0.0.1:${port}/mcp`)) {
      const checker = startNode(command);
      const [output] = await Promise.all([text(checker.child.stdout), checker.ended]);
      if (!command.isDone(output)) throw checker.exitError();
    }
    return performance.now() - start;
  }
  await sample();
  return sample;
}

export const conformanceRun = ({ toolCount }) => ({
  unit: 'time',
  rounds: 5,
  appliesTo: (side) => side.conformance,
  open: async (side) => ({ sample: await timerFor(side, toolCount) }),
});

/** How many times longer the larger server takes. */
export const conformanceGrowth = ({ small, large }) => ({
  unit: 'factor',
  rounds: 3,
  appliesTo: (side) => side === mcprig,
  async open(side) {
    const [timeSmall, timeLarge] = [await timerFor(side, small), await timerFor(side, large)];
    return { sample: async () => (await timeLarge()) / (await timeSmall()) };
  },
});
