// `serve` reads the source to find an `authenticate` that would never run. A packed server has none, so it is read here.
import { readFileSync } from 'node:fs';
import type { Node } from 'typescript';
import { ToolkitError } from '../../common/errors.ts';
import { ts } from '../../modules/compile/typescript.ts';
import { type Project, portablePath } from '../../modules/discover.ts';
import { IgnoredAuthenticate } from '../../modules/load/ignored-authenticate.ts';
import type { PackedManifest } from '../../modules/packed.ts';

const isExported = (node: Node): boolean =>
  ts.canHaveModifiers(node) && Boolean(node.modifiers?.some(({ kind }) => kind === ts.SyntaxKind.ExportKeyword));

/** The name and code of each function that these declarations define. */
const functionsIn = (nodes: readonly Node[]): [name: string, code: string][] =>
  nodes.flatMap((node): [string, string][] => {
    if (ts.isVariableStatement(node)) return functionsIn(node.declarationList.declarations);
    const value = ts.isVariableDeclaration(node) || ts.isPropertyDeclaration(node) ? node.initializer : node;
    const name = ts.getNameOfDeclaration(node as never)?.getText();
    return name && value && ts.isFunctionLike(value) ? [[name, value.getText()]] : [];
  });

function refuseIn(file: string, sources: string[]): void {
  const { statements } = ts.createSourceFile(file, readFileSync(file, 'utf8'), ts.ScriptTarget.Latest, true);
  const ignored = new IgnoredAuthenticate(file, sources);
  const listed = statements
    .filter(ts.isExportDeclaration)
    .flatMap(({ exportClause }) => (exportClause && ts.isNamedExports(exportClause) ? exportClause.elements : []));
  for (const [name, code] of functionsIn(statements.filter(isExported))) ignored.refuse('export', name, code);
  for (const [local, code] of functionsIn(statements))
    for (const { name, propertyName = name } of listed)
      if (propertyName.text === local) ignored.refuse('export', name.text, code);
  ignored.refuseAtTopLevel({});
  for (const [name, code] of functionsIn(statements.filter(ts.isClassDeclaration).flatMap(({ members }) => members)))
    ignored.refuse('class member', name, code);
}

export function refusalIfOpen({ files, folder }: Project, sources: string[]): PackedManifest['refusalIfOpen'] {
  for (const file of files) {
    try {
      refuseIn(file, sources);
    } catch (error) {
      if (!(error instanceof ToolkitError)) throw error;
      return { message: error.message.replace(file, portablePath(folder, file)), fix: error.fix };
    }
  }
  return undefined;
}
