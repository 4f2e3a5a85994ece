import { dirname, resolve } from 'node:path';
import { usageError } from '../../common/errors.ts';
import { fromHome } from '../../common/home.ts';
import { nearest } from '../../common/suggest.ts';
import { KEYS_VARIABLE, parseKeyRing } from '../../server/input/sealer.ts';
import { IN_MEMORY } from '../../store/store.ts';
import { discover, moduleName, type Project } from '../discover.ts';
import { type ClassManifest, loadError } from '../manifest.ts';
import { assignmentsIn, type EnvFiles, readEnvFiles } from './env-files.ts';
import type { Assignment } from './env-syntax.ts';
import {
  fillProcessEnv,
  isServeSetting,
  type ModuleVariable,
  realVariables,
  type Variables,
  valuesToAdd,
} from './process-env.ts';

const PATH_SETTINGS = ['MCPRIG_STORE', 'MCPRIG_HOME'];
const READ_ONCE = /^(MCPRIG_(STORE|HOME|BEARER_TOKEN|ISSUER_CLIENT_(ID|SECRET))$|OTEL_)/;

/** `MY_SHOP_PAGE_SIZE` for the constructor parameter `pageSize` in `my-shop.mcp.ts`. */
export const variableName = (file: string, parameter: string): string =>
  `${moduleName(file)}_${parameter.replace(/^_+/, '').replace(/([a-z\d])([A-Z])/g, '$1_$2')}`
    .replace(/[^a-z\d]+/gi, '_')
    .toUpperCase();

/** A host may start the server in any folder, so a relative path is resolved from the `.env` file's folder. */
function withFullPath(assignment: Assignment): Assignment {
  const { name, value, place } = assignment;
  const isPath = PATH_SETTINGS.includes(name) && value !== '' && value !== IN_MEMORY && !value.includes('://');
  return isPath ? { ...assignment, value: resolve(dirname(place.file), fromHome(value)) } : assignment;
}

export const SERVE_SETTINGS =
  'STORE HOME NO_INSTALL BEARER_TOKEN ISSUER_CLIENT_ID ISSUER_CLIENT_SECRET STATE_KEYS BAGGAGE_KEYS LOG_FORMAT LOG_LEVEL SAMPLING_PROVIDER SAMPLING_MODEL SAMPLING_URL SAMPLING_API_KEY'
    .split(' ')
    .map((name) => `MCPRIG_${name}`);

/** `MCPRIG_STOR` would otherwise leave each replica with a store of its own. Names that are not close are left to modules. */
function refuseMisspelt({ name, place }: Assignment): void {
  const meant = SERVE_SETTINGS.includes(name) ? undefined : nearest(name, SERVE_SETTINGS, 2);
  if (meant) throw loadError(place, `${name} is not a setting.`, `Did you mean ${meant}?`);
}

const isForServer = ({ name }: Assignment): boolean => isServeSetting(name) || name.startsWith('OTEL_');

/** A project's `.env` files, as they were read at one time. */
export interface EnvSnapshot {
  project: Project;
  files: EnvFiles;
  /** What they set for the server itself, in whichever folder. */
  forServer: Assignment[];
  /** `forServer`, without what the real environment overrides. */
  settings: Map<string, string>;
}

/** The process's environment variables, which override a project's `.env` files. */
export class ProjectVariables {
  /** Variables that take the place of the files, and win over the process's own. */
  readonly given: Variables | undefined;
  /** The variables that come from no file, as they were at the start. */
  readonly real: Variables;
  readonly atStart: EnvSnapshot;
  #inUse: { snapshot: EnvSnapshot; wanted: ModuleVariable[] };

  /** Puts the server's own settings into `process.env`. Do this before anything looks for the store or the cache. */
  constructor(project: string | Project, given?: Variables) {
    this.given = given;
    this.real = { ...realVariables(), ...given };
    this.atStart = this.#read(typeof project === 'string' ? discover(project) : project);
    this.#inUse = { snapshot: this.atStart, wanted: this.atStart.forServer };
    this.#fill(this.#inUse.wanted);
  }

  /** What the server reads its settings from. Unlike `process.env`, it has nothing from another project's files. */
  get settings(): Variables {
    return { ...realVariables(), ...Object.fromEntries(this.#inUse.snapshot.settings), ...this.given };
  }

  readonly stateKeys = (): string[] | undefined => parseKeyRing(this.settings[KEYS_VARIABLE]);

  /** For a reload, which is refused as a whole if one of its changes could not take effect. */
  readAgain(project: Project): EnvSnapshot {
    const snapshot = this.#read(project);
    const [before, after] = [this.atStart.settings, snapshot.settings];
    const changed = [...new Set([...before.keys(), ...after.keys()])].filter(
      (name) => READ_ONCE.test(name) && before.get(name) !== after.get(name),
    );
    if (changed.length === 0) return snapshot;
    const message = `A .env file changes ${changed.join(', ')}, which the server reads only when it starts.`;
    throw usageError('module.invalid', message, 'Restart the server, or undo that change.');
  }

  /** Fills `process.env` for these modules. Returns a function that undoes it, unless others have been loaded since. */
  use(snapshot: EnvSnapshot, classes: (ClassManifest | null)[]): () => void {
    const forModules = snapshot.project.files.flatMap((file, index) => {
      const parameters = classes[index]?.settings.map(({ name }) => variableName(file, name));
      return [...variablesOf(file, snapshot).values()]
        .filter((assignment) => !isForServer(assignment))
        .map((assignment) => ({ ...assignment, isParameter: parameters?.includes(assignment.name) ?? false }));
    });
    const before = this.#inUse;
    const after = { snapshot, wanted: [...snapshot.forServer, ...forModules] };
    this.#fill(after.wanted);
    this.#inUse = after;
    return () => {
      if (this.#inUse !== after) return;
      this.#fill(before.wanted);
      this.#inUse = before;
    };
  }

  /** Takes the project's variables out of `process.env`. */
  close(): void {
    this.#inUse = { ...this.#inUse, wanted: [] };
    this.#fill([]);
  }

  #fill(wanted: ModuleVariable[]): void {
    if (!this.given) fillProcessEnv(this, wanted);
  }

  #read(project: Project): EnvSnapshot {
    const files: EnvFiles = this.given ? new Map() : readEnvFiles(project);
    assignmentsIn(files).forEach(refuseMisspelt);
    const forServer = assignmentsIn(files).filter(isForServer).map(withFullPath);
    const settings = valuesToAdd(forServer);
    // Refuse a weak key now, not at the first input request.
    if (!this.given) parseKeyRing(settings.get(KEYS_VARIABLE) ?? this.real[KEYS_VARIABLE]);
    return { project, files, forServer, settings };
  }
}

/** The file beside the module wins over the one in the served folder, except with an empty value. */
export function variablesOf(file: string, { project, files }: EnvSnapshot): Map<string, Assignment> {
  const variables = new Map(files.get(project.envFolder ?? project.folder));
  for (const [name, own] of files.get(dirname(file)) ?? [])
    if (own.value || !variables.has(name)) variables.set(name, own);
  return variables;
}
