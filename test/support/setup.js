import fc from 'fast-check';
import { afterAll } from 'vitest';
import { runCleanups } from './cleanup.js';

fc.configureGlobal({ seed: 20260728, numRuns: 200 });
afterAll(runCleanups);
