// Compiles a project, and first installs the packages that it lacks.
import { accessSync, constants, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { ToolkitError } from '../../common/errors.ts';
import { cacheFolder } from '../../common/home.ts';
import type { ServerLog } from '../../server/log.ts';
import { inTemporaryFolder } from '../cache.ts';
import type { Compiler } from '../compile/compiler.ts';
import { type CompileOutcome, type CompileRequest, idOf, type PackageSet } from './package-set.ts';

function canWriteIn(folder: string): boolean {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function asError(thrown: unknown): ToolkitError {
  if (thrown instanceof ToolkitError) return thrown;
  throw thrown;
}

export class Installer {
  readonly #log: ServerLog;
  readonly #closing = new AbortController();
  /** The folder in the cache, and then a temporary one if that is read-only. */
  readonly #roots = [join(cacheFolder(), 'packages')];

  constructor(log: ServerLog) {
    this.#log = log;
  }

  async compile(
    compiler: Compiler,
    project: Omit<CompileRequest, 'packageRoots'>,
    mayInstall: boolean,
  ): Promise<CompileOutcome> {
    const tried = new Set<string>();
    for (;;) {
      const outcome = await compiler.compile({ ...project, packageRoots: this.#roots });
      const sets = outcome.missing.filter((set) => !tried.has(idOf(set)));
      if (!mayInstall || sets.length === 0) return outcome;
      for (const set of sets) {
        tried.add(idOf(set));
        const error = await this.#install(set).catch(asError);
        if (!error) continue;
        if (set.dependencies.some(({ optional }) => !optional)) return { error, inputs: outcome.inputs, missing: sets };
        this.#log.warn(error.message);
      }
    }
  }

  /** Stops an install that is running. */
  close(): void {
    this.#closing.abort();
  }

  async #install(set: PackageSet): Promise<void> {
    const [inCache = '', temporary] = this.#roots;
    if (!temporary && !canWriteIn(inCache)) {
      this.#roots.push(inTemporaryFolder('packages', (path) => mkdirSync(path, { recursive: true })));
      this.#log.warn(`${inCache} cannot be written, so every start installs again. Set MCPRIG_HOME to keep packages.`);
    }
    const { installSet } = await import('./install.ts');
    const root = this.#roots.at(-1) ?? inCache;
    await installSet(set, { root, isTemporary: root !== inCache, log: this.#log, signal: this.#closing.signal });
  }
}
