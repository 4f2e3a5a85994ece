import { dirname } from 'node:path';
import { formatDuration } from '../common/duration.ts';
import { usageError } from '../common/errors.ts';
import { tryReadFile } from '../common/files.ts';
import type { Server } from '../server/server.ts';
import { type Build, cachedBuild, digest, inputsUnchanged, storeBuild, validatorCache } from './cache.ts';
import type { Compiler } from './compiler.ts';
import { discover, type Project } from './discover.ts';
import { Environment, envFilesOf } from './environment.ts';
import type { Inputs } from './manifest.ts';
import { type Generation, startModules } from './start.ts';
import { FolderWatcher } from './watch.ts';

export interface HostOptions {
  path: string;
  name?: string | undefined;
  prefix?: boolean | undefined;
  watch?: boolean | undefined;
}

/** Code, settings, or a name with no extension, which may be a folder. */
const mayMatter = (name: string): boolean => /\.([cm]?[jt]sx?|json|env)$|^[^.]+$/.test(name);

/** Loads a project's modules into a server, and under `watch` keeps them current. */
export class ModuleHost {
  readonly #server: Server;
  readonly #options: HostOptions;
  readonly #validators = validatorCache();
  readonly #environment: Environment;
  readonly #watcher: FolderWatcher | undefined;
  #compiler: Compiler | undefined;
  #generation: Generation | undefined;
  /** What the last attempt to load was made from, whether or not it worked. */
  #attempt: { project: Project; inputs: Inputs; failed: boolean } | undefined;
  #reloading = Promise.resolve();
  #retiring = Promise.resolve();
  #closed = false;

  constructor(server: Server, options: HostOptions) {
    this.#server = server;
    this.#options = options;
    this.#environment = new Environment(server.log.secrets, this.#validators);
    this.#watcher = options.watch
      ? new FolderWatcher(
          () => this.#queueReload(),
          (error) => server.log.error('A folder cannot be watched', error),
        )
      : undefined;
  }

  async start(): Promise<void> {
    await this.#load(discover(this.#options.path));
    // This starts the watching, and catches an edit made during the first load.
    if (this.#watcher) this.#queueReload();
  }

  /** Call this once the server's calls have ended. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#watcher?.close();
    await this.#retiring;
    await this.#generation?.shutdown();
    this.#compiler?.close();
  }

  #queueReload(): void {
    this.#reloading = this.#reloading.then(() => this.#reload());
  }

  async #reload(): Promise<void> {
    if (this.#closed) return;
    const began = performance.now();
    const { log } = this.#server;
    try {
      const project = discover(this.#options.path);
      this.#watch(project);
      const last = this.#attempt;
      if (last && !last.failed && last.project.files.join() === project.files.join() && inputsUnchanged(last.inputs))
        return;
      await this.#load(project).finally(() => this.#watchNewImports());
      log.note(`Reloaded in ${formatDuration(performance.now() - began)}.`);
    } catch (error) {
      log.error('Still serving the old code', error);
    }
  }

  /** A load can find imports in folders that nobody watched while it ran. */
  #watchNewImports(): void {
    if (!this.#attempt || this.#closed) return;
    this.#watch(this.#attempt.project);
    if (!inputsUnchanged(this.#attempt.inputs)) this.#queueReload();
  }

  #watch(project: Project): void {
    const importFolders = Object.keys(this.#attempt?.inputs ?? {})
      .filter((path) => this.#attempt?.inputs[path] && !path.includes('node_modules'))
      .map(dirname);
    this.#watcher?.follow(new Set([...project.folders, ...importFolders]), mayMatter);
  }

  async #load(project: Project): Promise<void> {
    const envFiles = Object.fromEntries(envFilesOf(project).map((path) => [path, digest(tryReadFile(path))]));
    // Under watch the compiler starts at once, so that the first edit is as quick as the rest.
    const build = (this.#watcher ? undefined : cachedBuild(project)) ?? (await this.#compile(project, envFiles));
    this.#attempt = { project, inputs: { ...build.inputs, ...envFiles }, failed: false };

    this.#environment.load(project);
    const { name = project.name, prefix = false } = this.#options;
    const options = {
      server: this.#server,
      name,
      prefix,
      environment: this.#environment,
      validators: this.#validators,
    };
    const old = this.#generation;
    this.#generation = await startModules(build, options);
    const lastOldCall = this.#server.use(this.#generation.catalog);
    this.#retiring = Promise.all([this.#retiring, lastOldCall.then(() => old?.shutdown())]).then(() => {});
  }

  async #compile(project: Project, envFiles: Inputs): Promise<Build> {
    const compiler = this.#compiler ?? new (await import('./compiler.ts')).Compiler();
    this.#compiler = this.#watcher && compiler;
    const outcome = await compiler.compile(project.files);
    if (!this.#watcher) compiler.close();
    if ('code' in outcome) return storeBuild(project, outcome);
    // What is missing, such as a file to import, is in no list of inputs, so any change is worth another try.
    this.#attempt = { project, inputs: { ...outcome.inputs, ...envFiles }, failed: true };
    throw usageError(outcome.error.code, outcome.error.message, outcome.error.fix);
  }
}
