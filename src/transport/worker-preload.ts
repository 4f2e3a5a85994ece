// Runs first in each worker thread of a server on stdio.
import { isMainThread } from 'node:worker_threads';
import { divertStdout, extendDiversionToWorkers } from './divert-stdout.ts';

// A process that the worker forks inherits its flags, but has a stdout of its own.
if (!isMainThread) {
  divertStdout();
  extendDiversionToWorkers();
}
