// The program of a packed server: `serve`, for one compiled project. `pack` bundles it from dist/lib/.
import { serve } from '../../src/features/serve/serve.ts';
import type { PackedProject } from '../../src/modules/packed.ts';
import { main } from '../main.ts';

export const run = (packed: PackedProject, flags: string[]): Promise<never> =>
  main(
    async (args, invocation) => {
      if (flags.length > 0) return (await import('./packed-flags.ts')).packedParser(packed)(args, invocation);
      // Hosts give no flag, and loading the parser would take a tenth of their wait.
      await serve({ path: packed.root, packed }, invocation.stopRequested);
      return undefined;
    },
    ['serve', ...flags],
  );
