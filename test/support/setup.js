import fc from 'fast-check';
import { afterAll, vi } from 'vitest';
import { runCleanups } from './cleanup.js';
import { runs } from './runs.js';

fc.configureGlobal({ seed: 20260728, ...runs(200) });

// A worker goes on to run other files.
const variables = { ...process.env };
afterAll(async () => {
  vi.useRealTimers().restoreAllMocks().unstubAllEnvs().unstubAllGlobals();
  await runCleanups();
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, variables);
});
