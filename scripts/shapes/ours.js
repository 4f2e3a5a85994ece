// The shapes are TypeScript and not part of the built package's interface, so they are bundled here: Node 20 cannot import them.
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const FILES = ['extensions', 'message-shapes', 'methods', 'revisions', 'shape', 'tasks'];

// Two folders below the package root, like the source file that finds the root from its own path.
const outfile = fileURLToPath(new URL('../../dist/scripts/shapes.js', import.meta.url));

await build({
  stdin: {
    contents: `${FILES.map((name) => `export * from './${name}.ts';`).join('')}
      export { rpcError, subscriptionFilter } from './shapes/base.ts';
      export { inputRequired } from './shapes/input-requests.ts';
      export { legacyTaskCreated, task } from './shapes/tasks.ts';`,
    resolveDir: fileURLToPath(new URL('../../src/protocol', import.meta.url)),
  },
  bundle: true,
  platform: 'node',
  format: 'esm',
  outfile,
});

export const ours = await import(pathToFileURL(outfile).href);
export const { MODERN, REVISIONS } = ours;
