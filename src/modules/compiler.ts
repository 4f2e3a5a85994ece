import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { installedFile } from '../common/installation.ts';
import type { Compiled, CompileFailure } from './manifest.ts';

/** TypeScript runs on its own thread: requests go on during a reload, and its memory is freed afterwards. */
export class Compiler {
  readonly #worker = new Worker(installedFile('dist/compile-worker.cjs'), { execArgv: [] });

  /** One at a time. */
  async compile(files: string[]): Promise<Compiled | CompileFailure> {
    this.#worker.ref();
    this.#worker.postMessage(files);
    const [outcome] = await once(this.#worker, 'message');
    // An idle compiler must not hide that a start can never finish.
    this.#worker.unref();
    return outcome;
  }

  close(): void {
    this.#worker.postMessage(null);
  }
}
