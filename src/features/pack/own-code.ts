// What the project's own files name, as their syntax trees show.
import { readFileSync } from 'node:fs';
import type { Node, SourceFile } from 'typescript';
import { calleeName, unwrapped, walk } from '../../modules/compile/callbacks/scopes.ts';
import { ts } from '../../modules/compile/typescript.ts';
import type { SourceLocation } from '../../modules/manifest.ts';

export interface VariableRead {
  name: string;
  place: SourceLocation;
  hasFallback: boolean;
}

export interface OwnCode {
  /** Each string that is not the name in an import, at its first place. */
  strings: Map<string, SourceLocation>;
  /** The reads of `process.env`. */
  variables: VariableRead[];
}

export const parseSources = (sources: string[]): SourceFile[] =>
  sources
    .filter((file) => !file.endsWith('.json'))
    .map((file) => ts.createSourceFile(file, readFileSync(file, 'utf8'), ts.ScriptTarget.Latest, true));

export function placeOfNode(node: Node): SourceLocation {
  const source = node.getSourceFile();
  return { file: source.fileName, line: source.getLineAndCharacterOfPosition(node.getStart()).line + 1 };
}

const isImported = ({ parent }: Node): boolean =>
  ts.isImportDeclaration(parent) ||
  ts.isExportDeclaration(parent) ||
  ts.isLiteralTypeNode(parent) ||
  calleeName(parent) === 'require' ||
  (ts.isCallExpression(parent) && parent.expression.kind === ts.SyntaxKind.ImportKeyword);

const isEnvironment = (node: Node | undefined): boolean =>
  node !== undefined && /^(globalThis\.)?process\??\.env$/.test(unwrapped(node).getText());

function variableAt(node: Node): Omit<VariableRead, 'place'> | undefined {
  if (ts.isBindingElement(node) && isEnvironment(node.parent.parent.initializer))
    return node.dotDotDotToken
      ? undefined
      : { name: (node.propertyName ?? node.name).getText(), hasFallback: node.initializer !== undefined };
  if (!ts.isPropertyAccessExpression(node) && !ts.isElementAccessExpression(node)) return undefined;
  const key = ts.isPropertyAccessExpression(node) ? node.name : node.argumentExpression;
  if (!ts.isMemberName(key) && !ts.isStringLiteralLike(key)) return undefined;
  if ((ts.isElementAccessExpression(node) && ts.isMemberName(key)) || !isEnvironment(node.expression)) return undefined;
  const { parent } = node;
  const operator = ts.isBinaryExpression(parent) && parent.left === node ? parent.operatorToken.getText() : '';
  return operator === '=' ? undefined : { name: key.text, hasFallback: /^(\?\?|\|\|)=?$|^[=!]==?$/.test(operator) };
}

export function readOwnCode(sources: string[]): OwnCode {
  const code: OwnCode = { strings: new Map(), variables: [] };
  for (const source of parseSources(sources))
    walk(source, (node) => {
      if (ts.isStringLiteralLike(node) && !isImported(node) && !code.strings.has(node.text))
        code.strings.set(node.text, placeOfNode(node));
      const variable = variableAt(node);
      if (variable) code.variables.push({ ...variable, place: placeOfNode(node) });
      return true;
    });
  return code;
}
