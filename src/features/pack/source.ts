// Compiles a project, and finds out all that can be known without running it.
import { realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { usageError } from '../../common/errors.ts';
import type { JsonObject } from '../../common/json.ts';
import { inlineSourceMapOf } from '../../common/stack.ts';
import { Compiler } from '../../modules/compile/compiler.ts';
import { Installer } from '../../modules/dependencies/installer.ts';
import { packageNameOf } from '../../modules/dependencies/package-set.ts';
import { type Project, portablePath } from '../../modules/discover.ts';
import type { Compiled } from '../../modules/manifest.ts';
import { packageJsonFor } from '../../modules/package-json.ts';
import { PHOTON_CORE } from '../../modules/photon/names.ts';
import { ServerLog } from '../../server/log.ts';
import type { ModulesCode } from './format.ts';
import { bundleModules, type ModulesBundle } from './modules-bundle.ts';
import { type OwnCode, readOwnCode } from './own-code.ts';
import { packageFolderOf } from './package-info.ts';
import { installedFrom } from './package-tree.ts';

export interface Source {
  compiled: Compiled;
  code: ModulesCode;
  /** A first bundle, which shows what is used of which packages. */
  trial: ModulesBundle;
  /** The project's own files that have code in the bundle. */
  sources: string[];
  ownCode: OwnCode;
  /** The nearest one, or an empty object. */
  packageJson: JsonObject;
  /** The folder of each package that `--external` names. */
  externalFolders: Record<string, string>;
  /** Parses the JSON of a manifest or a schema, so that no place in it shows where the project is. */
  parsePortable<T = JsonObject>(json: string): T;
}

type Bundling = Pick<ModulesCode, 'external' | 'isForFetch'>;

async function compile(project: Project, bundling: Bundling, mayInstall: boolean): Promise<Compiled> {
  const compiler = new Compiler();
  const outcome = await new Installer(new ServerLog())
    .compile(compiler, { ...project, isPortable: true, ...bundling }, mayInstall)
    .finally(() => compiler.close());
  if ('code' in outcome) return outcome;
  throw usageError(outcome.error.code, outcome.error.message, outcome.error.fix);
}

function sourcesOf({ code, inputs }: Compiled): string[] {
  const { sources, sourceRoot } = inlineSourceMapOf(code) ?? { sources: [] };
  const urls = sources.map((source) => new URL(source, sourceRoot)).filter(({ protocol }) => protocol === 'file:');
  return urls.map((url) => fileURLToPath(url)).filter((path) => inputs[path]);
}

function externalFolder(name: string, { folder }: Project, { inputs }: Compiled, { left }: ModulesBundle): string {
  const file =
    Object.keys(inputs).find((path) => inputs[path] && path.endsWith(join('node_modules', name, 'package.json'))) ??
    left.find(({ specifier, file }) => file && packageNameOf(specifier) === name)?.file;
  const found = file ? realpathSync(packageFolderOf(file)) : installedFrom(folder, name)?.folder;
  if (found) return found;
  throw usageError('pack.external', `No installed package is named ${name}.`, 'Install it, or correct --external.');
}

export async function readSource(project: Project, bundling: Bundling, mayInstall: boolean): Promise<Source> {
  const { external } = bundling;
  if (external.includes(PHOTON_CORE))
    throw usageError(
      'pack.external',
      `${PHOTON_CORE} is connected to the server only in the bundle.`,
      'Take it out of --external.',
    );
  const compiled = await compile(project, bundling, mayInstall);
  const withoutCores = { ...compiled, source: project, ...bundling, zodCores: [] };
  const trial = await bundleModules(withoutCores);
  // A package may have a Zod beside it that nothing uses.
  const zodCores = compiled.zodCores.filter((core) =>
    trial.packageFiles.some((file) => dirname(file) === dirname(core)),
  );
  const portable = (key: string, value: unknown): unknown =>
    key === 'file' && typeof value === 'string' && isAbsolute(value) && resolve(value) in compiled.inputs
      ? portablePath(project.folder, value)
      : value;
  const sources = sourcesOf(compiled);
  return {
    compiled,
    code: { ...withoutCores, zodCores },
    trial,
    sources,
    ownCode: readOwnCode(sources),
    packageJson: packageJsonFor(project.folder),
    externalFolders: Object.fromEntries(
      external.toSorted().map((name) => [name, externalFolder(name, project, compiled, trial)]),
    ),
    parsePortable: (json) => JSON.parse(json, portable),
  };
}
