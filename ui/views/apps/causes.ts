// Names why an App is blank or broken, from what it did in the sandbox.
import { clip } from '../../../src/common/text.ts';
import type { AppFinding } from '../../../src/features/ui/apps/load.ts';
import type { OriginList } from '../../../src/features/ui/apps/policy.ts';
import type { Observation } from './sandbox-protocol.ts';

export interface Evidence {
  html: string;
  origin: string;
  observations: Observation[];
  handshake: 'none' | 'answered' | 'done';
  /** What the App sent in place of a valid `ui/initialize`. */
  wrongStart: string | undefined;
  /** It has had time for the handshake. */
  isOverdue: boolean;
}

const error = (id: string, message: string, fix: string): AppFinding => ({ id, severity: 'error', message, fix });
const warning = (id: string, message: string, fix: string): AppFinding => ({ id, severity: 'warning', message, fix });

const originOf = (url: string): string | undefined => /^(https?|wss?):\/\/[^/?#]+/.exec(url)?.[0];

function listFor(directive: string): OriginList | undefined {
  if (/^(script|style|img|font|media)-src/.test(directive)) return 'resourceDomains';
  if (directive === 'connect-src') return 'connectDomains';
  if (directive === 'frame-src') return 'frameDomains';
  return directive === 'base-uri' ? 'baseUriDomains' : undefined;
}

const relativeUrl = (url: string, origin: string): AppFinding =>
  error(
    'apps.relative-url',
    `The App loads ${clip(url.slice(origin.length) || '/')}, but a host is given only this one file.`,
    'Put that in the page, or load it by a full URL whose origin is in _meta.ui.csp.',
  );

function blocked({ text: url, detail }: Observation, ownOrigin: string): AppFinding {
  const directive = detail.replace(/-(elem|attr)$/, '');
  const origin = originOf(url);
  if (origin === ownOrigin) return relativeUrl(url, origin);
  const list = listFor(directive);
  const fix = !list
    ? 'No entry in _meta.ui.csp allows this, so the App must do without it.'
    : origin
      ? `Add "${origin}" to _meta.ui.csp.${list} of the contents that resources/read returns.`
      : `Only origins can be declared. Serve it from one, and add that to _meta.ui.csp.${list}.`;
  const what = origin ?? `a ${url.split(':', 1)[0] || 'local'}: URL`;
  return error('apps.blocked', `The content policy blocked ${what} (${directive}).`, fix);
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

function causeOf(seen: Observation, { html, origin, observations }: Evidence): AppFinding | undefined {
  const { kind, text, detail } = seen;
  if (kind === 'blocked') return blocked(seen, origin);
  if (kind === 'eval' && (detail === 'wasm-eval' || !isEvalTest(text)))
    return warning(
      'apps.eval',
      `The content policy blocked ${detail === 'eval' ? 'eval or new Function' : 'WebAssembly'} (script-src).`,
      'No entry in _meta.ui.csp allows this. If the App needs it, use a build that compiles no code at run time.',
    );
  if (kind === 'form')
    return warning(
      'apps.form',
      "A form was not submitted, since a host's sandbox need not allow forms.",
      'Act on the click of a button with type="button", and on the Enter key.',
    );
  if (kind === 'error')
    return isAboutOpenAi(text, html)
      ? OPENAI
      : error(
          'apps.script-error',
          `A script failed: ${clip(text, 300)}${detail && ` (${clip(detail)})`}`,
          "The browser's console has the stack.",
        );
  if (kind !== 'unloadable') return undefined;
  if (originOf(text) === origin) return relativeUrl(text, origin);
  // An inline module has no URL, and fails when one of its imports does.
  if (observations.some((other) => other.kind === 'blocked' && (!text || other.text === text))) return undefined;
  return error(
    'apps.unloadable',
    `${clip(text) || 'A module that the App imports'} could not be loaded.`,
    'Check the URL and the network, or put the file in the page.',
  );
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

/** A cause comes before what it may have led to. */
const EFFECTS = ['apps.script-error', 'apps.initialize', 'apps.initialized'];

export function causesOf(evidence: Evidence): AppFinding[] {
  const all = [...evidence.observations.map((seen) => causeOf(seen, evidence)), handshakeCause(evidence)];
  const distinct = new Map(all.flatMap((finding) => (finding ? [[finding.message, finding] as const] : [])));
  return [...distinct.values()]
    .sort((a, b) => EFFECTS.indexOf(a.id) - EFFECTS.indexOf(b.id))
    .map((finding, at) =>
      at > 0 && EFFECTS.includes(finding.id)
        ? { ...finding, fix: `This may follow from the above, so correct that first. ${finding.fix}` }
        : finding,
    );
}
