// Bundles a project's own files into one ES module that can run from the cache. Installed packages stay external.
import { dirname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type BuildFailure, build, type Message, type Plugin } from 'esbuild';
import { ToolkitError } from '../../common/errors.ts';
import { type CompileRequest, packageNameOf } from '../dependencies/package-set.ts';
import type { Packages } from '../dependencies/packages.ts';
import { type Compiled, loadError, OLDEST_NODE, type SchemaSource } from '../manifest.ts';
import { RUNNING_COPY_KEY } from '../running-copy-names.ts';
import { HELPERS } from './callbacks/instrument.ts';
import { SCHEMAS } from './exposed-schemas.ts';
import { BUNDLE_FOLDER, SCOPED_NAMES } from './file-scope.ts';
import { inImportOrder } from './import-order.ts';
import { ProjectFiles } from './project-files.ts';
import { literal, RUNNING_COPY, runningCopyPlugin } from './running-copy-plugin.ts';
import type { Sources } from './sources.ts';

/** A project may have only skills, and then any name in its folder will do. */
const firstFileOf = ({ files, folder }: CompileRequest): string => files[0] ?? resolve(folder, 'package.json');

function bannerFor(request: CompileRequest): string {
  // `pack` bundles the code again, and follows each `require` only if that name is free.
  const location = request.isPortable
    ? `${BUNDLE_FOLDER} = import.meta.dirname`
    : `require = process.getBuiltinModule("node:module").createRequire(${literal(firstFileOf(request))})`;
  return `const ${RUNNING_COPY} = globalThis[Symbol.for(${literal(RUNNING_COPY_KEY)})];
  const ${location};
  const ${HELPERS} = ${RUNNING_COPY}.callbacks, ${SCHEMAS} = {};`;
}

/** The code, or esbuild's first error. */
async function tryBuild(
  request: CompileRequest,
  schemas: SchemaSource[],
  plugins: Plugin[],
): Promise<string | Message> {
  const { files } = request;
  const first = firstFileOf(request);
  const folder = dirname(first);
  const entry = `${files.map((file, index) => `import * as m${index} from ${literal(file)};`).join('\n')}
    ${schemas.map(({ file }) => `import ${literal(file)};`).join('')}
    export const schemas = ${SCHEMAS};
    export default [${files.map((_file, index) => `m${index}`)}];`;
  try {
    const { outputFiles } = await build({
      stdin: { contents: entry, resolveDir: folder },
      absWorkingDir: folder,
      outfile: 'bundle.mjs',
      write: false,
      bundle: true,
      format: 'esm',
      platform: 'node',
      target: request.isPortable ? OLDEST_NODE : `node${process.versions.node}`,
      // esbuild reads only some of a tsconfig.json, and none for a file that a plugin found.
      tsconfigRaw: {},
      // Resolve as Node does, and keep a file's side effects whatever its package.json says.
      mainFields: ['main'],
      conditions: [],
      ignoreAnnotations: true,
      keepNames: true,
      sourcemap: 'inline',
      sourcesContent: false,
      sourceRoot: `${pathToFileURL(folder).href.replace(/\/$/, '')}/`,
      define: SCOPED_NAMES,
      banner: { js: bannerFor(request) },
      plugins,
      logLevel: 'silent',
    });
    return outputFiles[0]?.text ?? '';
  } catch (error) {
    const message = (error as Partial<BuildFailure>).errors?.[0];
    if (!message) throw error;
    return message;
  }
}

export async function bundle(
  request: CompileRequest,
  sources: Sources,
  packages: Packages,
  schemas: SchemaSource[] = [],
): Promise<Pick<Compiled, 'code' | 'usesPackages' | 'photonPackages' | 'zodCores'>> {
  const first = firstFileOf(request);
  const project = new ProjectFiles(request, sources, packages, schemas);
  const runningCopy = runningCopyPlugin(() => {
    project.usesPackages = true;
  });
  const fileOf = ({ location }: Message): string => resolve(dirname(first), location?.file ?? first);

  const toLoadError = (message: Message): ToolkitError => {
    const { text, location, detail } = message;
    if (detail instanceof ToolkitError) return detail;
    const [, unreadable, why] = /^Cannot read file "(.*)": (.*)/.exec(text) ?? [];
    if (unreadable)
      return loadError(
        { file: resolve(dirname(first), unreadable) },
        `It cannot be read: ${why}.`,
        'Check its permissions.',
      );
    const file = fileOf(message);
    const place = {
      file,
      line: location ? project.emitter.originalLine(file, location.line, location.column) : undefined,
    };
    const missing = /^Could not resolve "(.*)"/.exec(text)?.[1];
    // esbuild names an import of ours with its namespace.
    if (!missing) return loadError(place, `${text.replace('"package:', '"')}.`, 'Correct the code at that line.');
    const packageName = packageNameOf(missing);
    if (!packageName) sources.has(resolve(dirname(file), missing));
    const unusable = packageName && packages.unusableEntryFor(packageName);
    return unusable || loadError(place, `${text}.`, project.imports.fixFor(missing, file));
  };

  const attempt = async (withCommonJs: boolean): Promise<string | Message> => {
    const outcome = await tryBuild(request, schemas, [runningCopy, project.plugin(withCommonJs)]);
    const failedFile = typeof outcome === 'string' ? undefined : fileOf(outcome);
    return project.linked.leaveToNode(failedFile) ? attempt(withCommonJs) : outcome;
  };

  // As ES modules first, where an import of a name that no file exports is an error.
  const asModules = await attempt(false);
  if (typeof asModules !== 'string') throw toLoadError(asModules);
  // A project that cannot run as CommonJS, as with a package that is only an ES module, is not run through its `tsc`.
  const asCommonJs = project.hasCommonJs && (await attempt(true));
  const code = typeof asCommonJs === 'string' ? asCommonJs : asModules;
  const { usesPackages } = project;
  return {
    code: usesPackages ? inImportOrder(code, bannerFor(request), `${RUNNING_COPY}.withExports`) : code,
    usesPackages,
    photonPackages: [...project.photonPackages],
    zodCores: [...project.zodCores],
  };
}
