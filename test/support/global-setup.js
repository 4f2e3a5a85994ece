import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildIfStale } from '../../scripts/build/build-id.js';

/** One scratch folder for the whole run, so that no test reads or writes the real home. */
export default function setup(project) {
  // Tests that start the CLI, or import the package by its name, run dist/.
  buildIfStale();
  project.onTestsRerun(() => buildIfStale());
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'mcprig-test-')));
  Object.assign(process.env, {
    TEST_SCRATCH: scratch,
    HOME: scratch,
    USERPROFILE: scratch,
    MCPRIG_HOME: join(scratch, 'home'),
  });
  // Extra certificates slow every start of Node, and the rest would change what the tests see.
  for (const name of Object.keys(process.env)) {
    if (
      /^(NODE_EXTRA_CA_CERTS|FORCE_COLOR|(https?|all|no)_proxy|OTEL_.*|MCPRIG_(SAMPLING|LOG)_.*|TRACEPARENT|TRACESTATE|BAGGAGE)$/i.test(
        name,
      )
    )
      delete process.env[name];
  }
  return () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
}
