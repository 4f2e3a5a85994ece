import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { checksum } from '../common/cache-entry.ts';
import { formatDuration } from '../common/duration.ts';
import { messageOf, usageError } from '../common/errors.ts';
import { settlesWithin } from '../common/eventually.ts';
import { tryReadFile } from '../common/files.ts';
import type { ValidatorCache } from '../schema/validator.ts';
import { publicPackageOf } from '../server/catalog/identity.ts';
import type { Server } from '../server/server.ts';
import { type Build, cachedBuild, inputsUnchanged, storeBuild, validatorCache } from './cache.ts';
import type { Compiler } from './compile/compiler.ts';
import type { Installer } from './dependencies/installer.ts';
import { discover, type Project } from './discover.ts';
import { configurationOf } from './load/configuration.ts';
import { startModules } from './load/start.ts';
import { type Inputs, LINK } from './manifest.ts';
import { packageJsonFor } from './package-json.ts';
import { buildOf, type PackedProject, validatorsOf } from './packed.ts';
import { ReloadCoordinator } from './reload/coordinator.ts';
import { FolderWatcher, linksOn } from './reload/watch.ts';
import { envFilesOf } from './settings/env-files.ts';
import { constructorArguments } from './settings/environment.ts';
import type { EnvSnapshot, ProjectVariables } from './settings/variables.ts';
import { SkillsFolder } from './skills/folder.ts';

export interface HostOptions {
  path: string;
  name?: string | undefined;
  prefix?: boolean | undefined;
  /** A folder of skills, in place of the one that the project states. */
  skills?: string | undefined;
  watch?: boolean | undefined;
  /** Refuses to start if a package would have to be installed. */
  noInstall?: boolean | undefined;
  /** It runs inside another program. */
  isEmbedded?: boolean;
  /** Served in place of the modules at `path`. */
  packed?: PackedProject | undefined;
  /** In place of the cache on disk. */
  validators?: ValidatorCache;
}

/**
 * How long a reload waits for the previous one. Code that never finishes starting must not block the edit that fixes
 * it.
 */
const RELOAD_WAIT_MS = 1_000;

/** Source, settings or a folder. A deleted folder can be recognised only by having no extension. */
const mayAffectBuild = (path: string): boolean =>
  /\.([cm]?[jt]sx?|json|env)$|^[^.]+$/.test(basename(path)) || existsSync(`${path}/`);

const searchedIn = ({ folders, links }: Project): string => [...folders, ...links].join();

export const mayInstall = ({ noInstall }: Pick<HostOptions, 'noInstall'>, { settings }: ProjectVariables): boolean =>
  !noInstall && /^(0|false)?$/i.test(settings.MCPRIG_NO_INSTALL ?? '');

/** Loads a project's modules into a server, and under `watch` keeps them current. */
export class ModuleHost {
  readonly #server: Server;
  readonly #options: HostOptions;
  readonly #validators: ValidatorCache;
  readonly #variables: ProjectVariables;
  readonly #watcher: FolderWatcher | undefined;
  readonly #reloads: ReloadCoordinator;
  readonly #skills = new SkillsFolder((message) => this.#server.log.warn(message));
  #compiler: Compiler | undefined;
  #installer: Installer | undefined;
  /** What the last attempt to load was made from, whether or not it worked. */
  #attempt: { project: Project; inputs: Inputs; failed: boolean } | undefined;
  /**
   * The last reload error, which is logged only once: a log file in a watched folder would otherwise trigger reloads
   * for ever.
   */
  #lastError: string | undefined;
  #reloading = Promise.resolve();
  #closed = false;

  constructor(server: Server, options: HostOptions, variables: ProjectVariables) {
    this.#server = server;
    this.#options = options;
    this.#validators = options.validators ?? (options.packed ? validatorsOf(options.packed) : validatorCache());
    this.#reloads = new ReloadCoordinator(server);
    this.#variables = variables;
    server.log.secrets.addSecretsOf(variables.real);
    this.#watcher = options.watch
      ? new FolderWatcher(
          () => this.#queueReload(),
          (error) => server.log.error('A folder cannot be watched', error),
        )
      : undefined;
  }

  async start(): Promise<void> {
    const { atStart } = this.#variables;
    this.#skills.read(atStart.project.skills);
    const build = await this.#build(atStart.project);
    await this.#activate(this.#watcher ? this.#variables.readAgain(atStart.project) : atStart, build);
    // This starts the watching, and catches an edit made during the first load.
    if (this.#watcher) this.#queueReload();
  }

  /** Compiles the project and installs its packages, but runs none of its code. */
  prepare(): Promise<Build> {
    return this.#build(this.#variables.atStart.project);
  }

  /** Call this once the server's calls have ended. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#watcher?.close();
    this.#installer?.close();
    await this.#reloads.close();
    this.#compiler?.close();
    this.#variables.close();
  }

  #queueReload(): void {
    this.#reloading = this.#reloading.then(() => this.#reload());
  }

  async #reload(): Promise<void> {
    if (this.#closed) return;
    const began = performance.now();
    try {
      const project = this.#changedProject();
      const build = project && (await this.#rebuild(project));
      if (!build) return;
      const activation = this.#activate(this.#variables.readAgain(project), build).then(
        (isServed) => isServed && this.#server.log.note(`Reloaded in ${formatDuration(performance.now() - began)}.`),
        (error) => this.#reportError(error),
      );
      await settlesWithin(RELOAD_WAIT_MS, activation);
    } catch (error) {
      this.#reportError(error);
    }
  }

  /** Undefined if nothing has changed since the last attempt. */
  #changedProject(): Project | undefined {
    const last = this.#attempt;
    // Watch before the search, which fails while the folder is being replaced, and again after it, for any new folders.
    if (last) this.#watch(last.project);
    const project = discover(this.#options.path, this.#options.skills);
    if (searchedIn(project) !== (last && searchedIn(last.project))) this.#watch(project);
    const isSame =
      !this.#skillsChanged(project) &&
      last?.project.files.join() === project.files.join() &&
      inputsUnchanged(last.inputs);
    if (!isSame) this.#lastError = undefined;
    return isSame && !last.failed ? undefined : project;
  }

  #skillsChanged(project: Project): boolean {
    const watched = [...this.#skills.folders].join();
    try {
      return this.#skills.read(project.skills);
    } finally {
      // A file may have been added to a new folder before that was watched.
      if ([...this.#skills.folders].join() !== watched) {
        this.#watch(project);
        this.#queueReload();
      }
    }
  }

  /** If files changed during the build, it may have read a partial save, so both its code and its error are discarded. */
  async #rebuild(project: Project): Promise<Build | undefined> {
    const last = this.#attempt;
    const building = this.#build(project);
    await Promise.allSettled([building]);
    if (this.#closed) return undefined;
    // It may have found imports in folders that nobody watched yet.
    this.#watch(project);
    if (this.#attempt === last || inputsUnchanged(this.#attempt?.inputs ?? {})) return building;
    this.#attempt = last;
    this.#queueReload();
    return undefined;
  }

  #reportError(error: unknown): void {
    if (this.#lastError !== messageOf(error)) this.#server.log.error('Still serving the old code', error);
    this.#lastError = messageOf(error);
  }

  #watch(project: Project): void {
    const { inputs = {}, failed = false } = this.#attempt ?? {};
    // Settings and packages are looked for up to the root of the disk, which is too much to watch.
    const isAwaited = (path: string): boolean => failed && !/([jt]sconfig|package)\.json$/.test(path);
    const files = Object.keys(inputs).filter(
      (path) => (inputs[path] || isAwaited(path)) && !path.includes('node_modules'),
    );
    const linked = Object.keys(inputs).filter((path) => inputs[path]?.startsWith(LINK));
    const named = [this.#options.path, this.#options.skills ?? []].flat().map((path) => resolve(path));
    const links = linksOn([...named, ...project.links, ...files, ...linked]);
    const folders = new Set([...project.folders, ...files.map(dirname)]);
    // A link's folder may be a busy one, such as /tmp, in which only the link matters.
    const onlyForLinks = new Set(links.map(dirname).filter((folder) => !folders.has(folder)));
    const isRelevant = (path: string): boolean =>
      path in inputs ||
      folders.has(path) ||
      links.includes(path) ||
      this.#skills.mayHold(path) ||
      (!onlyForLinks.has(dirname(path)) && mayAffectBuild(path));
    this.#watcher?.follow([...folders, ...onlyForLinks, ...this.#skills.folders], isRelevant);
  }

  async #build(found: Project): Promise<Build> {
    if (this.#options.packed) return buildOf(this.#options.packed);
    const project = { ...found, isEmbedded: this.#options.isEmbedded };
    const envFiles = Object.fromEntries(envFilesOf(project).map((path) => [path, checksum(tryReadFile(path))]));
    // Under watch the compiler starts at once, so that the first edit is as quick as the rest.
    const cached = this.#watcher ? undefined : cachedBuild(project);
    const build =
      cached && !(cached.lacksPackages && this.#mayInstall) ? cached : await this.#compile(project, envFiles);
    this.#attempt = { project, inputs: { ...build.inputs, ...envFiles }, failed: false };
    return build;
  }

  /** Starts a build's modules and serves them, unless a later build has superseded it. */
  async #activate(snapshot: EnvSnapshot, build: Build): Promise<boolean> {
    const { project } = snapshot;
    const variables = this.#variables;
    const { packed, name = project.name, prefix = packed?.prefix ?? false, isEmbedded = false } = this.#options;
    const options = {
      server: this.#server,
      path: project.path,
      name,
      folder: project.folder,
      prefix,
      argumentsFor: constructorArguments(variables, snapshot, this.#server.log.secrets, this.#validators),
      configuration: configurationOf({ build, snapshot, real: variables.real, name, prefix, isEmbedded }),
      validators: this.#validators,
      skills: packed?.skills ?? this.#skills.set,
      publicPackage: () => (packed ? packed.publicPackage : publicPackageOf(packageJsonFor(project.folder))),
      version: packed?.packageVersion,
    };
    let starts = 0;
    const readSettings = (): void => this.#server.readSettings(name, variables.given ?? variables.settings);
    return this.#reloads.serve(async () => {
      const undo = variables.use(snapshot, build.classes);
      try {
        readSettings();
        return await startModules((starts++ > 0 && build.storeAgain?.()) || build, options);
      } catch (error) {
        // The old code goes on serving, and must not do so with the new variables.
        undo();
        readSettings();
        throw error;
      }
    });
  }

  get #mayInstall(): boolean {
    return mayInstall(this.#options, this.#variables);
  }

  async #compile(project: Project, envFiles: Inputs): Promise<Build> {
    const compiler = this.#compiler ?? new (await import('./compile/compiler.ts')).Compiler();
    this.#compiler = this.#watcher && compiler;
    this.#installer ??= new (await import('./dependencies/installer.ts')).Installer(this.#server.log);
    const { missing, ...outcome } = await this.#installer.compile(compiler, project, this.#mayInstall);
    if (!this.#watcher) compiler.close();
    if ('code' in outcome) {
      const store = (): Build => storeBuild(project, { ...outcome, lacksPackages: missing.length > 0 });
      return { ...store(), storeAgain: this.#watcher && store };
    }
    // A missing file is in no list of inputs, so after a failure any change triggers another attempt.
    this.#attempt = { project, inputs: { ...outcome.inputs, ...envFiles }, failed: true };
    throw usageError(outcome.error.code, outcome.error.message, outcome.error.fix);
  }
}
