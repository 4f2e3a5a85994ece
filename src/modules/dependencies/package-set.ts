// What the compiler's thread and the installer must agree on.
import { join } from 'node:path';
import { crypto } from '../../common/crypto.ts';
import type { Project } from '../discover.ts';
import type { Compiled, CompileFailure, SourceLocation } from '../manifest.ts';

export interface Dependency {
  name: string;
  /** A semver range, or a tag such as `latest`. */
  range: string;
  /** The module can do without it. */
  optional: boolean;
}

/** Packages that are installed together. Modules that lack the same packages share one set. */
export interface PackageSet {
  /** In the order of their names. */
  dependencies: Dependency[];
  /** The project's npm settings, which may name a private registry. */
  npmrc: string | undefined;
  /** The first line that needs the set. */
  place: SourceLocation;
}

export interface CompileRequest extends Pick<Project, 'files' | 'folder' | 'path' | 'isEmbedded'> {
  /** The folders that may hold installed sets. */
  packageRoots: string[];
  /** For `pack`. The code finds its own files from the folder that it runs in, and has whole paths only in imports. */
  isPortable?: boolean;
  /** Packages that stay imported by name. */
  external?: string[];
  /** For the fetch format, whose code may import a module that only its platform has. */
  isForFetch?: boolean;
}

/** `missing` is what to install before compiling again. Code comes with it only if all of that is optional. */
export type CompileOutcome = (Compiled | CompileFailure) & { missing: PackageSet[] };

export const packageNameOf = (specifier: string): string | undefined => /^(@[^/]+\/)?[^./][^/]*/.exec(specifier)?.[0];

export const specifierOf = ({ name, range }: Dependency): string => (range === '*' ? name : `${name}@${range}`);

export const shortHash = (value: unknown): string => crypto().hash('sha256', JSON.stringify(value)).slice(0, 24);

export const idOf = ({ dependencies, npmrc }: PackageSet): string => shortHash([dependencies, npmrc]);

/** A native addon works only on the platform and the Node ABI that it was built for. */
export const folderOf = (set: PackageSet, root: string): string =>
  join(root, [idOf(set), process.platform, process.arch, process.versions.modules].join('-'));

export const manifestOf = (name: string): string => join('node_modules', name, 'package.json');

/** A set is moved into its folder whole, but a tool that cleans caches may have removed files since. */
export const isInstalled = ({ dependencies }: PackageSet, folder: string, exists: (path: string) => boolean): boolean =>
  exists(join(folder, 'package.json')) &&
  dependencies.every(({ name, optional }) => exists(join(folder, manifestOf(name))) || optional);
