// What in a project keeps state in the store, found without running it.
import { resolve } from 'node:path';
import type { Node } from 'typescript';
import { declarationOf, findUnder, unwrapped, walk } from '../../modules/compile/callbacks/scopes.ts';
import { ts } from '../../modules/compile/typescript.ts';
import { isAssignment } from '../../modules/compile/unstored-state.ts';
import type { ClassManifest, Member, SourceLocation } from '../../modules/manifest.ts';
import { STORE_TAGS } from '../../server/catalog/store-needs.ts';
import { parseSources, placeOfNode } from './own-code.ts';

export interface StoreUse {
  /** A tag such as `@stateful`, or a member of the call such as `memory`. */
  what: string;
  place: SourceLocation;
  /** It as a sentence. */
  description: string;
}

const CALL_MEMBERS = /^(memory|handles|withLock|becomeTask|notifyResourceUpdated|publish)$/;

export const nameOf = (node: Node | undefined): string | undefined =>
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

/** The second parameter of a definition's `run`, or one that has the call's type. */
function isCallParameter(node: Node | undefined): boolean {
  if (!node || !ts.isParameter(node)) return false;
  if (/^CallContext\b/.test(node.type?.getText() ?? '')) return true;
  return node.parent.parameters[1] === node && nameOf(node.parent) === 'run';
}

/** The member of the call that `node` takes, as in `this.memory`, `call.memory` or `{ memory } = this`. */
export function callMemberAt(node: Node, isModule: boolean): string | undefined {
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

/** The tag that a field of a plain definition stands for. */
function tagAt(node: Node): string | undefined {
  if (!ts.isPropertyAssignment(node) || /^(false|0|undefined)$/.test(node.initializer.getText())) return undefined;
  const [, tag] = Object.entries(STORE_TAGS).find(([field]) => field === nameOf(node)) ?? [];
  return tag && node.parent.properties.some((each) => nameOf(each) === 'run') ? tag : undefined;
}

function inCode(sources: string[], modules: string[]): StoreUse[] {
  const uses: StoreUse[] = [];
  for (const source of parseSources(sources))
    walk(source, (node) => {
      const name = callMemberAt(node, modules.includes(resolve(source.fileName))) ?? '';
      const tag = tagAt(node);
      const add = (what: string, description: string) => uses.push({ what, place: placeOfNode(node), description });
      if (CALL_MEMBERS.test(name)) add(name, `The code uses ${name}.`);
      else if (tag) add(tag, `A definition has ${tag} (${nameOf(node)}).`);
      return true;
    });
  return uses;
}

const ofMember = ({ definition, times, kind, place, method }: Member): StoreUse[] =>
  [
    ...Object.entries(STORE_TAGS).flatMap(([field, tag]) => (definition[field] ? [[tag, `${tag} (${field})`]] : [])),
    ...(times ? [['@scheduled']] : []),
    ...(kind === 'event' ? [['@event']] : []),
  ].map(([what = '', shown = what]) => ({ what, place, description: `The method ${method} has ${shown}.` }));

const ofClass = ({ state, storedSettings, members }: ClassManifest, file: string): StoreUse[] => [
  ...[state && '@stateful', storedSettings && 'stored settings'].flatMap((what) =>
    what ? { what, place: { file }, description: `The class has ${what}.` } : [],
  ),
  ...members.flatMap(ofMember),
];

export const storeUsesOf = (files: string[], classes: (ClassManifest | null)[], sources: string[]): StoreUse[] => [
  ...files.flatMap((file, index) => (classes[index] ? ofClass(classes[index], file) : [])),
  ...inCode(
    sources,
    files.filter((_, index) => classes[index]),
  ),
];

/** The uses that need SQLite or Redis. The rest can stay in the process. */
export const durableUsesOf = (uses: StoreUse[]): StoreUse[] =>
  uses.filter(({ what }) => !/^(@cached|@queued|notifyResourceUpdated)$/.test(what));
