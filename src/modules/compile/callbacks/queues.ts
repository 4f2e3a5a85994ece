// Finds the code that does other calls' work: it takes their jobs from a field, or settles their promises.
import type { Node } from 'typescript';
import { ts } from '../typescript.ts';
import { isAssignment, stateAt } from './lazy-init.ts';
import { calleeName, declarationOf, enclosingFunction, findUnder, isNotFunction, walk } from './scopes.ts';

export const isPromiseExecutor = (node: Node): boolean =>
  ts.isNewExpression(node.parent) && calleeName(node.parent) === 'Promise';

/** Whether a declaration is a promise's `resolve` or `reject`. */
export function isResolver(declaration: Node): boolean {
  if (ts.isParameter(declaration)) return isPromiseExecutor(declaration.parent);
  const source = ts.isBindingElement(declaration) ? declaration.parent.parent.initializer : undefined;
  return source !== undefined && calleeName(source) === 'withResolvers';
}

const isResolverName = (node: Node): boolean => {
  const declaration = declarationOf(node);
  return declaration !== undefined && isResolver(declaration);
};

/** The state that `node` puts a value into, if that value holds a promise's resolver. */
function holderOfResolver(node: Node): string | undefined {
  const isStore = ts.isCallExpression(node) && /^(push|unshift|set|add)$/.test(calleeName(node));
  const target = isStore ? node.expression : ts.isBinaryExpression(node) && isAssignment(node) && node.left;
  return target && findUnder(node, isResolverName, isNotFunction) ? stateAt(target, false)?.root : undefined;
}

const pendingCalls = new WeakMap<Node, Set<string>>();

/** Whether `code` reads a field or variable in which this file keeps the resolvers of waiting calls. */
export function takesPendingCalls(code: Node): boolean {
  const file = code.getSourceFile();
  const roots = pendingCalls.get(file) ?? new Set<string>();
  if (!pendingCalls.has(file)) {
    pendingCalls.set(file, roots);
    walk(file, (node) => {
      const root = holderOfResolver(node);
      if (root) roots.add(root);
      return true;
    });
  }
  const takes = (node: Node): boolean => {
    const isRead = ts.isElementAccessExpression(node) || /^(get|shift|pop|splice)$/.test(calleeName(node));
    return isRead && 'expression' in node && roots.has(stateAt(node.expression as Node, false)?.root ?? '');
  };
  return roots.size > 0 && findUnder(code, takes, isNotFunction) !== undefined;
}

/** A public method is a tool, and what it does with a queue is its own caller's doing. */
function isInTool(node: Node): boolean {
  const method = enclosingFunction(node);
  if (!method || !ts.isMethodDeclaration(method) || /^[_#]/.test(method.name.getText())) return false;
  const isDefaultExport =
    ts.isClassLike(method.parent) && ts.getCombinedModifierFlags(method.parent) & ts.ModifierFlags.Default;
  return (
    Boolean(isDefaultExport) && !(ts.getCombinedModifierFlags(method) & ts.ModifierFlags.NonPublicAccessibilityModifier)
  );
}

/** A loop that empties a queue which outlives the call, as in `while (this.jobs.length) run(this.jobs.shift())`. */
export function isWorkerLoop(node: Node): boolean {
  const dequeues = (inner: Node): boolean =>
    ts.isCallExpression(inner) && /^(shift|splice)$/.test(calleeName(inner)) && stateAt(inner.expression) !== undefined;
  return (
    ts.isIterationStatement(node, false) && !isInTool(node) && findUnder(node, dequeues, isNotFunction) !== undefined
  );
}
