// Finds and reads the App of a call, and names what is wrong with the way that it is declared.
import {
  APP_CSP,
  APP_EXISTS,
  APP_MIME_TYPE,
  APP_TOOL_META,
  checkToolMeta,
  cspFlaw,
  mimeTypeFlaw,
} from '../../../checks/apps.ts';
import { RemoteError } from '../../../client/errors.ts';
import { dig, type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { listed, quote } from '../../../common/text.ts';
import { isPageUri } from '../../../protocol/apps.ts';
import type { ExplorerCall } from '../../explorer/call.ts';
import type { ExplorerSession } from '../../explorer/session.ts';
import { entriesOf, isOrigin, permissionsOf } from './policy.ts';

export interface AppFinding {
  id: string;
  severity: 'error' | 'warning';
  message: string;
  fix: string;
}

export interface LoadedApp {
  uri: string;
  findings: AppFinding[];
  /** Absent if a host would show nothing. */
  page?: { html: string; ui: JsonObject };
}

const OPENAI_LINK = 'openai/outputTemplate';

const uiOf = (item: unknown): JsonObject => objectOr(dig(item, '_meta', 'ui'));
const linkOf = (tool: unknown): unknown => uiOf(tool).resourceUri ?? dig(tool, '_meta', 'ui/resourceUri');

const broken = ({ id, fix }: { id: string; fix: string }, message: string): AppFinding => ({
  id,
  severity: 'error',
  message,
  fix,
});

/** A host shows no App for a call that an App made. */
export function hasApp({ request: { action, isFromApp }, status }: ExplorerCall): boolean {
  if (isFromApp || action.kind === 'prompt') return false;
  if (action.kind === 'read') return isPageUri(action.name) && status === 'done';
  return (linkOf(action.tool) ?? dig(action.tool, '_meta', OPENAI_LINK)) !== undefined;
}

/** What is declared somewhere that hosts do not look, and is missing where they do. */
function misplacedPolicies({ lists }: ExplorerSession, uri: string, contents: JsonObject): AppFinding[] {
  const grantsOf = ({ csp, permissions }: JsonObject): string[] => [...entriesOf(csp), ...permissionsOf(permissions)];
  const granted = grantsOf(uiOf(contents));
  const places: [where: string, grants: unknown[]][] = [
    ...lists.tools
      .filter((tool) => linkOf(tool) === uri)
      .map((tool): [string, string[]] => [
        `on the tool ${quote(tool.name)}, where hosts ignore it`,
        grantsOf(uiOf(tool)),
      ]),
    [
      'in resources/list, and the _meta.ui of the contents replaces it',
      grantsOf(uiOf(lists.resources.find((resource) => resource.uri === uri))),
    ],
    [
      'in openai/widgetCSP, which is not part of MCP Apps',
      ['connect_domains', 'resource_domains', 'frame_domains'].flatMap(
        (list) => dig(contents, '_meta', 'openai/widgetCSP', list) ?? [],
      ),
    ],
  ];
  return places.flatMap(([where, grants]): AppFinding[] => {
    const missing = [...new Set(grants.map(String))].filter((grant) => !granted.includes(grant));
    if (missing.length === 0) return [];
    const message = `The policy for ${listed(missing)} is ${where}.`;
    const fix = 'Put csp and permissions in _meta.ui of the contents that resources/read returns.';
    return [{ id: 'apps.policy-placement', severity: 'warning', message, fix }];
  });
}

function policyFindings(session: ExplorerSession, uri: string, contents: JsonObject): AppFinding[] {
  const findings = misplacedPolicies(session, uri, contents);
  const flaw = cspFlaw(contents);
  if (flaw) findings.push(broken(APP_CSP, `${quote(uri)} ${flaw}.`));
  const ignored = entriesOf(uiOf(contents).csp).filter((entry) => !isOrigin(entry));
  if (ignored.length > 0)
    findings.push({
      id: APP_CSP.id,
      severity: 'warning',
      message: `_meta.ui.csp takes only origins, so this was left out: ${listed(ignored.map(quote))}.`,
      fix: 'Write each like https://api.example.com or https://*.example.com.',
    });
  return findings;
}

function fromContents(session: ExplorerSession, uri: string, all: unknown): LoadedApp {
  const read = objectsIn(all).find((each) => each.uri === uri) ?? objectsIn(all)[0] ?? {};
  // The listed _meta.ui is the default, as the official SDK documents.
  const ui = dig(read, '_meta', 'ui') ?? uiOf(session.lists.resources.find((resource) => resource.uri === uri));
  const contents: JsonObject = { ...read, _meta: { ...objectOr(read._meta), ui } };
  const { text, blob } = contents;
  const html = typeof text === 'string' ? text : typeof blob === 'string' ? Buffer.from(blob, 'base64').toString() : '';
  if (html.trim() === '') return { uri, findings: [broken(APP_EXISTS, `${quote(uri)} has no HTML in text or blob.`)] };
  const findings = policyFindings(session, uri, contents);
  const flaw = mimeTypeFlaw(contents);
  if (flaw) return { uri, findings: [broken(APP_MIME_TYPE, `${quote(uri)} ${flaw}.`), ...findings] };
  return { uri, findings, page: { html, ui: uiOf(contents) } };
}

export async function loadApp(session: ExplorerSession, call: ExplorerCall, signal: AbortSignal): Promise<LoadedApp> {
  const { action } = call.request;
  const findings: AppFinding[] = [];
  let uri = action.name;
  if (action.kind === 'call') {
    const tool = session.lists.tools.find(({ name }) => name === action.name) ?? action.tool;
    const subject = `The tool ${quote(tool.name)}`;
    const link = linkOf(tool);
    uri = String(link ?? dig(tool, '_meta', OPENAI_LINK) ?? '');
    const problem =
      link === undefined
        ? `has no _meta.ui.resourceUri. ${OPENAI_LINK} is not part of MCP Apps`
        : checkToolMeta({ _meta: { ui: { ...uiOf(tool), resourceUri: link } } });
    if (typeof problem === 'string') findings.push(broken(APP_TOOL_META, `${subject} ${problem}.`));
    if (link === undefined || !isPageUri(uri)) return { uri, findings };
  }
  try {
    const { contents } = await session.connectedClient().readResource(uri, { signal, fresh: true });
    const app = fromContents(session, uri, contents);
    return { ...app, findings: [...findings, ...app.findings] };
  } catch (error) {
    if (!(error instanceof RemoteError)) throw error;
    return { uri, findings: [...findings, broken(APP_EXISTS, `${quote(uri)} cannot be read: ${error.rpc.message}`)] };
  }
}
