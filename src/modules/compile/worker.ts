// The compiler's worker thread. It receives a request, or `null` to stop.
import { parentPort } from 'node:worker_threads';
import { stop } from 'esbuild';
import { messageOf, ToolkitError } from '../../common/errors.ts';
import type { CompileOutcome, CompileRequest } from '../dependencies/package-set.ts';
import { Packages } from '../dependencies/packages.ts';
import { bundle } from './bundle.ts';
import { describeClasses } from './classes.ts';
import { schemaSourcesOf } from './exposed-schemas.ts';
import { Sources } from './sources.ts';
import { saveTypeScriptCodeCache } from './typescript.ts';

async function compile(request: CompileRequest): Promise<CompileOutcome> {
  const { files } = request;
  const sources = new Sources();
  // Nothing is installed for code that cannot be bundled.
  let ofValidCode: Packages | undefined;
  try {
    const packages = new Packages(request, sources);
    const plain = await bundle(request, sources, packages);
    ofValidCode = packages;
    packages.requireInstalled();
    const classes = describeClasses(files, sources, packages);
    const schemas = schemaSourcesOf(classes);
    const bundled = schemas.length > 0 ? await bundle(request, sources, packages, schemas) : plain;
    const usesWorkers = bundled.code.includes('worker_threads');
    saveTypeScriptCodeCache();
    return { ...bundled, usesWorkers, classes, inputs: sources.inputs, missing: packages.missing };
  } catch (error) {
    const { code, message, fix } =
      error instanceof ToolkitError
        ? error
        : {
            code: 'module.invalid',
            message: `The modules could not be compiled: ${messageOf(error)}`,
            fix: 'Serve one file at a time to find the module that causes it.',
          };
    return { error: { code, message, fix }, inputs: sources.inputs, missing: ofValidCode?.missing ?? [] };
  }
}

async function onMessage(request: CompileRequest | null): Promise<void> {
  if (request) parentPort?.postMessage(await compile(request));
  // With no listener the thread ends. Deno's port has no `close`.
  else await stop().then(() => parentPort?.off('message', onMessage));
}

parentPort?.on('message', onMessage);
