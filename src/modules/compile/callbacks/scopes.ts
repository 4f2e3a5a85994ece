// Which function declares a name. Block scopes are ignored: no question asked here depends on them.
import type { Identifier, Node, SignatureDeclaration } from 'typescript';
import { ts } from '../typescript.ts';

/** Visits the nodes under `root`, skipping the children of any for which `visit` returns false. */
export function walk(root: Node, visit: (node: Node) => boolean | undefined): void {
  ts.forEachChild(root, (child) => {
    if (visit(child) !== false) walk(child, visit);
  });
}

export function findUnder(root: Node, test: (node: Node) => boolean, enter = (_node: Node) => true): Node | undefined {
  return ts.forEachChild(root, (child) =>
    test(child) ? child : enter(child) ? findUnder(child, test, enter) : undefined,
  );
}

export const isNotFunction = (node: Node): boolean => !ts.isFunctionLike(node);

export const enclosingFunction = (node: Node): SignatureDeclaration | undefined =>
  ts.findAncestor(node.parent, ts.isFunctionLike);

const declaredIdentifier = (node: Node): Identifier | undefined => {
  const declares =
    ts.isVariableDeclaration(node) ||
    ts.isParameter(node) ||
    ts.isBindingElement(node) ||
    ts.isFunctionDeclaration(node) ||
    ts.isClassDeclaration(node) ||
    ts.isImportClause(node) ||
    ts.isImportSpecifier(node) ||
    ts.isNamespaceImport(node);
  return declares && node.name && ts.isIdentifier(node.name) ? node.name : undefined;
};

const declarations = new WeakMap<Node, Map<string, Node>>();

function declarationsIn(scope: Node): Map<string, Node> {
  const known = declarations.get(scope);
  if (known) return known;
  const names = new Map<string, Node>();
  walk(scope, (node) => {
    const name = declaredIdentifier(node);
    if (name) names.set(name.text, node);
    return isNotFunction(node);
  });
  declarations.set(scope, names);
  return names;
}

/** Whether an identifier uses a variable, and is not the name of a declaration or a property. */
export const isReference = (name: Identifier): boolean =>
  !('name' in name.parent && name.parent.name === name) || ts.isShorthandPropertyAssignment(name.parent);

/** The declaration of the variable that `node` reads or writes. Nothing for a global, a property's name or any other node. */
export function declarationOf(node: Node): Node | undefined {
  if (!ts.isIdentifier(node) || !isReference(node)) return undefined;
  const { parent } = node;
  const scope = ts.findAncestor(
    parent,
    (ancestor) => (ts.isFunctionLike(ancestor) || ts.isSourceFile(ancestor)) && declarationsIn(ancestor).has(node.text),
  );
  return scope && declarationsIn(scope).get(node.text);
}

const references = new WeakMap<Node, Map<Node, Node[]>>();

/** The identifiers that read or write a declared variable. */
export function referencesTo(declaration: Node): Node[] {
  const file = declaration.getSourceFile();
  const index = references.get(file) ?? new Map<Node, Node[]>();
  if (!references.has(file)) {
    references.set(file, index);
    walk(file, (node) => {
      const target = declarationOf(node);
      if (target) index.get(target)?.push(node) ?? index.set(target, [node]);
      return true;
    });
  }
  return index.get(declaration) ?? [];
}

export const isInside = (node: Node, ancestor: Node): boolean => node.pos >= ancestor.pos && node.end <= ancestor.end;

/** Whether `node` is syntax that only passes on the value of the expression in it. */
export const isTransparent = (node: Node): boolean =>
  ts.isParenthesizedExpression(node) ||
  ts.isAsExpression(node) ||
  ts.isSatisfiesExpression(node) ||
  ts.isNonNullExpression(node);

export function unwrapped(node: Node): Node {
  return isTransparent(node) && 'expression' in node ? unwrapped(node.expression as Node) : node;
}

/** `db.query(…)` and `query(…)` both give `query`. */
export function calleeName(node: Node): string {
  if (!ts.isCallExpression(node) && !ts.isNewExpression(node)) return '';
  const callee = unwrapped(node.expression);
  const name = ts.isPropertyAccessExpression(callee) ? callee.name : callee;
  return ts.isIdentifier(name) ? name.text : '';
}
