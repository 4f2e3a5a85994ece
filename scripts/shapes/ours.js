// The shapes are TypeScript and not part of the built package's interface, so they are bundled here.
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const FILES = ['extensions', 'message-shapes', 'methods', 'revisions', 'shape', 'tasks'];

const { outputFiles } = await build({
  stdin: {
    contents: `${FILES.map((name) => `export * from './${name}.ts';`).join('')}
      export { rpcError, subscriptionFilter } from './shapes/base.ts';
      export { inputRequired } from './shapes/input-requests.ts';
      export { legacyTaskCreated, task } from './shapes/tasks.ts';`,
    resolveDir: fileURLToPath(new URL('../../src/protocol', import.meta.url)),
  },
  bundle: true,
  platform: 'node',
  define: { BUILD: '{}', 'import.meta.filename': JSON.stringify(import.meta.filename) },
  format: 'esm',
  write: false,
});

export const ours = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
export const { MODERN, REVISIONS } = ours;
