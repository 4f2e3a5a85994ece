// Finds the code that runs once to fill something which outlives a call:
//
//   this.db ??= connect();
//   if (!pools.has(name)) pools.set(name, connect(name));
//   if (this.db) return this.db;  …  this.db = await connect();
import type { IfStatement, Node } from 'typescript';
import { ts } from '../typescript.ts';
import {
  calleeName,
  declarationOf,
  enclosingFunction,
  findUnder,
  isInside,
  isNotFunction,
  unwrapped,
} from './scopes.ts';

/** `keyed` fills one entry of a map, perhaps the caller's own. `single` fills what all callers share. */
export type LazyInit = 'single' | 'keyed';

/** A field of `this` or an outer variable, or something in one. */
interface State {
  /** Such as `this.pools`. */
  root: string;
  kind: LazyInit;
}

const { SyntaxKind } = ts;

const operatorOf = (node: Node): number | undefined =>
  ts.isBinaryExpression(node) ? node.operatorToken.kind : undefined;

const isLazyAssignment = (node: Node): boolean =>
  operatorOf(node) === SyntaxKind.QuestionQuestionEqualsToken || operatorOf(node) === SyntaxKind.BarBarEqualsToken;

export const isAssignment = (node: Node): boolean =>
  operatorOf(node) === SyntaxKind.EqualsToken || isLazyAssignment(node);

export function stateAt(given: Node, followsLocals = true): State | undefined {
  const node = unwrapped(given);
  if (ts.isAwaitExpression(node)) return stateAt(node.expression, followsLocals);
  if (ts.isPropertyAccessExpression(node)) {
    const isField = unwrapped(node.expression).kind === SyntaxKind.ThisKeyword;
    return isField ? { root: `this.${node.name.text}`, kind: 'single' } : stateAt(node.expression, followsLocals);
  }
  if (
    ts.isElementAccessExpression(node) ||
    (ts.isCallExpression(node) && /^(get|has|set|add)$/.test(calleeName(node)))
  ) {
    const container = stateAt(node.expression, followsLocals);
    return container && { ...container, kind: 'keyed' };
  }
  const declaration = declarationOf(node);
  const scope = enclosingFunction(node);
  if (!declaration || !scope) return undefined;
  if (!isInside(declaration, scope)) return { root: node.getText(), kind: 'single' };
  // As in `let pool = this.pools.get(name); if (!pool) …`.
  const initial = followsLocals && ts.isVariableDeclaration(declaration) && declaration.initializer;
  return initial ? stateAt(initial, false) : undefined;
}

/** The states that a condition finds absent when it is true or, if `negated`, when it is false. */
function absentIf(given: Node, negated: boolean): State[] {
  const node = unwrapped(given);
  if (ts.isPrefixUnaryExpression(node) && node.operator === SyntaxKind.ExclamationToken)
    return absentIf(node.operand, !negated);
  if (!ts.isBinaryExpression(node)) return negated ? [stateAt(node) ?? []].flat() : [];
  const operator = node.operatorToken.getText();
  if (operator === '&&' || operator === '||') return [node.left, node.right].flatMap((side) => absentIf(side, negated));
  if (operator === 'in')
    return negated ? [stateAt(node.right) ?? []].flat().map(({ root }) => ({ root, kind: 'keyed' })) : [];
  const comparesWithNothing = /^[!=]==?$/.test(operator) && /^(null|undefined|false)$/.test(node.right.getText());
  return comparesWithNothing ? absentIf(node.left, operator.startsWith('=') !== negated) : [];
}

/** The method of its own class that `node` calls. */
function methodCalledBy(node: Node): Node | undefined {
  if (!ts.isCallExpression(node) || !ts.isPropertyAccessExpression(node.expression)) return undefined;
  const { expression, name } = node.expression;
  const members = expression.kind === SyntaxKind.ThisKeyword ? ts.findAncestor(node, ts.isClassLike)?.members : [];
  return members?.find((member) => member.name?.getText() === name.text);
}

function writes(region: Node, state: State, followsCalls = true): boolean {
  const { root } = state;
  const isWrite = (node: Node): boolean => {
    const method = followsCalls && methodCalledBy(node);
    if (method) return writes(method, state, false);
    if (ts.isBinaryExpression(node) && isAssignment(node)) return stateAt(node.left, false)?.root === root;
    return /^(set|add)$/.test(calleeName(node)) && stateAt(node, false)?.root === root;
  };
  return isWrite(region) || findUnder(region, isWrite) !== undefined;
}

const filledBy = (regions: readonly Node[], absent: State[]): LazyInit | undefined =>
  absent.find((state) => regions.some((region) => writes(region, state)))?.kind;

/** The states that `if (state) return state` or `if (state) return` leaves the rest of its block to fill. */
function absentAfter({ expression, thenStatement }: IfStatement): State[] {
  const last = ts.isBlock(thenStatement) ? thenStatement.statements.at(-1) : thenStatement;
  if (!last || !ts.isReturnStatement(last)) return [];
  if (!last.expression) return absentIf(expression, true);
  const returned = stateAt(last.expression);
  const isReturned = (node: Node): boolean => stateAt(node)?.root === returned?.root;
  return returned && (isReturned(expression) || findUnder(expression, isReturned, isNotFunction)) ? [returned] : [];
}

/** The children of `node` that are lazy initialisation. */
export function lazyRegionsOf(node: Node): [region: Node, kind: LazyInit][] {
  const found = (regions: readonly Node[], kind: LazyInit | undefined): [Node, LazyInit][] =>
    kind ? regions.map((region) => [region, kind]) : [];
  const guarded = (region: Node | undefined, condition: Node, negated: boolean): [Node, LazyInit][] =>
    region ? found([region], filledBy([region], absentIf(condition, negated))) : [];

  if (ts.isBinaryExpression(node)) {
    if (isLazyAssignment(node)) return found([node.right], stateAt(node.left)?.kind);
    return /^(\?\?|\|\|)$/.test(node.operatorToken.getText())
      ? found([node.right], filledBy([enclosingFunction(node) ?? node], absentIf(node.left, true)))
      : [];
  }
  // As in `once(() => connect())`.
  if (
    (ts.isArrowFunction(node) || ts.isFunctionExpression(node)) &&
    /^(once|memoi[sz]e|lazy)$/.test(calleeName(node.parent))
  ) {
    const isFirstArgument = ts.isCallExpression(node.parent) && node.parent.arguments[0] === node;
    return found([node.body], isFirstArgument ? 'keyed' : undefined);
  }
  if (ts.isIfStatement(node))
    return [
      ...guarded(node.thenStatement, node.expression, false),
      ...guarded(node.elseStatement, node.expression, true),
    ];
  if (!ts.isBlock(node)) return [];
  return node.statements.flatMap((statement, index) => {
    const absent = ts.isIfStatement(statement) ? absentAfter(statement) : [];
    const rest = absent.length > 0 ? node.statements.slice(index + 1) : [];
    return found(rest, filledBy(rest, absent));
  });
}
