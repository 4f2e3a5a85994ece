import fs from 'node:fs';
import { join } from 'node:path';
import { start } from '../support/cli.js';
import { project } from '../support/project.js';
import { SUITE_ARGS } from './suite-command.js';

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
