import fs from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { postModern } from '../support/wire.js';
import { SUITE_ARGS } from './suite-command.js';

/** The folder and flags of the server under test. Servers that shared a store would wait for each other's writes. */
export const serverArguments = () => [repoPath('test/official/server'), ['--store', join(project(), 'store.db')]];

/**
 * The server-stateless scenario gives two calls 600 and 500 ms, and takes a later answer for none. One of them is the
 * server's first elicitation, which loads SQLite and Ajv and creates the store: on a busy machine that takes longer.
 */
export async function warmUp(url) {
  const call = (name) => postModern(url, 'tools/call', { name, arguments: {} }, { capabilities: { elicitation: {} } });
  expect((await call('test_streaming_elicitation')).body.result.resultType).toBe('input_required');
  expect((await call('test_logging_tool')).body.result.resultType).toBe('complete');
}

/** Runs the official suite. `scenarios` has the checks of each scenario that it ran, scored or not. */
export async function runSuite(args) {
  const results = project({}, 'results');
  const suite = start(process.execPath, [...SUITE_ARGS, ...args, '--output-dir', results]);
  const code = await suite.exited;
  const files = fs.readdirSync(results, { recursive: true }).filter((name) => name.endsWith('checks.json'));
  const scenarios = files.map((name) => ({ name, checks: JSON.parse(fs.readFileSync(join(results, name), 'utf8')) }));
  const problems = scenarios.flatMap(({ name, checks }) =>
    checks
      .filter(({ status }) => status === 'FAILURE' || status === 'WARNING')
      .map(({ id, status, errorMessage }) => `${name}: ${id} ${status} ${errorMessage}`),
  );
  return { code, output: suite.stdout + suite.stderr, scenarios, problems };
}
