// Gives each file of a bundle its own `import.meta`, `import()` and `require`.
import type { Node } from 'typescript';
import type { Packages } from '../dependencies/packages.ts';
import { withEdits } from './edits.ts';
import { literal, RUNNING_COPY } from './running-copy-plugin.ts';
import { ts } from './typescript.ts';

const SCOPE = '__mcprig';

/** The variable in which a portable bundle holds its own folder. */
export const BUNDLE_FOLDER = '__mcprig_folder';

/** For esbuild's `define`. */
export const SCOPED_NAMES = {
  'import.meta': `${SCOPE}.meta`,
  'require.resolve': `${SCOPE}.require.resolve`,
  __dirname: `${SCOPE}.meta.dirname`,
  __filename: `${SCOPE}.meta.filename`,
};

/** Sends each `import()` or `require()` of a computed name through the file's scope, so that it resolves from that file. */
function redirectComputedImports(path: string, text: string): string {
  if (!/\b(import|require)\s*\(/.test(text)) return text;
  const file = ts.createSourceFile(path, text, ts.ScriptTarget.Latest);
  const calls: Node[] = [];
  let hasOwnRequire = false;
  const isRequire = (node: Node): boolean => ts.isIdentifier(node) && node.text === 'require';
  const visit = (node: Node): void => {
    const declares =
      ts.isVariableDeclaration(node) ||
      ts.isParameter(node) ||
      ts.isFunctionDeclaration(node) ||
      ts.isImportSpecifier(node);
    if (declares && node.name && isRequire(node.name)) hasOwnRequire = true;
    if (ts.isCallExpression(node) && node.arguments[0] && !ts.isStringLiteralLike(node.arguments[0]))
      calls.push(node.expression);
    ts.forEachChild(node, visit);
  };
  visit(file);
  const edits = calls
    .filter((callee) => callee.kind === ts.SyntaxKind.ImportKeyword || (isRequire(callee) && !hasOwnRequire))
    .map((callee) => ({ position: callee.getStart(file), text: `${SCOPE}.` }));
  return withEdits(text, edits);
}

/**
 * Adds a `moduleScope` to a file that uses its own path, as `import.meta` does. Line numbers stay the same. `portable`
 * is its path from a portable bundle's folder.
 */
export function withScope(path: string, text: string, packages: Packages, portable?: string): string {
  const redirected = redirectComputedImports(path, text);
  if (redirected === text && !/import\s*\.\s*meta|__dirname|__filename|require\.resolve/.test(text)) return text;
  const place = portable
    ? `${BUNDLE_FOLDER} + ${literal(`/${portable}`)}, {}`
    : `${literal(path)}, ${JSON.stringify(packages.foldersFor(path))}`;
  return `var ${SCOPE} = ${RUNNING_COPY}.moduleScope(${place});${redirected.replace(/^#!/, '//')}`;
}
