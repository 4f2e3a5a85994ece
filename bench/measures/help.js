import { text } from 'node:stream/consumers';
import { startNode } from '../processes.js';
import { floor, mcprig } from '../sides.js';

/** Wall time of a whole process that prints its help. The floor starts Node and does nothing. */
export const wholeHelp = () => ({
  unit: 'time',
  rounds: 31,
  appliesTo: (side) => side === floor || side === mcprig,
  async open({ help }) {
    async function sample() {
      const start = performance.now();
      const started = startNode(help);
      const [output, exitCode] = await Promise.all([text(started.child.stdout), started.ended]);
      const elapsed = performance.now() - start;
      if (exitCode !== 0 || !help.prints.test(output)) throw started.exitError();
      return elapsed;
    }

    await sample();
    return { sample };
  },
});
