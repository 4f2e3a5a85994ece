import { text } from 'node:stream/consumers';
import { listTools, wrongAnswer } from '../load/requests.js';
import { startNode } from '../processes.js';
import { floor } from '../sides.js';

/**
 * Wall time of a whole process that lists a stdio server. The server is the floor's, so the client's cost shows.
 * With `diagnosing`, a side that can diagnose the server does that instead.
 */
export const probeListing = ({ toolCount, diagnosing }) => ({
  unit: 'time',
  rounds: 7,
  appliesTo: (side) => side.probe,
  async open(side) {
    const command = ((diagnosing && side.diagnose) || side.probe)([
      process.execPath,
      ...floor.serve({ toolCount }).args,
    ]);
    const request = listTools({ toolCount });

    async function sample() {
      const start = performance.now();
      const probe = startNode(command);
      const [output, exitCode] = await Promise.all([text(probe.child.stdout), probe.ended]);
      const elapsed = performance.now() - start;
      if (exitCode !== 0) throw probe.exitError();
      const found = JSON.parse(output);
      if (!(command.accepts?.(found, toolCount) ?? request.accepts(command.listIn(found))))
        throw wrongAnswer(request, output);
      return elapsed;
    }

    await sample();
    return { sample };
  },
});
