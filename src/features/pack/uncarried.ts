// Names what the code needs at run time and the output would lack.
import { existsSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { clip, oneLine, shellWord } from '../../common/text.ts';
import { isUnder } from '../../modules/compile/tsconfig.ts';
import { ts } from '../../modules/compile/typescript.ts';
import { packageNameOf } from '../../modules/dependencies/package-set.ts';
import { placeOfText } from '../../modules/load/error-location.ts';
import type { SourceLocation } from '../../modules/manifest.ts';
import { platformOf } from '../../modules/platform-modules.ts';
import type { FormatName, ModulesCode } from './format.ts';
import { filesUnder, isEnvFile } from './included.ts';
import type { LeftImport } from './modules-bundle.ts';
import type { OwnCode } from './own-code.ts';
import { nameOfPackage } from './package-info.ts';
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
  ownCode: OwnCode;
  format: FormatName;
  out: string;
}

const SCRIPT = /\.[cm]?[jt]sx?$/;
/** A path may lead to a folder as large as the user's home. */
const MOST_FILES_SEARCHED = 10_000;

const shown = (path: string): string => shellWord(relative('.', path) || '.');
const codeOf = ({ code }: PathUse): string => clip(oneLine(code), 80);
const usesIn = (file: string, cwd: string): PathUse[] =>
  SCRIPT.test(file) ? pathUsesIn(file, readFileSync(file, 'utf8'), cwd) : [];
function leaveOut(name: string, format: FormatName): string {
  if (format === 'mcpb') return `Add --external ${name}, which copies it into the bundle.`;
  if (format === 'fetch')
    return `For Workers, use another package. For Bun or Deno, add --external ${name} and install it there.`;
  return `Add --external ${name}, and install it where the server runs.`;
}

export const fixForNative = (name: string, format: FormatName): string =>
  format === 'mcpb'
    ? `A bundle must run on any machine. Use a JavaScript or WebAssembly package in place of ${name}, or use --format npm.`
    : leaveOut(name, format);

const include = (what: string, { isForFetch }: Carried): string =>
  isForFetch
    ? 'The fetch format has no files: import the data as JSON or a module, or use --format node.'
    : `Add --include ${what}.`;

function ofOwnImport(specifier: string, file: string, carried: Carried): string | undefined {
  const { external, included } = carried;
  const name = packageNameOf(specifier);
  if (isBuiltin(specifier) || external.includes(name ?? '')) return undefined;
  if (name) return leaveOut(name, carried.format);
  const path = resolve(dirname(file), specifier);
  const isIncluded = included.some((each) => each === path || each.replace(/\.\w+$/, '') === path);
  return isIncluded ? undefined : include(shown(path), carried);
}

/** For a folder of which `--include` named only a part. */
function ofRestOf(folder: string, code: string, carried: Carried): Omit<Uncarried, 'place'> | undefined {
  const packed = new Set([...carried.included, ...carried.sources]);
  const rest: string[] = [];
  for (const file of filesUnder(folder, carried.out))
    if (!packed.has(file) && rest.push(file) === MOST_FILES_SEARCHED) break;
  const names = [...carried.ownCode.strings.keys()].map((text) => join(sep, text));
  const named = rest.filter((file) => names.some((name) => file.endsWith(name)));
  if (named.length > 0) {
    const fix = `Add ${named.map((file) => `--include ${shown(file)}`).join(' ')}.`;
    return {
      problem: `${code} is ${shown(folder)}, where the code names files that are not packed.`,
      fix,
      isCertain: true,
    };
  }
  // What lies beside the code is mostly the project's own set-up.
  const [first] = rest.filter(
    (file) =>
      carried.included.some((each) => dirname(each) === dirname(file)) ||
      !carried.sources.some((source) => isUnder(folder, source)),
  );
  if (!first) return undefined;
  const problem = `${code} is ${shown(folder)}, which is packed without ${shown(first)}.`;
  return { problem, fix: 'Add --include for each file that the code reads there.', isCertain: false };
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
  if (needed === file) return undefined;
  if (carried.included.some((each) => isUnder(needed, each))) return ofRestOf(needed, codeOf(use), carried);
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

/** Why a file of a package would not work in a bundle. */
export interface FileNeed extends Omit<Uncarried, 'fix'> {
  isImport: boolean;
}

export function fileNeedsOf(file: string, cwd: string): FileNeed[] {
  return usesIn(file, cwd).flatMap((use) => {
    const found = (what: string, isCertain = false): FileNeed => ({
      place: { file, line: use.line },
      problem: `${codeOf(use)} ${what}.`,
      isCertain,
      isImport: use.kind === 'computed import',
    });
    if (use.kind === 'computed import') return found('computes what it imports');
    if (use.kind === 'hidden import')
      return isBuiltin(use.specifier)
        ? []
        : found('is not an import that can be bundled', use.specifier.startsWith('.'));
    if (use.isFromCwd || (use.path === file && !use.isThread)) return [];
    return found('is a path in the package, whose files are not packed', existsSync(use.path));
  });
}

/** The line of the project's own code that has `text` in quotes, or else `otherwise`. */
export function placeOfImport(text: string, sources: string[], otherwise: string): SourceLocation {
  const texts = [`'${text}`, `"${text}`, `${text}'`, `${text}"`].slice(0, text.endsWith('.node') ? 4 : 2);
  const has = (file: string): boolean => texts.some((each) => readFileSync(file, 'utf8').includes(each));
  const file = sources.find(has);
  return file ? placeOfText(file, ...texts) : { file: otherwise };
}

function ofLeftImport({ reason, specifier, importer }: LeftImport, { sources, source, format }: Carried): Uncarried[] {
  const name = reason === 'native' ? basename(specifier) : specifier;
  const place = placeOfImport(name, importer ? [importer] : sources, importer ?? source.path);
  if (reason === 'native') {
    const fix =
      importer || format === 'mcpb'
        ? fixForNative(importer ? nameOfPackage(importer) : name, format)
        : 'Move it into a package, and name that with --external.';
    return [{ place, problem: `${name} is a native addon.`, fix, isCertain: true }];
  }
  // A package's optional dependency is as absent from the source as from the output.
  if (reason === 'external' || importer) return [];
  const platform = platformOf(specifier);
  if (platform)
    return [
      {
        place,
        problem: `Only ${platform} has ${specifier}.`,
        fix: 'Elsewhere, the code that imports it fails.',
        isCertain: false,
      },
    ];
  const fix = 'Install it and pack again, if the server should have it.';
  return [{ place, problem: `${specifier} is not installed, so it is not packed.`, fix, isCertain: false }];
}

/** `left` has the imports of the project's own code, and of the packages that are bundled. */
export const findUncarried = (carried: Carried, left: LeftImport[]): Uncarried[] => [
  ...left.flatMap((each) => ofLeftImport(each, carried)),
  ...carried.sources.flatMap((file) =>
    usesIn(file, carried.source.folder).flatMap((use) => {
      const found = ofOwnUse(use, file, carried);
      return found ? { ...found, place: { file, line: use.line } } : [];
    }),
  ),
  ...carried.included.flatMap((file) => ofIncludedScript(file, carried)),
];
