// Runs first in each worker thread of a server on stdio: see `divertStdoutInWorkers`.
import { isMainThread } from 'node:worker_threads';
import { divertStdout, divertStdoutInWorkers } from './divert-stdout.ts';

// A process that the worker forks inherits its flags, but has a stdout of its own.
if (!isMainThread) {
  divertStdout();
  divertStdoutInWorkers();
}
