// Reads `@isolated`. A thread has its own instance of the class, so this finds the fields that the method uses, and
// refuses one whose changes would be lost or missed.
import type { Declaration, Node, Program, Type } from 'typescript';
import { limits } from '../../common/limits.ts';
import { type ClassManifest, loadError } from '../manifest.ts';
import { isData } from './data-types.ts';
import { isSwitchedOff } from './doc-comment.ts';
import { docsOf, type PlacedTag } from './docs.ts';
import { isForeign, placeOf } from './program.ts';
import { ts } from './typescript.ts';
import { descendantsOf, isAssignment } from './unstored-state.ts';

const MUTATORS = /^(set|add|delete|clear|push|pop|shift|unshift|splice|sort|reverse|fill|copyWithin)$/;

/** The cap that the tag gives, or nothing if the tag is turned off. */
export function memoryCapOf(tag: PlacedTag): number | undefined {
  if (isSwitchedOff(tag)) return undefined;
  const text = tag.text.split('\n', 1)[0]?.trim();
  if (!text) return limits.isolatedBytes;
  const [, amount, unit = ''] = /^(\d{1,5}(?:\.\d+)?) ?([MG])i?B$/i.exec(text) ?? [];
  const mebibytes = Math.round(Number(amount) * (unit.toUpperCase() === 'G' ? 1024 : 1));
  if (mebibytes >= 64) return mebibytes * 1024 * 1024;
  const message = `"${text}" in @${tag.spelling} is not a memory limit of 64MB or more.`;
  throw loadError(tag.place, message, 'Write it like @isolated 2GB, or with nothing after it.');
}

/** The class's own members, with those that they override, by name. */
type Members = Map<string, Declaration[]>;

function membersOf(program: Program, type: Type, isStatic: boolean): Members {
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
function usesFrom(members: Members, methods: string[]): ReturnType<typeof usesIn> {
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

/** Completes the `isolation` of each of the class's members that has one. */
export function checkIsolation(program: Program, type: Type, manifest: ClassManifest): void {
  const checker = program.getTypeChecker();
  const stored = [
    ...(manifest.state?.fields.map(({ name }) => name) ?? []),
    ...(manifest.storedSettings ? ['settings'] : []),
  ];
  for (const { method, isStatic, isolation } of manifest.members) {
    if (!isolation) continue;
    const members = membersOf(program, type, isStatic);
    const uses = usesFrom(members, [method]);
    const catalog = uses.find(({ name }) => name === 'catalog' && !members.get(name)?.length);
    if (catalog)
      throw loadError(
        placeOf(catalog.node),
        `The @isolated method ${method} cannot use this.catalog, since a function cannot leave its thread.`,
        'Change the catalog in a method without the tag.',
      );
    const isUsed = (name: string, among = uses): boolean => among.some((use) => (use.name ?? name) === name);
    const withStart = usesFrom(members, [method, 'onInitialize']);
    // They are copied together, since two of them may share an object.
    isolation.storedFields = !isStatic && stored.some((name) => isUsed(name, withStart)) ? stored : [];
    const siblings = manifest.members.filter((each) => each.isStatic === isStatic).map((each) => each.method);
    const usesInCalls = usesFrom(members, siblings);
    for (const [name, [field]] of members) {
      if (!field || isCode(field) || isTransient(field) || (!isStatic && stored.includes(name)) || !isUsed(name))
        continue;
      const holdsData = isData(checker, checker.getTypeAtLocation(field));
      const write = usesInCalls.find((use) => use.name === name && isWrite(use.node, holdsData));
      if (write)
        throw loadError(
          placeOf(write.node),
          `This changes the field ${name}, but the @isolated method ${method} has a copy of it in each thread.`,
          `${isStatic ? 'Use' : 'Mark the class @stateful, use'} this.memory, or mark the field /** @transient */ if each thread may have its own.`,
        );
      if (holdsData && !name.startsWith('#')) isolation.constantFields.push(name);
    }
  }
}
