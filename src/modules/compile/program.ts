import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { CompilerHost, CompilerOptions, Node, Program, SourceFile } from 'typescript';
import { installedFile } from '../../common/installation.ts';
import type { Place } from '../manifest.ts';
import { isInPackage, type Sources } from './sources.ts';
import { ts } from './typescript.ts';

const OUR_TYPES = installedFile('dist/types');

/** The few globals that signatures use. All of Node's types would double the time, and may not be installed. */
const GLOBALS = {
  path: installedFile('dist/globals.d.ts').replaceAll('\\', '/'),
  text: 'interface Buffer extends Uint8Array {} interface URL { toJSON(): string }',
};

const OPTIONS: CompilerOptions = {
  target: ts.ScriptTarget.ESNext,
  lib: ['lib.es2023.d.ts'],
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  // Without this, `null` and optional members would vanish from schemas.
  strict: true,
  allowJs: true,
  allowImportingTsExtensions: true,
  resolveJsonModule: true,
  noEmit: true,
  types: [],
};

/** Parsed files, kept for the next compilation while their text is the same. */
let parsed = new Map<string, SourceFile>();

/** Path aliases are all that we take from a project's own settings. */
function aliasesOf(file: string, sources: Sources): CompilerOptions {
  const path = sources.nearest('tsconfig.json', dirname(file));
  if (!path) return {};
  const host = {
    ...ts.sys,
    readFile: (name: string) => sources.text(name),
    readDirectory: () => [],
    onUnRecoverableConfigFileDiagnostic: () => {},
  };
  const { paths, baseUrl, pathsBasePath } = ts.getParsedCommandLineOfConfigFile(path, undefined, host)?.options ?? {};
  return { paths, baseUrl, pathsBasePath };
}

export function createProgram(files: string[], sources: Sources): Program {
  const aliases = aliasesOf(files[0] ?? '', sources);
  const options = {
    ...OPTIONS,
    ...aliases,
    paths: { ...aliases.paths, mcprig: [resolve(OUR_TYPES, 'src/index.d.ts')] },
  };
  const libraryFolder = dirname(ts.getDefaultLibFilePath(options));
  const earlier = parsed;
  parsed = new Map();

  const textOf = (path: string): string | undefined => {
    if (path === GLOBALS.path) return GLOBALS.text;
    if (resolve(path).startsWith(resolve(libraryFolder))) return earlier.get(path)?.text ?? readFileSync(path, 'utf8');
    if (isInPackage(path)) sources.dependOnPackageOf(path);
    return (isInPackage(path) && !files.includes(resolve(path))) || resolve(path).startsWith(OUR_TYPES)
      ? ts.sys.readFile(path)
      : sources.text(path);
  };

  const host: CompilerHost = {
    ...ts.createCompilerHost(options),
    jsDocParsingMode: ts.JSDocParsingMode.ParseForTypeInfo,
    getSourceFile(path, language) {
      const text = textOf(path);
      if (text === undefined) return undefined;
      const kept = earlier.get(path);
      const file = kept?.text === text ? kept : ts.createSourceFile(path, text, language, true);
      parsed.set(path, file);
      return file;
    },
  };
  return ts.createProgram([...files, GLOBALS.path], options, host);
}

export function placeOf(node: Node): Place {
  const file = node.getSourceFile();
  return { file: resolve(file.fileName), line: file.getLineAndCharacterOfPosition(node.getStart()).line + 1 };
}

/** Whether a declaration is someone else's: the standard library's or a package's. */
export function isForeign(program: Program, node: Node): boolean {
  const file = node.getSourceFile();
  return file.isDeclarationFile || program.isSourceFileFromExternalLibrary(file);
}
