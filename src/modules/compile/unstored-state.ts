// Finds what a class's code puts in a field, and what it keeps outside its fields.
import type { Declaration, Expression, Node, Program, SourceFile, VariableDeclaration } from 'typescript';
import type { SourceLocation } from '../manifest.ts';
import { isForeign, placeOf } from './program.ts';
import { ts } from './typescript.ts';

export interface Write {
  value: Expression;
  /** It replaces the field's value, where others add to it. */
  isWhole: boolean;
  isInConstructor: boolean;
}

/** Why the stored fields are not all of a class's state. `text` follows "The class". */
export interface Cause {
  place: SourceLocation;
  text: string;
}

const ADDS = /^(set|add|push|unshift)$/;
const READS_FILES = /^((readFile|readJson|readdir)(Sync)?|createReadStream)$/;
const STATELESS_CLASS = /^(Date|RegExp|URL|Text(En|De)coder|Intl\.\w+)$/;
const KEEPS_RUNNING = /^(setInterval|spawn|fork|watchFile|create(Server|Socket|Connection))$/;

export const descendantsOf = (root: Node): Node[] => {
  const nodes = [root];
  for (const node of nodes) ts.forEachChild(node, (child) => void nodes.push(child));
  return nodes;
};

export function writesOf(name: string, field: Declaration): Write[] {
  const isField = (node: Node): boolean =>
    ts.isPropertyAccessExpression(node) &&
    node.name.text === name &&
    node.expression.kind === ts.SyntaxKind.ThisKeyword;
  return descendantsOf(ts.findAncestor(field, ts.isClassLike) ?? field)
    .filter(isField)
    .flatMap((use) => {
      const { parent } = use;
      const target = ts.isElementAccessExpression(parent) || ts.isPropertyAccessExpression(parent) ? parent : use;
      const { parent: around } = target;
      const isAdding = ts.isPropertyAccessExpression(target) && target !== use && ADDS.test(target.name.text);
      const values =
        ts.isBinaryExpression(around) && around.left === target && isAssignment(around.operatorToken)
          ? [around.right]
          : isAdding && ts.isCallExpression(around)
            ? around.arguments
            : [];
      const isInConstructor = ts.isConstructorDeclaration(ts.findAncestor(use, ts.isFunctionLike) ?? use);
      return values.map((value) => ({ value, isWhole: target === use, isInConstructor }));
    });
}

export const isAssignment = ({ kind }: Node): boolean =>
  kind >= ts.SyntaxKind.FirstAssignment && kind <= ts.SyntaxKind.LastAssignment;

function causeIn(node: Node): string | undefined {
  if (!ts.isCallExpression(node)) return undefined;
  const { expression: called } = node;
  const isMember = ts.isPropertyAccessExpression(called);
  if (isMember && called.expression.kind === ts.SyntaxKind.ThisKeyword) return undefined;
  const name = (isMember ? called.name : called).getText();
  if (READS_FILES.test(name)) return 'reads files';
  return KEEPS_RUNNING.test(name) ? `calls ${name}()` : undefined;
}

/** As in `const client = new Client()` and `const cache = new Map()`, but not a table of constants. */
function makesState({ initializer: value }: VariableDeclaration): boolean {
  if (!value || !ts.isNewExpression(value)) return false;
  const name = value.expression.getText();
  return /^(Map|Set)$/.test(name) ? !value.arguments?.length : !STATELESS_CLASS.test(name);
}

function topLevelVariableOf(file: SourceFile): Cause | undefined {
  const [variable] = file.statements
    .filter(ts.isVariableStatement)
    .flatMap(({ declarationList: { flags, declarations } }) =>
      flags & ts.NodeFlags.Const ? declarations.filter(makesState) : declarations,
    );
  return variable && { place: placeOf(variable), text: `has the top-level variable ${variable.name.getText()}` };
}

/** Takes the files that declare the fields, and also reads the author's files that they import. */
export function outsideStateOf(program: Program, classFiles: Set<SourceFile>): Cause | undefined {
  // Each with the import in a class's file that leads to it, which is the line to name.
  const files = new Map<SourceFile, Node | undefined>([...classFiles].map((file) => [file, undefined]));
  for (const [file, origin] of files) {
    for (const node of descendantsOf(file)) {
      const text = causeIn(node);
      if (text) return { place: placeOf(origin ?? node), text };
      if (!ts.isImportDeclaration(node) || node.importClause?.isTypeOnly) continue;
      const imported = program.getTypeChecker().getSymbolAtLocation(node.moduleSpecifier)?.valueDeclaration;
      if (imported && ts.isSourceFile(imported) && !isForeign(program, imported) && !files.has(imported))
        files.set(imported, origin ?? node);
    }
  }
  return [...classFiles].map(topLevelVariableOf).find(Boolean);
}
