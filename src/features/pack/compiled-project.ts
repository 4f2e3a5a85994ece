// Puts together what a format is given.

import type { JsonObject } from '../../common/json.ts';
import { shortHash } from '../../modules/dependencies/package-set.ts';
import { portablePath, statedName } from '../../modules/discover.ts';
import type { Part } from '../../modules/left-out.ts';
import type { ClassManifest } from '../../modules/manifest.ts';
import { packageJsonFor, packageJsonIn } from '../../modules/package-json.ts';
import { publicPackageOf } from '../../server/catalog/identity.ts';
import type { SkillSet } from '../../server/catalog/skills.ts';
import { portableTraitsOf } from '../serve/project-traits.ts';
import type { Offer } from './check.ts';
import type { CompiledProject } from './format.ts';
import { refusalIfOpen } from './ignored-authenticate.ts';
import { placeIncluded } from './included.ts';
import { partsUsedBy } from './parts.ts';
import { settingsOf } from './settings.ts';
import type { Source } from './source.ts';
import { storeUsesOf } from './store-uses.ts';
import { precompile } from './validators.ts';

export interface Choices {
  name?: string | undefined;
  prefix?: boolean | undefined;
  /** Parts of the runtime, besides those that the modules use. */
  parts: Part[];
}

/** What running the source showed. */
export interface Observed {
  offer: Offer;
  schemaKeys: string[];
}

/** The warnings are for the author, whom `pack` tells. The contents of pages and files are in the manifest already. */
const withoutAuthorsPaths = (manifest: ClassManifest): ClassManifest => ({
  ...manifest,
  pages: manifest.pages.map((page) => ({ ...page, paths: [] })),
  files: manifest.files.map((file) => ({ ...file, paths: [] })),
  warnings: [],
});

const toolsOf = (classes: (ClassManifest | null)[]) =>
  classes
    .flatMap((manifest) => manifest?.members ?? [])
    .flatMap(({ kind, isHidden, definition }) => (kind === 'tool' && !isHidden ? definition : []));

export function compiledProject(
  source: Source,
  choices: Choices,
  included: string[],
  observed: Observed | undefined,
  skills: SkillSet | undefined,
): CompiledProject {
  const { compiled, code, trial, sources, parsePortable } = source;
  const project = code.source;
  const { folder, files } = project;
  const classes = compiled.classes.map(
    (manifest) => manifest && parsePortable<ClassManifest>(JSON.stringify(withoutAuthorsPaths(manifest))),
  );
  const { validators, remembered } = precompile(classes, observed?.schemaKeys ?? [], parsePortable);
  const version = shortHash(trial.code);
  const packageJson = packageJsonFor(folder);
  return {
    ...code,
    ...placeIncluded(included, folder),
    manifest: {
      name: choices.name ?? project.name,
      prefix: choices.prefix ?? false,
      files: files.map((file) => portablePath(folder, file)),
      sources: sources.map((file) => portablePath(folder, file)),
      classes,
      usesPackages: compiled.usesPackages,
      usesWorkers: compiled.usesWorkers,
      // Code that is not in the bundle has not been read.
      mayStartProcesses:
        /child_process|cluster|getBuiltinModule|createRequire|\.moduleScope\(/.test(trial.code) ||
        trial.left.length > 0,
      version,
      identity: {
        name: choices.name ?? (project.path === folder ? statedName(folder) : undefined),
        version: { ...portableTraitsOf(project), folders: [choices.name ?? project.name], code: version },
      },
      parts: partsUsedBy(source, Boolean(observed?.offer.resourceTemplates.length), choices.parts),
      skills,
      publicPackage: publicPackageOf(packageJson),
      remembered,
      refusalIfOpen: refusalIfOpen(project, sources),
    },
    validators,
    settings: settingsOf(files, classes),
    packageJson,
    dependencies: Object.fromEntries(
      Object.entries(source.externalFolders).map(([name, path]) => [name, specifierFor(name, packageJsonIn(path))]),
    ),
    tools: observed?.offer.tools ?? toolsOf(classes),
    storeUses: storeUsesOf(files, compiled.classes, sources),
  };
}

/** A package may be installed under another name than its own. */
const specifierFor = (installedAs: string, { name, version }: JsonObject): string =>
  name === installedAs ? String(version) : `npm:${name}@${version}`;
