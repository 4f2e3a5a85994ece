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
import { didYouMean } from '../../../common/suggest.ts';
import { listed, quote } from '../../../common/text.ts';
import { isPageUri } from '../../../protocol/apps.ts';
import type { ExplorerCall } from '../../explorer/call.ts';
import type { ExplorerSession } from '../../explorer/session.ts';
import { strayGrantsOf, strayLinkOf } from './misplaced.ts';
import { entriesOf, isOrigin } from './policy.ts';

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
  return (linkOf(action.tool) ?? dig(action.tool, '_meta', OPENAI_LINK) ?? strayLinkOf(action.tool)) !== undefined;
}

/** What is declared somewhere that hosts do not look, and is missing where they do. */
function misplacedPolicies(
  { lists }: ExplorerSession,
  uri: string,
  contents: JsonObject,
  result: unknown,
): AppFinding[] {
  const ignored = 'where hosts ignore it';
  const listing = lists.resources.find((resource) => resource.uri === uri);
  // The last member is for a key that would be right on the contents.
  const places: [holder: unknown, name: string, where?: string][] = [
    [listing, 'its entry in resources/list', 'in resources/list, and the _meta.ui of the contents replaces it'],
    [contents, 'the contents'],
    [result, 'the result of resources/read', `on the result of resources/read, ${ignored}`],
    ...lists.tools
      .filter((tool) => linkOf(tool) === uri)
      .map((tool): [unknown, string, string] => {
        const name = `the tool ${quote(tool.name)}`;
        return [tool, name, `on ${name}, ${ignored}`];
      }),
  ];
  const findings = places.flatMap(([holder, name, whereIfRight]) =>
    strayGrantsOf(holder, uiOf(contents)).map(({ written, intended, missing }): AppFinding => {
      const isSpeltRight = written === intended && whereIfRight;
      const reason = written.includes('openai/') ? 'which is not part of MCP Apps' : ignored;
      const guess = intended ? `Did you mean ${intended}?` : 'Use resourceDomains, connectDomains or frameDomains.';
      return {
        id: 'apps.policy-placement',
        severity: 'warning',
        message: `The policy for ${listed(missing)} is ${isSpeltRight || `in ${written} of ${name}, ${reason}`}.`,
        fix: `${isSpeltRight ? '' : `${guess} `}Put csp and permissions in _meta.ui of the contents that resources/read returns.`,
      };
    }),
  );
  return [...new Map(findings.map((finding) => [finding.message, finding])).values()];
}

function policyFindings(session: ExplorerSession, uri: string, contents: JsonObject, result: unknown): AppFinding[] {
  const findings = misplacedPolicies(session, uri, contents, result);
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

function fromContents(session: ExplorerSession, uri: string, result: unknown): LoadedApp {
  const all = dig(result, 'contents');
  const read = objectsIn(all).find((each) => each.uri === uri) ?? objectsIn(all)[0] ?? {};
  // The listed _meta.ui is the default, as the official SDK documents.
  const ui = dig(read, '_meta', 'ui') ?? uiOf(session.lists.resources.find((resource) => resource.uri === uri));
  const contents: JsonObject = { ...read, _meta: { ...objectOr(read._meta), ui } };
  const { text, blob } = contents;
  const html = typeof text === 'string' ? text : typeof blob === 'string' ? Buffer.from(blob, 'base64').toString() : '';
  if (html.trim() === '') return { uri, findings: [broken(APP_EXISTS, `${quote(uri)} has no HTML in text or blob.`)] };
  if (!html.includes('<')) {
    const message = `${quote(uri)} holds text without any HTML tag.`;
    return { uri, findings: [broken({ ...APP_EXISTS, fix: 'Return the page itself, not its path or URL.' }, message)] };
  }
  const findings = policyFindings(session, uri, contents, result);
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
    const stray = link === undefined && uri === '' && strayLinkOf(tool);
    if (stray) {
      const message = `${subject} names its App in ${stray}, where hosts do not look.`;
      return {
        uri,
        findings: [
          broken({ ...APP_TOOL_META, fix: `Did you mean _meta.ui.resourceUri? ${APP_TOOL_META.fix}` }, message),
        ],
      };
    }
    const problem =
      link === undefined
        ? `has no _meta.ui.resourceUri. ${OPENAI_LINK} is not part of MCP Apps`
        : checkToolMeta({ _meta: { ui: { ...uiOf(tool), resourceUri: link } } });
    if (typeof problem === 'string') findings.push(broken(APP_TOOL_META, `${subject} ${problem}.`));
    if (link === undefined || !isPageUri(uri)) return { uri, findings };
  }
  try {
    const result = await session.connectedClient().readResource(uri, { signal, fresh: true });
    const app = fromContents(session, uri, result);
    return { ...app, findings: [...findings, ...app.findings] };
  } catch (error) {
    if (!(error instanceof RemoteError)) throw error;
    const others = session.lists.resources.map((each) => each.uri).filter((each) => isPageUri(each));
    const guess = others.includes(uri) ? undefined : didYouMean(uri, others);
    const rule = { ...APP_EXISTS, fix: guess ? `${guess} ${APP_EXISTS.fix}` : APP_EXISTS.fix };
    return { uri, findings: [...findings, broken(rule, `${quote(uri)} cannot be read: ${error.rpc.message}`)] };
  }
}
