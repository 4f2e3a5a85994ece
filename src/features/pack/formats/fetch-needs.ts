// Finds, without running it, what a project needs that a server with no store lacks.
import { join, resolve } from 'node:path';
import type { Node, SourceFile } from 'typescript';
import { walk } from '../../../modules/compile/callbacks/scopes.ts';
import { ts } from '../../../modules/compile/typescript.ts';
import { portablePath } from '../../../modules/discover.ts';
import { describePlace, type Member } from '../../../modules/manifest.ts';
import { isRepeatable } from '../../../server/catalog/entries.ts';
import { storeNeedsOfDefinition } from '../../../server/catalog/store-needs.ts';
import type { CompiledProject } from '../format.ts';
import { parseSources, placeOfNode } from '../own-code.ts';
import { callMemberAt, nameOf } from '../store-uses.ts';

/** Not `sample`, which the server's own model provider may answer. */
const ASKS = /^(ask|confirm|elicit|roots)$/;

const mayRunTwice = ({ kind, definition }: Member): boolean => kind !== 'tool' || isRepeatable(definition);

const ofConfirmation = (member: Member): string[] =>
  storeNeedsOfDefinition({ confirm: Boolean(member.definition.confirm) }, mayRunTwice(member)).map(
    (need) => `${describePlace(member.place)}: The method ${member.method} has ${need}.`,
  );

/** In a plain definition. */
const isConfirmField = (node: Node): boolean =>
  ts.isPropertyAssignment(node) &&
  nameOf(node) === 'confirm' &&
  node.initializer.kind !== ts.SyntaxKind.FalseKeyword &&
  node.parent.properties.some((each) => nameOf(each) === 'run');

function ofSource(source: SourceFile, file: string, members: Member[] | undefined, found: Findings): void {
  walk(source, (node) => {
    const place = (): string => describePlace({ ...placeOfNode(node), file });
    const name = callMemberAt(node, members !== undefined) ?? '';
    found.sendsInputRequests ||= isConfirmField(node);
    if (!name) return true;
    const method = nameOf(ts.findAncestor(node, ts.isMethodDeclaration));
    const member = members?.find((each) => each.method === method);
    if (member && name === 'catalog') found.needs.push(`${place()}: The method ${method} changes the catalog.`);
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

/** A definition that code puts together is not seen here. The server refuses it when it starts, as in the check. */
export function findStoreNeeds({
  manifest: { files, classes, sources },
  source,
  storeUses,
}: CompiledProject): Findings {
  const needs = storeUses.map(({ place, description }) => {
    const file = portablePath(source.folder, resolve(source.folder, place.file));
    return `${describePlace({ ...place, file })}: ${description}`;
  });
  const found: Findings = { needs, sendsInputRequests: false };
  const members = classes.flatMap((each) => each?.members ?? []);
  needs.push(...members.flatMap(ofConfirmation));
  found.sendsInputRequests = members.some(({ definition }) => definition.confirm);
  for (const file of sources) {
    for (const tree of parseSources([join(source.folder, file)]))
      ofSource(tree, file, classes[files.indexOf(file)]?.members, found);
  }
  needs.sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
  return found;
}
