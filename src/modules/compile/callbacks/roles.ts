// Reads from the syntax around a function what it is for.
import type { Node } from 'typescript';
import type { FunctionRole } from '../../../server/execution/attribution/callbacks.ts';
import { ts } from '../typescript.ts';
import { isAssignment, stateAt } from './lazy-init.ts';
import { isPromiseExecutor, isResolver, takesPendingCalls } from './queues.ts';
import {
  calleeName,
  declarationOf,
  enclosingFunction,
  findUnder,
  isInside,
  isTransparent,
  referencesTo,
  walk,
} from './scopes.ts';

const REGISTERS_LISTENER = /^(on|(add|prepend)\w*Listener|[ps]?subscribe|watch|setInterval)$/i;
const QUEUES = /^(push|unshift|add|enqueue)$/;
const SCHEDULES = /^(setTimeout|setImmediate|setInterval|nextTick|on|once)$/;
/** These run their function at once, often in a hot loop, where tracking would cost time and change nothing. */
const ARRAY_METHODS = /^(map|flatMap|filter|find(Last)?(Index)?|some|every|reduce(Right)?|sort|toSorted)$/;

/** The declarations outside `code` of the variables that it uses. */
function capturedBy(code: Node): Node[] {
  const captured: Node[] = [];
  walk(code, (node) => {
    const declaration = declarationOf(node);
    if (declaration && !isInside(declaration, code)) captured.push(declaration);
    return !ts.isTypeNode(node);
  });
  return captured;
}

/** A local function that is only ever called works for whoever calls it. A constructor must stay its instances' `constructor`. */
function isLocalHelperOrClass(declaration: Node): boolean {
  const references = referencesTo(declaration);
  const isCalled = (name: Node): boolean => ts.isCallExpression(name.parent) && name.parent.expression === name;
  const isClass = ({ parent }: Node): boolean =>
    (ts.isPropertyAccessExpression(parent) && parent.name.text === 'prototype') ||
    (ts.isNewExpression(parent) && declarationOf(parent.expression) === declaration);
  return references.every(isCalled) || references.some(isClass);
}

/** Whether `code` can reach a call's members or fail a call, and can run at a time when its context is another call's. */
export function needsTracking(code: Node): boolean {
  let outer = code;
  while (isTransparent(outer.parent)) outer = outer.parent;
  const { parent } = outer;
  const variable = ts.isFunctionDeclaration(code) ? code : ts.isVariableDeclaration(parent) && parent;
  if (isPromiseExecutor(outer) || (variable && isLocalHelperOrClass(variable))) return false;
  if (ts.isCallExpression(parent)) {
    const isAsync =
      ts.canHaveModifiers(code) && ts.getModifiers(code)?.some(({ kind }) => kind === ts.SyntaxKind.AsyncKeyword);
    const isArrayCallback =
      parent.arguments[0] === outer &&
      ts.isPropertyAccessExpression(parent.expression) &&
      ARRAY_METHODS.test(calleeName(parent));
    if (parent.expression === outer || (isArrayCallback && !isAsync)) return false;
    if (SCHEDULES.test(calleeName(parent))) return true;
  }
  const isThis = ({ kind }: Node): boolean => kind === ts.SyntaxKind.ThisKeyword || kind === ts.SyntaxKind.SuperKeyword;
  return findUnder(code, isThis) !== undefined || capturedBy(code).length > 0;
}

/** `invoked` is a use that says nothing about who else may get the function. */
type Use = FunctionRole | 'invoked';

interface Facts {
  isInLazyInit: boolean;
  /** It uses a parameter or variable of the function around it, and so is probably about that one call. */
  capturesLocals: boolean;
}

function roleAt(value: Node, facts: Facts, isInLiteral = false): Use {
  const { parent } = value;
  if (ts.isCallExpression(parent) || ts.isNewExpression(parent)) {
    if (parent.expression === value) return 'invoked';
    const name = calleeName(parent);
    const isOption = ts.isNewExpression(parent) || (isInLiteral && !QUEUES.test(name));
    if (facts.isInLazyInit && name === 'set') return 'reusable';
    if (facts.isInLazyInit && isOption) return 'handler';
    if (isOption) return 'unknown';
    return REGISTERS_LISTENER.test(name) ? 'listener' : 'callback';
  }
  if (ts.isBinaryExpression(parent) && isAssignment(parent) && parent.right === value) {
    if (/\.on[a-z]+$/.test(parent.left.getText()) && !/^this\.\w+$/.test(parent.left.getText())) return 'listener';
    const isStored = !facts.capturesLocals && stateAt(parent.left)?.kind === 'single';
    return facts.isInLazyInit || isStored ? 'reusable' : 'unknown';
  }
  if (ts.isVariableDeclaration(parent)) return roleOfVariable(parent, facts, isInLiteral);
  if (ts.isPropertyDeclaration(parent)) return 'reusable';
  if (ts.isPropertyAssignment(parent) || ts.isShorthandPropertyAssignment(parent))
    return roleAt(parent.parent, facts, true);
  if (ts.isArrayLiteralExpression(parent)) return roleAt(parent, facts, true);
  const passesOn = isTransparent(parent) || ts.isConditionalExpression(parent) || ts.isBinaryExpression(parent);
  return passesOn ? roleAt(parent, facts, isInLiteral) : 'unknown';
}

/** A function in a local variable is judged by where that variable is used. Uses by other variables are not followed. */
function roleOfVariable(declaration: Node, facts: Facts, isInLiteral = false): Use {
  const isHolder = (node: Node): boolean =>
    ts.isVariableDeclaration(node) || ts.isCallLikeExpression(node) || ts.isStatement(node);
  const uses = referencesTo(declaration).map((reference) => {
    const holder = ts.findAncestor(reference, isHolder);
    return holder && ts.isVariableDeclaration(holder) ? 'unknown' : roleAt(reference, facts, isInLiteral);
  });
  return (['reusable', 'handler', 'listener', 'unknown'] as const).find((use) => uses.includes(use)) ?? 'callback';
}

export function roleOf(code: Node, isInLazyInit: boolean): FunctionRole {
  const captured = capturedBy(code);
  const holder = ts.findAncestor(code.parent, (node) => ts.isFunctionLike(node) || ts.isPropertyDeclaration(node));
  const facts = {
    isInLazyInit: isInLazyInit || (holder !== undefined && ts.isPropertyDeclaration(holder)),
    capturesLocals: captured.some(enclosingFunction),
  };
  const use = ts.isFunctionDeclaration(code) ? roleOfVariable(code, facts) : roleAt(code, facts);
  const settlesOwnPromise = captured.some(isResolver);
  if (!settlesOwnPromise && use !== 'reusable' && takesPendingCalls(code)) return 'dispatcher';
  if (use === 'listener') return use;
  if (settlesOwnPromise) return 'continuation';
  return use === 'invoked' ? 'callback' : use;
}
