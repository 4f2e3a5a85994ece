// The resources that MCP Apps tools refer to.

import { APP_CSP, APP_EXISTS, APP_MIME_TYPE, cspFlaw, mimeTypeFlaw } from '../../../checks/apps.ts';
import { blockedBy, pass, skip, stop } from '../../../checks/check.ts';
import { eachOperation } from '../../../checks/harness/batches.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { complete, nameOf, type OperationResult } from '../../../checks/harness/operations.ts';
import { brokenFor } from '../../../checks/rule.ts';
import { dig, type JsonObject, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { read, readsVerdict } from './features.ts';

async function readApps(context: CheckContext): Promise<OperationResult[]> {
  const uris = new Set((await listed(context, 'tools')).map((tool) => dig(tool, '_meta', 'ui', 'resourceUri')));
  const reads = [...uris]
    .filter((uri) => String(uri).startsWith('ui://'))
    .slice(0, limits.walkedItems)
    .map(read);
  if (reads.length === 0) stop(skip('No tool has an app.'));
  return eachOperation(context, reads, (operation) => complete(context, operation), { budgetMs: limits.walkMs });
}

const eachApp = (flawOf: (contents: JsonObject) => string | false) => async (context: CheckContext) => {
  const apps = (await context.once(readApps)).flatMap((finished) =>
    objectsIn(finished.result?.contents).filter(({ uri }) => uri === nameOf(finished)),
  );
  const flaws = apps.flatMap((contents): [unknown, string][] => {
    const flaw = flawOf(contents);
    return flaw ? [[contents.uri, flaw]] : [];
  });
  return apps.length === 0 ? blockedBy('apps.resource-exists') : (brokenFor(flaws) ?? pass());
};

export const APP_CHECKS: ActiveCheck[] = [
  { ...APP_EXISTS, run: async (context) => readsVerdict(await context.once(readApps)) },
  { ...APP_MIME_TYPE, run: eachApp(mimeTypeFlaw) },
  { ...APP_CSP, run: eachApp(cspFlaw) },
];
