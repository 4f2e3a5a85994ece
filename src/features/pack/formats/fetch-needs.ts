// Finds, without running it, what a project needs that a server with no store lacks.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Node } from 'typescript';
import { declarationOf, findUnder, unwrapped, walk } from '../../../modules/compile/callbacks/scopes.ts';
import { ts } from '../../../modules/compile/typescript.ts';
import { isAssignment } from '../../../modules/compile/unstored-state.ts';
import { describePlace, type Member } from '../../../modules/manifest.ts';
import type { ToolDefinition } from '../../../server/catalog/definitions.ts';
import { isRepeatable } from '../../../server/catalog/entries.ts';
import { storeNeedsOfDefinition } from '../../../server/catalog/store-needs.ts';
import type { CompiledProject } from '../format.ts';

const NEEDS_STORE = /^(memory|handles|withLock|becomeTask|notifyResourceUpdated|publish)$/;
/** Not `sample`, which the server's own model provider may answer. */
const ASKS = /^(ask|confirm|elicit|roots)$/;

const mayRunTwice = ({ kind, definition }: Member): boolean => kind !== 'tool' || isRepeatable(definition);

function ofMember(member: Member): string[] {
  const needs = storeNeedsOfDefinition(member.definition as Partial<ToolDefinition>, mayRunTwice(member));
  return [...needs, ...(member.times ? ['@scheduled'] : []), ...(member.kind === 'event' ? ['@event'] : [])].map(
    (need) => `${describePlace(member.place)}: The method ${member.method} has ${need}.`,
  );
}

const nameOf = (node: Node | undefined): string | undefined =>
  node && ts.getNameOfDeclaration(node as never)?.getText();

/** A class's own member hides the call's. */
function declares(type: Node, name: string): boolean {
  const isOwn = (node: Node): boolean =>
    ts.isPropertyDeclaration(node)
      ? node.initializer !== undefined && nameOf(node) === name
      : ts.isBinaryExpression(node)
        ? isAssignment(node.operatorToken) && node.left.getText() === `this.${name}`
        : (ts.isClassElement(node) || ts.isParameterPropertyDeclaration(node, node.parent)) && nameOf(node) === name;
  return findUnder(type, isOwn) !== undefined;
}

/** The second parameter of a definition's `run`. */
function isCallParameter(node: Node | undefined): boolean {
  if (!node || !ts.isParameter(node) || node.parent.parameters[1] !== node) return false;
  return nameOf(node.parent) === 'run';
}

/** The member of the call that `node` takes, as in `this.memory`, `call.memory` or `{ memory } = this`. */
function callMemberAt(node: Node, isModule: boolean): string | undefined {
  const isTakenApart = ts.isBindingElement(node) && ts.isObjectBindingPattern(node.parent);
  if (!isTakenApart && !ts.isPropertyAccessExpression(node)) return undefined;
  const name = ((isTakenApart && node.propertyName) || node.name).getText();
  if (isTakenApart && isCallParameter(node.parent.parent)) return name;
  const from = ts.isBindingElement(node) ? node.parent.parent.initializer : node.expression;
  const owner = from && unwrapped(from);
  if (owner?.kind !== ts.SyntaxKind.ThisKeyword)
    return owner && isCallParameter(declarationOf(owner)) ? name : undefined;
  const type = ts.findAncestor(node, ts.isClassDeclaration);
  const isDefault = type && ts.getCombinedModifierFlags(type) & ts.ModifierFlags.Default;
  return isModule && isDefault && !declares(type, name) ? name : undefined;
}

/** In a plain definition. */
const isConfirmField = (node: Node): boolean =>
  ts.isPropertyAssignment(node) &&
  nameOf(node) === 'confirm' &&
  node.initializer.kind !== ts.SyntaxKind.FalseKeyword &&
  node.parent.properties.some((each) => nameOf(each) === 'run');

function ofSource(path: string, file: string, members: Member[] | undefined, found: Findings): void {
  const source = ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest, true);
  walk(source, (node) => {
    const place = (): string =>
      describePlace({ file, line: source.getLineAndCharacterOfPosition(node.getStart()).line + 1 });
    const name = callMemberAt(node, members !== undefined) ?? '';
    found.sendsInputRequests ||= isConfirmField(node);
    if (!name) return true;
    const method = nameOf(ts.findAncestor(node, ts.isMethodDeclaration));
    const member = members?.find((each) => each.method === method);
    if (NEEDS_STORE.test(name)) found.needs.push(`${place()}: The code uses ${name}.`);
    else if (member && name === 'catalog') found.needs.push(`${place()}: The method ${method} changes the catalog.`);
    else if (member && ASKS.test(name) && !mayRunTwice(member))
      found.needs.push(`${place()}: The method ${method} uses ${name} without @readOnly or @idempotent.`);
    found.sendsInputRequests ||= ASKS.test(name);
    return true;
  });
}

interface Findings {
  needs: string[];
  sendsInputRequests: boolean;
}

/** Plain definitions' own fields are not seen here. The server refuses those when it starts, as in the check. */
export function findStoreNeeds({ manifest: { files, classes, sources }, source }: CompiledProject): Findings {
  const found: Findings = { needs: [], sendsInputRequests: false };
  for (const [index, file] of files.entries()) {
    const { state, storedSettings, members = [] } = classes[index] ?? {};
    if (state) found.needs.push(`${file}: The class has @stateful.`);
    if (storedSettings) found.needs.push(`${file}: The class has stored settings.`);
    found.needs.push(...members.flatMap(ofMember));
    found.sendsInputRequests ||= members.some(({ definition }) => definition.confirm);
  }
  for (const file of sources.filter((each) => !each.endsWith('.json')))
    ofSource(join(source.folder, file), file, classes[files.indexOf(file)]?.members, found);
  return found;
}
