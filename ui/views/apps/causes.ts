// Names why an App is blank or broken, from what it did in the sandbox.
import { clip } from '../../../src/common/text.ts';
import type { AppFinding } from '../../../src/features/ui/apps/load.ts';
import { type Declared, explainBlock, LENIENT_HOST, originOf } from './blocked.ts';
import type { DisplayMode } from './host-context.ts';
import type { Observation } from './sandbox-protocol.ts';

export interface Evidence {
  html: string;
  origin: string;
  csp: Declared;
  /** Absent if the App was read as a resource, and so gets no result. */
  call: object | undefined;
  observations: Observation[];
  handshake: 'none' | 'answered' | 'done';
  /** What the App sent in place of a valid `ui/initialize`. */
  wrongStart: string | undefined;
  /** It has had time for the handshake. */
  isOverdue: boolean;
  /** It has had its result, and time to show it. */
  shouldHaveDrawn: boolean;
  isEmpty: boolean;
  height: number;
  displayMode: DisplayMode;
}

const error = (id: string, message: string, fix: string): AppFinding => ({ id, severity: 'error', message, fix });
const warning = (id: string, message: string, fix: string): AppFinding => ({ id, severity: 'warning', message, fix });

/** In pixels. No line of text fits in less, and the margin of an empty body is 8. */
const MIN_HEIGHT = 10;

const relativeUrl = (url: string, origin: string, isData = false): AppFinding =>
  error(
    'apps.relative-url',
    `The App loads ${clip(url.slice(origin.length) || '/')}, but a host is given only this one file.`,
    `${isData ? 'Get the data with tools/call' : 'Put that in the page'}, or load it by a full URL whose origin is in _meta.ui.csp.`,
  );

function blocked({ text: url, detail }: Observation, { origin, csp }: Evidence): AppFinding {
  const directive = detail.replace(/-(elem|attr)$/, '');
  if (originOf(url) === origin) return relativeUrl(url, origin, directive === 'connect-src');
  return error('apps.blocked', ...explainBlock(url, directive, csp));
}

const ALLOW_ORIGIN = 'Access-Control-Allow-Origin: *';

function unloadable({ text, detail }: Observation): AppFinding {
  const file = clip(text) || 'A module that the App imports';
  if (detail === 'cors')
    return error(
      'apps.cors',
      `${file} is served without CORS headers that allow the App, which a module or a crossorigin tag needs.`,
      `Serve it with ${ALLOW_ORIGIN}, or put the file in the page.`,
    );
  const fix =
    detail === 'refused'
      ? 'Its server answers, so check its Content-Type, its integrity attribute and the modules that it imports.'
      : `Check the URL${text ? ' and the network' : `, and that it is served with ${ALLOW_ORIGIN}`}, or put the file in the page.`;
  return error('apps.unloadable', `${file} could not be loaded.`, fix);
}

function scriptError({ text, detail }: Observation, { html, observations }: Evidence): AppFinding {
  if (isAboutOpenAi(text, html)) return OPENAI;
  const what = `${clip(text, 300).replace(/\.$/, '')}${detail && ` (${clip(detail)})`}.`;
  if (/(SecurityError|UnknownError).*(Storage|cookie|IDBFactory|Indexed ?D)/i.test(text))
    return error(
      'apps.storage',
      `The browser denied the App storage: ${what}`,
      "Browsers do that in a frame while third-party cookies are blocked, as in a private window. Allow them for this page, and catch the error, since your users' browsers may do the same.",
    );
  const isFetch = /Failed to fetch|NetworkError when|Load failed/.test(text);
  const fix =
    isFetch && !observations.some(({ kind }) => kind === 'blocked')
      ? `Check that the server can be reached and answers with ${ALLOW_ORIGIN}. The browser's console says which.`
      : "The browser's console has the stack.";
  return error('apps.script-error', `A script failed: ${what}`, fix);
}

/** Libraries such as Zod try an empty function to learn whether they may compile code, and do without if not. */
const isEvalTest = (sample: string): boolean => /^\s*$|\{\s*(return this;?)?\s*\}\)?\s*$/.test(sample);

/** By its name, or by a member of it that the page reads. */
function isAboutOpenAi(message: string, html: string): boolean {
  const member = /undefined \(reading '(\w+)'\)/.exec(message)?.[1];
  return /\bopenai\b(?!\.com)/.test(message) || (member !== undefined && html.includes(`openai.${member}`));
}

const OPENAI = error(
  'apps.window-openai',
  'The App relies on window.openai, which is not part of MCP Apps. Only ChatGPT provides it.',
  'Send ui/initialize, take the data from ui/notifications/tool-result, and call tools with tools/call. The App class of @modelcontextprotocol/ext-apps does all three.',
);

function causeOf(seen: Observation, evidence: Evidence): AppFinding | undefined {
  const { origin, observations } = evidence;
  const { kind, text, detail } = seen;
  if (kind === 'blocked') return blocked(seen, evidence);
  if (kind === 'eval' && (detail === 'wasm-eval' || !isEvalTest(text)))
    return warning(
      'apps.eval',
      `The content policy blocked ${detail === 'eval' ? 'eval or new Function' : 'WebAssembly'} (script-src).`,
      `No entry in _meta.ui.csp allows this. If the App needs it, use a build that compiles no code at run time. ${LENIENT_HOST}`,
    );
  if (kind === 'form')
    return warning(
      'apps.form',
      "A form was not submitted, since a host's sandbox need not allow forms.",
      'Act on the click of a button with type="button", and on the Enter key.',
    );
  if (kind === 'error') return scriptError(seen, evidence);
  if (kind !== 'unloadable') return undefined;
  if (originOf(text) === origin) return relativeUrl(text, origin);
  // A module fails when one of its imports does. Of a blocked URL, browsers may report only the scheme or the origin.
  const mayBeImport = !text || detail === 'refused';
  const isBlocked = observations.some(
    (other) =>
      other.kind === 'blocked' &&
      /^(script|style|font)-src/.test(other.detail) &&
      (mayBeImport || text.startsWith(other.text)),
  );
  return isBlocked ? undefined : unloadable(seen);
}

function handshakeCause({ handshake, wrongStart, isOverdue, html }: Evidence): AppFinding | undefined {
  if (handshake === 'done' || !isOverdue) return undefined;
  if (handshake === 'answered')
    return error(
      'apps.initialized',
      'The App has not sent ui/notifications/initialized, so a host sends it no input and no result.',
      'Send that notification once ui/initialize is answered.',
    );
  if (/\b(window|globalThis|self)\??\.openai\b/.test(html) && !html.includes('ui/initialize')) return OPENAI;
  return error(
    'apps.initialize',
    `The App has not sent ${wrongStart ? 'a valid ' : ''}ui/initialize, so a host sends it no input and no result. ${wrongStart ?? ''}`.trim(),
    'Send it with protocolVersion, appInfo and appCapabilities when the page loads, or call connect() on the App class of @modelcontextprotocol/ext-apps.',
  );
}

function blankCause({ shouldHaveDrawn, isEmpty, call, height, displayMode }: Evidence): AppFinding | undefined {
  if (!shouldHaveDrawn || (isEmpty && !call)) return undefined;
  if (isEmpty)
    return warning(
      'apps.empty',
      'The App has its input and result, but its page shows nothing.',
      'Check that its root element is not hidden, and that it listens for ui/notifications/tool-result before it connects. The messages below show what it got.',
    );
  if (height >= MIN_HEIGHT || displayMode !== 'inline') return undefined;
  return error(
    'apps.height',
    `The App reported a height of ${height} px, so its frame has collapsed.`,
    'Give the page a min-height in pixels. Percentages, vh and absolute positions take their size from the frame, and add none to it.',
  );
}

/** A cause comes before what it may have led to. */
const EFFECTS = ['apps.script-error', 'apps.initialize', 'apps.initialized'];

export function causesOf(evidence: Evidence): AppFinding[] {
  const all = [...evidence.observations.map((seen) => causeOf(seen, evidence)), handshakeCause(evidence)];
  if (!all.some((finding) => finding?.severity === 'error')) all.push(blankCause(evidence));
  const distinct = new Map(all.flatMap((finding) => (finding ? [[finding.message, finding] as const] : [])));
  return [...distinct.values()]
    .sort((a, b) => EFFECTS.indexOf(a.id) - EFFECTS.indexOf(b.id))
    .map((finding, at) =>
      at > 0 && EFFECTS.includes(finding.id)
        ? { ...finding, fix: `This may follow from the above, so correct that first. ${finding.fix}` }
        : finding,
    );
}
