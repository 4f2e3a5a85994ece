// Finds where a file's code depends on other files at run time, in ways that a bundler does not follow.
import { dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { Node } from 'typescript';
import {
  calleeName,
  declarationOf,
  isReference,
  isTransparent,
  referencesTo,
  walk,
} from '../../modules/compile/callbacks/scopes.ts';
import { ts } from '../../modules/compile/typescript.ts';
import { moduleName } from '../../modules/discover.ts';

export type PathUse = { line: number; code: string } & (
  | { kind: 'computed import' }
  /** By a `require` that the code made itself, or by a call that resolves a name. */
  | { kind: 'hidden import'; specifier: string }
  /** `isPrefix`: the rest of the path is computed. `isFromCwd`: the path is relative, and so not the file's own. */
  | { kind: 'path'; path: string; isPrefix: boolean; isFromCwd: boolean; isThread: boolean }
);

/** As much of a path or URL as the code shows. */
interface Value {
  text: string;
  isPrefix: boolean;
  /** It comes from the file's own location. */
  isLocated: boolean;
}

const MAY_USE_PATHS =
  /import\s*\.\s*meta|__(dir|file)name|\b(import|require)\s*\(\s*(?!(['"])[^'"]*\3\s*[,)])|[rR]equire\.resolve|createRequire|readFile|readdir|ReadStream|\.assets\(/;
const READS = /^(readFile|readdir|opendir)(Sync)?$|^createReadStream$/;
const UNKNOWN: Value = { text: '', isPrefix: true, isLocated: false };
const MAX_DEPTH = 20;

/** Any text but a file's URL stays as it is. */
function toPath(text: string): string {
  try {
    return fileURLToPath(text);
  } catch {
    return text;
  }
}

/** Combines the values up to the first that is not wholly known. */
function combined(values: Value[], combine: (...texts: string[]) => string): Value {
  const end = values.findIndex(({ isPrefix }) => isPrefix);
  const known = end === -1 ? values : values.slice(0, end + 1);
  if (known.every(({ text }) => text === '')) return { ...UNKNOWN, isPrefix: end !== -1 };
  const isLocated = known.some((value) => value.isLocated);
  return { text: combine(...known.map(({ text }) => text)), isPrefix: end !== -1, isLocated };
}

const concatenated = (values: Value[]): Value => combined(values, (...texts) => texts.join(''));

const initializerOf = (node: Node): Node | undefined => {
  const declaration = declarationOf(node);
  return declaration && ts.isVariableDeclaration(declaration) ? declaration.initializer : undefined;
};

/** `url` for `import.meta.url`, and for a variable that was taken from `import.meta` by that name. */
function metaFieldOf(node: Node): string | undefined {
  if (ts.isPropertyAccessExpression(node)) return ts.isMetaProperty(node.expression) ? node.name.text : undefined;
  if (!ts.isIdentifier(node)) return undefined;
  if (/^__(dir|file)name$/.test(node.text)) return node.text.slice(2);
  const element = declarationOf(node);
  if (!element || !ts.isBindingElement(element)) return undefined;
  const { initializer } = element.parent.parent;
  return initializer && ts.isMetaProperty(initializer) ? (element.propertyName ?? element.name).getText() : undefined;
}

function evaluate(node: Node, file: string, depth = 0): Value {
  const of = (inner: Node): Value => (depth < MAX_DEPTH ? evaluate(inner, file, depth + 1) : UNKNOWN);
  const plain = (text: string, isLocated = false): Value => ({ text, isPrefix: false, isLocated });
  if (ts.isStringLiteralLike(node)) return plain(node.text);
  if (isTransparent(node) && 'expression' in node) return of(node.expression as Node);
  if (ts.isTemplateExpression(node))
    return concatenated([
      plain(node.head.text),
      ...node.templateSpans.flatMap(({ expression, literal }) => [of(expression), plain(literal.text)]),
    ]);
  if (ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.PlusToken)
    return concatenated([of(node.left), of(node.right)]);

  const name = metaFieldOf(node);
  if (name === 'url') return plain(pathToFileURL(file).href, true);
  if (name === 'filename' || name === 'dirname') return plain(name === 'filename' ? file : dirname(file), true);
  if (ts.isPropertyAccessExpression(node) && /^(pathname|href)$/.test(node.name.text)) return of(node.expression);
  const initializer = initializerOf(node);
  if (initializer) return of(initializer);

  if (!ts.isCallExpression(node) && !ts.isNewExpression(node)) return UNKNOWN;
  const callee = calleeName(node);
  // Photon's `this.assets(path)` reads from a folder with the module's name.
  if (callee === 'assets' && /\bthis\b/.test(node.expression.getText()))
    return { text: join(dirname(file), moduleName(file), sep), isPrefix: true, isLocated: true };
  if (callee === 'cwd') return plain('.');
  if (!/^(join|resolve|dirname|fileURLToPath|URL)$/.test(callee)) return UNKNOWN;
  const values = (node.arguments ?? ts.factory.createNodeArray()).map(of);
  const [first = UNKNOWN, base] = values;
  if (callee === 'fileURLToPath') return { ...first, text: toPath(first.text) };
  if (callee === 'dirname') return first.isPrefix ? first : { ...first, text: dirname(first.text) };
  if (callee !== 'URL') return combined(values, (...texts) => join(...texts.map(toPath)));
  if (!base?.isLocated || !URL.canParse(first.text || '.', base.text)) return UNKNOWN;
  return { text: new URL(first.text || '.', base.text).href, isPrefix: first.isPrefix, isLocated: true };
}

/** Whether `node` only gives a name to a path, whose uses are then looked at instead. */
const isOnlyNamed = ({ parent }: Node): boolean =>
  ts.isVariableDeclaration(parent) &&
  referencesTo(parent).length > 0 &&
  !(ts.getCombinedModifierFlags(parent) & ts.ModifierFlags.Export);

/** A path that is only compared, or that is the base of a `require`, is not read. */
const isNotRead = ({ parent }: Node): boolean =>
  ts.isTypeOfExpression(parent) ||
  calleeName(parent) === 'createRequire' ||
  (ts.isBinaryExpression(parent) && /^[=!]==?$/.test(parent.operatorToken.getText()));

function importUse(node: Node): { kind: 'computed import' } | { kind: 'hidden import'; specifier: string } | undefined {
  if (!ts.isCallExpression(node) || !node.arguments[0]) return undefined;
  const [specifier] = node.arguments;
  const resolves = ts.isPropertyAccessExpression(node.expression) && node.expression.name.text === 'resolve';
  const callee = resolves ? node.expression.expression : node.expression;
  const isMade = calleeName(initializerOf(callee) ?? callee) === 'createRequire';
  const isBuiltIn =
    callee.kind === ts.SyntaxKind.ImportKeyword ||
    ts.isMetaProperty(callee) ||
    (ts.isIdentifier(callee) && callee.text === 'require' && !declarationOf(callee));
  if (!isMade && !isBuiltIn) return undefined;
  if (!ts.isStringLiteralLike(specifier)) return { kind: 'computed import' };
  return isMade || resolves ? { kind: 'hidden import', specifier: specifier.text } : undefined;
}

/** `cwd` stands for the working folder. */
export function pathUsesIn(file: string, text: string, cwd: string): PathUse[] {
  if (!MAY_USE_PATHS.test(text)) return [];
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true);
  const uses: PathUse[] = [];
  const placeOf = (node: Node) => ({
    line: source.getLineAndCharacterOfPosition(node.getStart()).line + 1,
    code: node.getText(),
  });
  walk(source, (node) => {
    const asImport = importUse(node);
    if (asImport) {
      uses.push({ ...asImport, ...placeOf(node) });
      return false;
    }
    if (!ts.isExpression(node) || (ts.isIdentifier(node) && !isReference(node))) return true;
    const { text: found, isPrefix, isLocated } = evaluate(node, file);
    const { parent } = node;
    const isRead = ts.isCallExpression(parent) && parent.arguments[0] === node && READS.test(calleeName(parent));
    const isFromCwd = !isLocated && isRead && found !== '' && !isAbsolute(toPath(found));
    if (!isLocated && !isFromCwd) return true;
    const isThread = /^(Worker|fork|Piscina)$/.test(calleeName(parent));
    if (!isOnlyNamed(node) && !isNotRead(node))
      uses.push({ kind: 'path', path: resolve(cwd, toPath(found)), isPrefix, isFromCwd, isThread, ...placeOf(node) });
    return false;
  });
  return uses;
}
