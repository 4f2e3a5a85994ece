// Names what is in a fetch bundle that workerd cannot run. Bun and Deno may, so these are warnings.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { groupBy } from '../../../common/group-by.ts';
import { walk } from '../../../modules/compile/callbacks/scopes.ts';
import { ts } from '../../../modules/compile/typescript.ts';
import { packageNameOf } from '../../../modules/dependencies/package-set.ts';
import { loadWarning } from '../../../modules/manifest.ts';
import { platformOf } from '../../../modules/platform-modules.ts';
import type { CompiledProject } from '../format.ts';
import type { ModulesBundle } from '../modules-bundle.ts';
import { nameOfPackage, packageFolderOf } from '../package-info.ts';
import { isNative } from '../package-tree.ts';
import { placeOfImport } from '../uncarried.ts';

/** They can be imported there, but do nothing or throw. */
const NOT_IMPLEMENTED =
  /^(node:)?(child_process|cluster|dgram|http2|inspector|repl|sqlite|v8|vm|wasi|worker_threads)(\/|$)/;
const ELSEWHERE = 'Do without it, or run the output on Bun or Deno.';

/** The line of a file's first `eval(…)`, `Function(…)` or `new Function(…)`. */
function lineOfCodeGeneration(file: string): number | undefined {
  const text = file.endsWith('.json') ? '' : readFileSync(file, 'utf8');
  if (!/\b(eval|Function)\s*\(/.test(text)) return undefined;
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  let line: number | undefined;
  walk(source, (node) => {
    const isCall = ts.isCallExpression(node) || ts.isNewExpression(node);
    // Many packages have this as their last way to find the global object.
    if (isCall && /^(eval|Function)$/.test(node.expression.getText()) && !/return this/.test(node.getText()))
      line ??= source.getLineAndCharacterOfPosition(node.getStart()).line + 1;
    return line === undefined;
  });
  return line;
}

/** The packages that `--external` leaves out, and that have native code. */
export const nativePackagesOf = ({ left }: ModulesBundle): string[] =>
  left.flatMap(({ reason, specifier, file }) =>
    reason === 'external' && file && isNative(packageFolderOf(file)) ? (packageNameOf(specifier) ?? []) : [],
  );

export function workerdWarnings({ manifest, source, external }: CompiledProject, bundle: ModulesBundle): string[] {
  const sources = manifest.sources.map((file) => join(source.folder, file));
  const imports = bundle.platformImports.filter(
    ({ specifier }) => NOT_IMPLEMENTED.test(specifier) || platformOf(specifier) === 'Bun',
  );
  const own = imports.flatMap(({ specifier, importer }) => {
    const place = placeOfImport(specifier, sources, source.path);
    const fix = platformOf(specifier) ? 'Do without it, or run the output on Bun.' : ELSEWHERE;
    return importer ? [] : loadWarning(place, `${specifier} does not work on Workers.`, fix);
  });
  const generating = sources.flatMap((file) => {
    const line = lineOfCodeGeneration(file);
    return line ? loadWarning({ file, line }, 'Workers cannot run text as code.', ELSEWHERE) : [];
  });
  const inPackages = bundle.packageFiles.flatMap((file) =>
    [
      ...imports.flatMap(({ specifier, importer }) => (importer === file ? specifier : [])),
      ...(lineOfCodeGeneration(file) ? ['code generation'] : []),
    ].map((what) => ({ what, name: nameOfPackage(bundle.importedAs.get(file) ?? file) })),
  );
  const packages = Array.from(
    groupBy(inPackages, ({ name }) => name),
    ([name, uses]) =>
      `The package ${name} uses what does not work on Workers: ${[...new Set(uses.map(({ what }) => what))].sort().join(', ')}. A call that reaches that code fails there, so try it with wrangler dev.`,
  );
  const native = nativePackagesOf(bundle);
  const leftOut = external.map((name) =>
    native.includes(name)
      ? `The package ${name} has native code, so this server will not run on Workers. On Bun or Deno, install it beside the output.`
      : `The package ${name} is not in the output, so install it beside that. On Workers it fails if it reads its own files.`,
  );
  return [...new Set([...own, ...generating, ...packages.sort(), ...leftOut])];
}
