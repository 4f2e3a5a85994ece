// Compiles a project so that neither its code nor its manifest shows where it is.
import { isAbsolute, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { usageError } from '../../common/errors.ts';
import { inlineSourceMapOf } from '../../common/stack.ts';
import { Compiler } from '../../modules/compile/compiler.ts';
import { Installer } from '../../modules/dependencies/installer.ts';
import { type Project, portablePath } from '../../modules/discover.ts';
import type { ClassManifest, Compiled } from '../../modules/manifest.ts';
import { ServerLog } from '../../server/log.ts';

export async function compilePortable(project: Project, external: string[], mayInstall: boolean): Promise<Compiled> {
  const compiler = new Compiler();
  const outcome = await new Installer(new ServerLog())
    .compile(compiler, { ...project, isPortable: true, external }, mayInstall)
    .finally(() => compiler.close());
  if ('code' in outcome) return outcome;
  throw usageError(outcome.error.code, outcome.error.message, outcome.error.fix);
}

/** The project's own files that have code in the bundle, which its source map lists. */
export function sourcesOf({ code, inputs }: Compiled): string[] {
  const { sources, sourceRoot } = inlineSourceMapOf(code) ?? { sources: [] };
  const urls = sources.map((source) => new URL(source, sourceRoot)).filter(({ protocol }) => protocol === 'file:');
  return urls.map((url) => fileURLToPath(url)).filter((path) => inputs[path]);
}

export function portableClasses({ classes, inputs }: Compiled, folder: string): (ClassManifest | null)[] {
  const portable = (key: string, value: unknown): unknown =>
    key === 'file' && typeof value === 'string' && isAbsolute(value) && resolve(value) in inputs
      ? portablePath(folder, value)
      : value;
  const withoutPaths = <T>(served: T): T => ({ ...served, paths: [] });
  return classes.map(
    (manifest) =>
      manifest &&
      JSON.parse(
        JSON.stringify({
          ...manifest,
          pages: manifest.pages.map(withoutPaths),
          files: manifest.files.map(withoutPaths),
          // They are for the author, whom `pack` tells.
          warnings: [],
        }),
        portable,
      ),
  );
}
