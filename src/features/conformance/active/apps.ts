// The resources that MCP Apps tools name.

import { blockedBy, pass, skip, stop, untested } from '../../../checks/check.ts';
import type { ActiveCheck, CheckContext } from '../../../checks/harness/check-context.ts';
import { listed } from '../../../checks/harness/lists.ts';
import { complete, eachUse, nameOf, type Used } from '../../../checks/harness/use.ts';
import { APPS_PAGE, blame } from '../../../checks/rule.ts';
import { dig, type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { read, unreadable } from './features.ts';

async function readApps(exam: CheckContext): Promise<Used[]> {
  const uris = new Set((await listed(exam, 'tools')).map((tool) => dig(tool, '_meta', 'ui', 'resourceUri')));
  const reads = [...uris]
    .filter((uri) => String(uri).startsWith('ui://'))
    .slice(0, limits.walkedItems)
    .map(read);
  if (reads.length === 0) stop(skip('No tool has an app.'));
  return eachUse(exam, reads, (use) => complete(exam, use), limits.walkMs);
}

const eachApp = (flawOf: (contents: JsonObject) => string | false) => async (exam: CheckContext) => {
  const apps = (await exam.once(readApps)).flatMap((used) =>
    objectsIn(used.result?.contents).filter(({ uri }) => uri === nameOf(used)),
  );
  const flaws = apps.flatMap((contents): [unknown, string][] => {
    const flaw = flawOf(contents);
    return flaw ? [[contents.uri, flaw]] : [];
  });
  return apps.length === 0 ? blockedBy('apps.resource-exists') : (blame(flaws) ?? pass());
};

export const APP_CHECKS: ActiveCheck[] = [
  {
    id: 'apps.resource-exists',
    title: "A tool's app can be read",
    level: 'MUST',
    spec: `${APPS_PAGE}#behavior`,
    fix: 'Serve the URI in _meta.ui.resourceUri through resources/read.',
    async run(exam) {
      const reads = await exam.once(readApps);
      return (
        unreadable(reads) ??
        (reads.some(({ result }) => result) ? pass() : untested('No read succeeded.', "See the server's log."))
      );
    },
  },
  {
    id: 'apps.mime-type',
    title: 'An app has the type text/html;profile=mcp-app',
    level: 'MUST',
    spec: `${APPS_PAGE}#content-requirements`,
    fix: 'Set that mimeType on the contents of the resource.',
    run: eachApp(
      ({ mimeType }) =>
        !/^text\/html;\s*profile=mcp-app$/i.test(String(mimeType)) && `has the type ${JSON.stringify(mimeType)}`,
    ),
  },
  {
    id: 'apps.csp',
    title: "An app's content security policy is lists of origins",
    level: 'MUST',
    spec: `${APPS_PAGE}#ui-resource-format`,
    fix: 'Make each member of _meta.ui.csp an array of strings.',
    run: eachApp((contents) => {
      const csp = dig(contents, '_meta', 'ui', 'csp');
      const lists = ['connectDomains', 'resourceDomains', 'frameDomains', 'baseUriDomains'].map(
        (key) => dig(csp, key) ?? [],
      );
      const isValid = lists.every((list) => Array.isArray(list) && list.every((origin) => typeof origin === 'string'));
      return csp !== undefined && (objectOr(csp) !== csp || !isValid) && 'has a malformed _meta.ui.csp';
    }),
  },
];
