// Finds the fields that a class's methods use and change, also through its other methods.
import type { Declaration, Node, Program, Type } from 'typescript';
import type { ChangedField, ClassManifest } from '../manifest.ts';
import { isData } from './data-types.ts';
import { docsOf } from './docs.ts';
import { isForeign, placeOf } from './program.ts';
import { ts } from './typescript.ts';
import { descendantsOf, isAssignment } from './unstored-state.ts';

const MUTATORS = /^(set|add|delete|clear|push|pop|shift|unshift|splice|sort|reverse|fill|copyWithin)$/;

/** The class's own members, with those that they override, by name. */
type Members = Map<string, Declaration[]>;

export function membersOf(program: Program, type: Type, isStatic: boolean): Members {
  const checker = program.getTypeChecker();
  const members: Members = new Map();
  const types = [type];
  for (const each of types) {
    const declared = checker.getDeclaredTypeOfSymbol(each.symbol);
    if (declared.isClassOrInterface()) types.push(...checker.getBaseTypes(declared).filter(({ symbol }) => symbol));
    for (const { name, declarations = [] } of (isStatic ? checker.getTypeOfSymbol(each.symbol) : each).getProperties())
      members.set(name, [...(members.get(name) ?? []), ...declarations.filter((node) => !isForeign(program, node))]);
  }
  return members;
}

/** Each `this.name` and `const { name } = this` in a node. A `this` that goes elsewhere has no name. */
function usesIn(root: Node): { name: string | undefined; node: Node }[] {
  return descendantsOf(root)
    .filter(({ kind }) => kind === ts.SyntaxKind.ThisKeyword || kind === ts.SyntaxKind.SuperKeyword)
    .flatMap((self): ReturnType<typeof usesIn> => {
      let { parent } = self;
      while (ts.isAssertionExpression(parent) || ts.isParenthesizedExpression(parent)) parent = parent.parent;
      if (ts.isPropertyAccessExpression(parent)) return [{ name: parent.name.text, node: parent }];
      if (!ts.isVariableDeclaration(parent) || !ts.isObjectBindingPattern(parent.name))
        return [{ name: undefined, node: parent }];
      return parent.name.elements.map((node) => ({ name: (node.propertyName ?? node.name).getText(), node }));
    });
}

/** The uses in these methods, and in the methods, accessors and function fields that they use in turn. */
export function usesFrom(members: Members, methods: string[]): ReturnType<typeof usesIn> {
  const names = new Set(methods);
  const uses: ReturnType<typeof usesIn> = [];
  for (const name of names) {
    const code = (members.get(name) ?? []).filter((node) =>
      ts.isFunctionLike(ts.isPropertyDeclaration(node) ? node.initializer : node),
    );
    for (const use of code.flatMap(usesIn)) {
      uses.push(use);
      if (use.name !== undefined) names.add(use.name);
    }
  }
  return uses;
}

/** Whether a use assigns to the field or, where the field holds data, changes what is in it. */
function isWrite(use: Node, holdsData: boolean): boolean {
  const { parent } = use;
  if (ts.isBinaryExpression(parent)) return parent.left === use && isAssignment(parent.operatorToken);
  if (ts.isPostfixUnaryExpression(parent) || ts.isDeleteExpression(parent)) return true;
  if (ts.isPrefixUnaryExpression(parent))
    return parent.operator === ts.SyntaxKind.PlusPlusToken || parent.operator === ts.SyntaxKind.MinusMinusToken;
  if (ts.isCallExpression(parent))
    return parent.expression === use && ts.isPropertyAccessExpression(use) && MUTATORS.test(use.name.text);
  const isPart = ts.isPropertyAccessExpression(parent) || ts.isElementAccessExpression(parent);
  return (
    ((holdsData && isPart) || ts.isNonNullExpression(parent)) && parent.expression === use && isWrite(parent, holdsData)
  );
}

const isCode = (node: Node): boolean => ts.isMethodDeclaration(node) || ts.isAccessor(node);
const isTransient = (node: Node): boolean => docsOf(node).tags.some(({ name }) => name === 'transient');

export function holdsData(program: Program, field: Declaration): boolean {
  const checker = program.getTypeChecker();
  return isData(checker, checker.getTypeAtLocation(field));
}

type Outline = Pick<ClassManifest, 'members' | 'state' | 'storedSettings'>;

export const storedNamesOf = ({ state, storedSettings }: Outline): string[] => [
  ...(state?.fields.map(({ name }) => name) ?? []),
  ...(storedSettings ? ['settings'] : []),
];

/** The fields that are neither stored nor `@transient`, each with the places where a call changes it. */
export function plainFieldsOf(program: Program, members: Members, outline: Outline, isStatic: boolean) {
  const stored = isStatic ? [] : storedNamesOf(outline);
  const methods = outline.members.filter((each) => each.isStatic === isStatic).map(({ method }) => method);
  // Types are slow to find, so only for a use that looks like a write.
  const candidates = usesFrom(members, methods).filter(({ node }) => isWrite(node, true));
  return [...members].flatMap(([name, [field]]) => {
    if (!field || isCode(field) || isTransient(field) || stored.includes(name)) return [];
    const uses = candidates.filter((use) => use.name === name).map(({ node }) => node);
    return { name, field, writes: uses.filter((node) => isWrite(node, holdsData(program, field))) };
  });
}

/** As in `this.client ??= connect()`, which each process can do for itself. */
const isLazyStart = ({ parent }: Node): boolean =>
  ts.isBinaryExpression(parent) && /^(\?\?|\|\|)=$/.test(parent.operatorToken.getText());

/** What another process that runs the class would miss. */
export const changedFieldsOf = (program: Program, type: Type, outline: Outline): ChangedField[] =>
  [...new Set(outline.members.map(({ isStatic }) => isStatic))]
    .flatMap((isStatic) => plainFieldsOf(program, membersOf(program, type, isStatic), outline, isStatic))
    .flatMap(({ name, writes }) => {
      const write = writes.find((node) => !isLazyStart(node));
      return write ? { name, place: placeOf(write) } : [];
    });
