import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { systemCodeOf, usageError } from '../../common/errors.ts';
import { installedFile } from '../../common/installation.ts';
import { unblockStderr } from '../../transport/stderr.ts';
import type { Compiled, CompileFailure } from '../manifest.ts';

/** TypeScript runs on its own thread: requests go on during a reload, and its memory is freed afterwards. */
export class Compiler {
  #worker: Worker | undefined;

  /** One at a time. */
  async compile(files: string[]): Promise<Compiled | CompileFailure> {
    this.#worker ??= new Worker(installedFile('dist/compile-worker.cjs'), { execArgv: [] });
    const worker = this.#worker;
    worker.ref();
    worker.postMessage(files);
    try {
      const [outcome] = await once(worker, 'message');
      // An idle compiler must not hide that a start can never finish.
      worker.unref();
      return outcome;
    } catch (error) {
      this.#worker = undefined;
      if (systemCodeOf(error) !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
      const fix = 'Raise --max-old-space-size in NODE_OPTIONS, or serve fewer modules at once.';
      throw usageError('module.invalid', 'Compiling the modules ran out of memory.', fix);
    } finally {
      // The bundler is a child process.
      unblockStderr();
    }
  }

  close(): void {
    this.#worker?.postMessage(null);
  }
}
