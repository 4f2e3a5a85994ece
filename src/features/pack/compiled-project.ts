// Puts together what a format is given.

import { posix } from 'node:path';
import type { JsonObject } from '../../common/json.ts';
import { shortHash } from '../../modules/dependencies/package-set.ts';
import { portablePath, statedName } from '../../modules/discover.ts';
import type { Part } from '../../modules/left-out.ts';
import type { ClassManifest } from '../../modules/manifest.ts';
import { packageJsonIn } from '../../modules/package-json.ts';
import { publicPackageOf, textIn, withoutScope } from '../../server/catalog/identity.ts';
import type { SkillSet } from '../../server/catalog/skills.ts';
import { portableTraitsOf } from '../serve/project-traits.ts';
import type { Offer } from './check.ts';
import type { CompiledProject, FormatName, PackageTree } from './format.ts';
import { refusalIfOpen } from './ignored-authenticate.ts';
import { placeIncluded } from './included.ts';
import { packageFolderOf } from './package-info.ts';
import { partsUsedBy } from './parts.ts';
import type { Source } from './source.ts';
import { storeUsesOf } from './store-uses.ts';
import { precompile } from './validators.ts';

export interface Choices {
  name?: string | undefined;
  format: FormatName;
  prefix?: boolean | undefined;
  /** Parts of the runtime, besides those that the modules use. */
  parts: Part[];
}

export interface Contents extends Pick<CompiledProject, 'copied' | 'settings'> {
  included: string[];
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

/** A published server is known by its package, and not by its author's folder. */
export function serverNameOf({ code: { source }, packageJson }: Source, { name, format }: Choices): string {
  const isPublished = (format === 'npm' || format === 'mcpb') && statedName(source.folder) === undefined;
  return name ?? ((isPublished && withoutScope(textIn(packageJson, 'name') ?? '')) || source.name);
}

/** `folder` is the place of the bundle in OUT. */
const pathsOfCopies =
  ({ places }: PackageTree, folder: string) =>
  (file: string): string | undefined => {
    const original = packageFolderOf(file);
    const place = places.get(original);
    return place && `./${posix.relative(`/${folder}`, posix.join('/', place, portablePath(original, file)))}`;
  };

export function compiledProject(
  source: Source,
  choices: Choices,
  { included, copied, settings }: Contents,
  observed: Observed | undefined,
  skills: SkillSet | undefined,
): CompiledProject {
  const { compiled, code, trial, sources, packageJson, parsePortable } = source;
  const project = code.source;
  const { folder, files } = project;
  const classes = compiled.classes.map(
    (manifest) => manifest && parsePortable<ClassManifest>(JSON.stringify(withoutAuthorsPaths(manifest))),
  );
  const { validators, remembered } = precompile(classes, observed?.schemaKeys ?? [], parsePortable);
  const version = shortHash(trial.code);
  const placed = placeIncluded(included, folder);
  return {
    ...code,
    ...placed,
    copied,
    pathOfCopy: pathsOfCopies(copied, placed.folder),
    manifest: {
      name: serverNameOf(source, choices),
      packageVersion: textIn(packageJson, 'version'),
      prefix: choices.prefix ?? false,
      files: files.map((file) => portablePath(folder, file)),
      sources: sources.map((file) => portablePath(folder, file)),
      classes,
      usesPackages: compiled.usesPackages,
      usesWorkers: compiled.usesWorkers,
      // Code that is not in the bundle has not been read.
      mayStartProcesses:
        /child_process|cluster|getBuiltinModule|createRequire|\.moduleScope\(/.test(trial.code) ||
        trial.left.length > 0 ||
        copied.places.size > 0,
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
    settings,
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
