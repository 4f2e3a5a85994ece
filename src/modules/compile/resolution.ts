import type { Node, Program, Type } from 'typescript';
import { loadError } from '../manifest.ts';
import { isForeign, placeOf } from './program.ts';
import { ts } from './typescript.ts';

/** The checker treats a type that it cannot find as `any`, and only this name tells the two apart. */
export const isUnresolved = (type: Type): boolean =>
  'intrinsicName' in type && (type.intrinsicName === 'error' || type.intrinsicName === 'unresolved');

export const UNRESOLVED_FIX = `Import or declare the type, or install the package that has it. For one of Node's, install @types/node and start the file with /// <reference types="node" />.`;

/**
 * Checks that every name in a written type resolves. The resulting type does not show this: `Partial<Missing>` and
 * `extends Missing` only give a schema that checks too little.
 */
export function requireResolved(program: Program, root: Node, seen = new Set<Node>()): void {
  const checker = program.getTypeChecker();
  const visit = (node: Node): void => {
    if (seen.has(node) || ts.isMethodSignature(node) || ts.isMethodDeclaration(node)) return;
    seen.add(node);
    // Children first, so that the error for `Partial<Missing>` names `Missing`.
    if (!ts.isTypeLiteralNode(node)) ts.forEachChild(node, visit);
    const name = ts.isTypeReferenceNode(node)
      ? node.typeName
      : ts.isExpressionWithTypeArguments(node)
        ? node.expression
        : undefined;
    if (name || ts.isImportTypeNode(node) || ts.isTypeQueryNode(node)) {
      if (isUnresolved(checker.getTypeAtLocation(node))) {
        throw loadError(placeOf(node), `The type ${(name ?? node).getText()} does not resolve.`, UNRESOLVED_FIX);
      }
      const symbol = name && checker.getSymbolAtLocation(name);
      const target = symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
      for (const declaration of target?.declarations ?? []) {
        if (isForeign(program, declaration)) continue;
        // Members are checked if the schema reaches them. `Pick` may well leave a broken one out.
        if (ts.isInterfaceDeclaration(declaration)) declaration.heritageClauses?.forEach(visit);
        else if (ts.isTypeAliasDeclaration(declaration)) visit(declaration.type);
      }
    }
  };
  visit(root);
}
