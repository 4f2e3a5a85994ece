import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildIfStale } from '../../scripts/build/build-id.js';
import { repoPath } from './project.js';
import { startSharedCompiler } from './startup/compiler-service.js';

/** Extra certificates slow every start of Node, and the rest would change what the tests see. */
const UNWANTED =
  /^(NODE_EXTRA_CA_CERTS|FORCE_COLOR|(https?|all|no)_proxy|OTEL_.*|MCPRIG_(SAMPLING|LOG)_.*|TRACEPARENT|TRACESTATE|BAGGAGE)$/i;

/** Tests that start the CLI, or import the package by its name, run dist/. */
async function prepareProcesses(project, scratch) {
  buildIfStale();
  project.onTestsRerun(() => {
    try {
      buildIfStale();
    } catch (error) {
      // Throwing would end watch mode. The old build is gone, so the tests that need it fail.
      console.error(error.message);
    }
  });
  const compiler = await startSharedCompiler(scratch);
  Object.assign(process.env, {
    TEST_COMPILER: compiler.path,
    NODE_OPTIONS: `--require ${JSON.stringify(repoPath('test/support/startup/preload.cjs'))}`,
    // Node 20 ignores it.
    NODE_COMPILE_CACHE: join(scratch, 'node-compile-cache'),
  });
  return compiler;
}

/** One scratch folder for the whole run, so that no test reads or writes the real home. */
export default async function setup(project) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'mcprig-test-')));
  Object.assign(process.env, {
    TEST_SCRATCH: scratch,
    HOME: scratch,
    USERPROFILE: scratch,
    MCPRIG_HOME: join(scratch, 'home'),
  });
  for (const name of Object.keys(process.env)) if (UNWANTED.test(name)) delete process.env[name];

  const isUnitOnly = project.vitest.projects.every(({ name }) => name === 'unit');
  const compiler = isUnitOnly ? undefined : await prepareProcesses(project, scratch);
  return async () => {
    await compiler?.close();
    rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  };
}
