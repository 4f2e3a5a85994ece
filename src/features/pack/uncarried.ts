// Names what the code needs at run time and the output would lack.
import { existsSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { objectOr } from '../../common/json.ts';
import { clip, oneLine, shellWord } from '../../common/text.ts';
import { isUnder } from '../../modules/compile/tsconfig.ts';
import { ts } from '../../modules/compile/typescript.ts';
import { packageNameOf } from '../../modules/dependencies/package-set.ts';
import { placeOfText } from '../../modules/load/error-location.ts';
import type { SourceLocation } from '../../modules/manifest.ts';
import { packageJsonIn } from '../../modules/package-json.ts';
import { PHOTON_CORE } from '../../modules/photon/names.ts';
import type { ModulesCode } from './format.ts';
import { isEnvFile } from './included.ts';
import type { LeftImport, ModulesBundle } from './modules-bundle.ts';
import { nameOfPackage, packageFolderOf } from './package-info.ts';
import { type PathUse, pathUsesIn } from './path-uses.ts';

export interface Uncarried {
  place: SourceLocation;
  problem: string;
  fix: string;
  /** It would fail once that line runs. Otherwise it may well be meant, or never run. */
  isCertain: boolean;
}

export interface Carried extends Pick<ModulesCode, 'source' | 'external' | 'isForFetch'> {
  /** The project's own files that are in the bundle. */
  sources: string[];
  /** The files that `--include` named, on this machine. */
  included: string[];
}

const SCRIPT = /\.[cm]?[jt]sx?$/;
const PLATFORM_PACKAGE = /(darwin|linux|win32)-(x64|arm64)/;

const shown = (path: string): string => shellWord(relative('.', path) || '.');
const codeOf = ({ code }: PathUse): string => clip(oneLine(code), 80);
const usesIn = (file: string, cwd: string): PathUse[] =>
  SCRIPT.test(file) ? pathUsesIn(file, readFileSync(file, 'utf8'), cwd) : [];
const leaveOut = (name: string, { isForFetch }: Carried): string =>
  isForFetch
    ? `For Workers, use another package. For Bun or Deno, add --external ${name} and install it there.`
    : `Add --external ${name}, and install it where the server runs.`;
const include = (what: string, { isForFetch }: Carried): string =>
  isForFetch
    ? 'The fetch format has no files: import the data as JSON or a module, or use --format node.'
    : `Add --include ${what}.`;

function ofOwnImport(specifier: string, file: string, carried: Carried): string | undefined {
  const { external, included } = carried;
  const name = packageNameOf(specifier);
  if (isBuiltin(specifier) || external.includes(name ?? '')) return undefined;
  if (name) return leaveOut(name, carried);
  const path = resolve(dirname(file), specifier);
  const isIncluded = included.some((each) => each === path || each.replace(/\.\w+$/, '') === path);
  return isIncluded ? undefined : include(shown(path), carried);
}

function ofOwnUse(use: PathUse, file: string, carried: Carried): Omit<Uncarried, 'place'> | undefined {
  if (use.kind === 'computed import') {
    const otherwise = carried.isForFetch ? '' : ' Or carry each with --include or --external, and add --allow-missing.';
    const fix = `Import each by a fixed name.${otherwise}`;
    return { problem: `${codeOf(use)} computes what it imports.`, fix, isCertain: true };
  }
  if (use.kind === 'hidden import') {
    const fix = ofOwnImport(use.specifier, file, carried);
    const problem = `${codeOf(use)} is not an import that can be bundled.`;
    return fix ? { problem, fix: `${fix} Or write it as a plain import.`, isCertain: true } : undefined;
  }
  const { path, isPrefix, isFromCwd, isThread } = use;
  const needed = isPrefix && !existsSync(path) ? dirname(path) : path;
  const problem = (what: string): string => `${codeOf(use)} ${what}.`;
  if (isEnvFile(basename(needed)))
    return { problem: problem('is never packed'), fix: 'Set its variables where the server runs.', isCertain: false };
  if (isFromCwd) {
    const fix = carried.isForFetch
      ? include('', carried)
      : `To pack ${shown(needed)}, find it from import.meta.url and add --include.`;
    const isThere = existsSync(needed) && needed !== carried.source.folder;
    return isThere ? { problem: problem('is read from the working folder'), fix, isCertain: false } : undefined;
  }
  if (isThread && (carried.sources.includes(needed) || /\.[cm]?tsx?$/.test(needed)))
    return {
      problem: problem('starts a source file, which a packed server does not have'),
      fix: carried.isForFetch
        ? 'The fetch format has no threads: use --format node.'
        : 'Use @isolated, or put that code in a JavaScript file of its own and --include it.',
      isCertain: true,
    };
  if (needed === file || carried.included.some((each) => isUnder(needed, each))) return undefined;
  if (!existsSync(needed))
    return {
      problem: problem('will be a path inside the output, which may be read-only or replaced'),
      fix: 'Take the path from a constructor setting.',
      isCertain: false,
    };
  const isWhole = isUnder(needed, file);
  const fix = include(isWhole ? 'for each file that it reads there' : shown(needed), carried);
  return { problem: problem(`is ${shown(needed)}, which is not packed`), fix, isCertain: true };
}

/** An included script runs as it is, so nothing that it imports is bundled. */
function ofIncludedScript(file: string, carried: Carried): Uncarried[] {
  if (!/\.[cm]?js$/.test(file) || carried.sources.includes(file)) return [];
  const text = readFileSync(file, 'utf8');
  return ts.preProcessFile(text, true, true).importedFiles.flatMap(({ fileName, pos }) => {
    const fix = ofOwnImport(fileName, file, carried);
    const place = { file, line: text.slice(0, pos).split('\n').length };
    return fix ? { place, problem: `This included file imports ${fileName}.`, fix, isCertain: false } : [];
  });
}

function ofPackageFile(file: string, cwd: string, fix: string): Uncarried[] {
  return usesIn(file, cwd).flatMap((use) => {
    const found = (what: string, isCertain = false): Uncarried => ({
      place: { file, line: use.line },
      problem: `${codeOf(use)} ${what}.`,
      fix,
      isCertain,
    });
    if (use.kind === 'computed import') return found('computes what it imports');
    if (use.kind === 'hidden import')
      return isBuiltin(use.specifier)
        ? []
        : found('is not an import that can be bundled', use.specifier.startsWith('.'));
    if (use.isFromCwd || (use.path === file && !use.isThread)) return [];
    // A package often uses its own folder only to tell its frames in a stack from others.
    const isOwnFolder = isUnder(use.path, file) && !use.isThread;
    return found('is a path in the package, whose files are not packed', !isOwnFolder && existsSync(use.path));
  });
}

function isNative(folder: string): boolean {
  const { gypfile, napi, optionalDependencies } = packageJsonIn(folder);
  const hasBuilds = Object.keys(objectOr(optionalDependencies)).some((name) => PLATFORM_PACKAGE.test(name));
  return Boolean(gypfile ?? napi) || hasBuilds || existsSync(join(folder, 'binding.gyp'));
}

/** The line of the project's own code that has `text` in quotes, or else `otherwise`. */
export function placeOfImport(text: string, sources: string[], otherwise: string): SourceLocation {
  const texts = [`'${text}`, `"${text}`, `${text}'`, `${text}"`].slice(0, text.endsWith('.node') ? 4 : 2);
  const has = (file: string): boolean => texts.some((each) => readFileSync(file, 'utf8').includes(each));
  const file = sources.find(has);
  return file ? placeOfText(file, ...texts) : { file: otherwise };
}

function ofLeftImport({ reason, specifier, importer }: LeftImport, carried: Carried): Uncarried[] {
  const { sources, source } = carried;
  const name = reason === 'native' ? basename(specifier) : specifier;
  const place = placeOfImport(name, importer ? [importer] : sources, importer ?? source.path);
  if (reason === 'native') {
    const fix = importer
      ? leaveOut(nameOfPackage(importer), carried)
      : 'Move it into a package, and name that with --external.';
    return [{ place, problem: `${name} is a native addon.`, fix, isCertain: true }];
  }
  // A package's optional dependency is as absent from the source as from the output.
  if (reason === 'external' || importer) return [];
  const fix = 'Install it and pack again, if the server should have it.';
  return [{ place, problem: `${specifier} is not installed, so it is not packed.`, fix, isCertain: false }];
}

export function findUncarried(carried: Carried, bundle: ModulesBundle): Uncarried[] {
  const { sources, source, included } = carried;
  const { importedAs, left } = bundle;
  // Photon's base package also holds Photon's own compiler and installer, which never run here.
  const packageFiles = bundle.packageFiles.filter(
    (file) => nameOfPackage(importedAs.get(file) ?? file) !== PHOTON_CORE,
  );
  const native = [...new Set(packageFiles.map(packageFolderOf))].filter(isNative);
  const isBundled = (file: string | undefined): boolean => !file || !native.includes(packageFolderOf(file));
  return [
    ...native.map((folder): Uncarried => {
      const manifest = join(folder, 'package.json');
      const name = nameOfPackage(manifest);
      const place = placeOfImport(name, [...sources, ...packageFiles.filter(isBundled)], manifest);
      return { place, problem: `The package ${name} has native code.`, fix: leaveOut(name, carried), isCertain: true };
    }),
    ...left.filter(({ importer }) => isBundled(importer)).flatMap((each) => ofLeftImport(each, carried)),
    ...sources.flatMap((file) =>
      usesIn(file, source.folder).flatMap((use) => {
        const found = ofOwnUse(use, file, carried);
        return found ? { ...found, place: { file, line: use.line } } : [];
      }),
    ),
    ...included.flatMap((file) => ofIncludedScript(file, carried)),
    ...packageFiles
      .filter(isBundled)
      .flatMap((file) =>
        ofPackageFile(file, source.folder, leaveOut(nameOfPackage(importedAs.get(file) ?? file), carried)),
      ),
  ];
}
