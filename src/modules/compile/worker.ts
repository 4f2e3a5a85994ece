// The compiler's worker thread. It receives a list of module files, or `null` to stop.
import { parentPort } from 'node:worker_threads';
import { stop } from 'esbuild';
import { messageOf, ToolkitError } from '../../common/errors.ts';
import type { Compiled, CompileFailure } from '../manifest.ts';
import { bundle } from './bundle.ts';
import { describeClasses } from './classes.ts';
import { Sources } from './sources.ts';
import { saveTypeScriptCodeCache } from './typescript.ts';

async function compile(files: string[]): Promise<Compiled | CompileFailure> {
  const sources = new Sources();
  try {
    const bundled = await bundle(files, sources);
    const usesWorkers = bundled.code.includes('worker_threads');
    const classes = describeClasses(files, sources);
    saveTypeScriptCodeCache();
    return { ...bundled, usesWorkers, classes, inputs: sources.inputs };
  } catch (error) {
    const { code, message, fix } =
      error instanceof ToolkitError
        ? error
        : {
            code: 'module.invalid',
            message: `The modules could not be compiled: ${messageOf(error)}`,
            fix: 'Serve one file at a time to find the module that causes it.',
          };
    return { error: { code, message, fix }, inputs: sources.inputs };
  }
}

parentPort?.on('message', async (files: string[] | null) => {
  if (files) parentPort?.postMessage(await compile(files));
  else await stop().then(() => parentPort?.close());
});
