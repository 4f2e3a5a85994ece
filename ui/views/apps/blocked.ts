// Explains a URL that the content policy blocked, with a fix that works for that URL.
import { own } from '../../../src/common/json.ts';
import type { OriginList } from '../../../src/features/ui/apps/policy.ts';

export type Declared = Partial<Record<OriginList, string[]>> | undefined;

export const originOf = (url: string): string | undefined => /^(https?|wss?):\/\/[^/?#]+/.exec(url)?.[0];

export const LENIENT_HOST =
  'The example host of ext-apps is more lenient than the specification, and does not block this.';

/** The schemes that examples/basic-host of modelcontextprotocol/ext-apps adds to the specification's policy. */
const LENIENT = /^((script|style|font)-src (blob|data)|(img|worker)-src blob)$/;

const FROM_ORIGIN = 'serve it from an origin in _meta.ui.csp.resourceDomains';
/** What to use in place of a URL that has no origin. */
const INSTEAD = {
  'script-src': `Put the code in an inline script, or ${FROM_ORIGIN}.`,
  'style-src': `Put the rules in a style element, or ${FROM_ORIGIN}.`,
  'img-src': `Use a data: URL, or ${FROM_ORIGIN}.`,
  'media-src': `Use a data: URL, or ${FROM_ORIGIN}.`,
  'font-src': `Use a font of the system, or ${FROM_ORIGIN}.`,
  'worker-src': 'Run that code in the page, without a worker.',
  'connect-src': 'Decode the data in the page, without a request.',
};

function listFor(directive: string): OriginList | undefined {
  if (/^(script|style|img|font|media)-src/.test(directive)) return 'resourceDomains';
  if (directive === 'connect-src') return 'connectDomains';
  if (directive === 'frame-src') return 'frameDomains';
  return directive === 'base-uri' ? 'baseUriDomains' : undefined;
}

/** Whether a host source of a policy matches a URL. One without a scheme has that of the App's page, which is http. */
function allows(source: string, { protocol, hostname, port, pathname }: URL): boolean {
  const [, scheme = 'http', host = '', givenPort = '', path = '/'] =
    /^(?:(\w+):\/\/)?([^:/]+)(?::([\d*]+))?(\/.*)?$/.exec(source) ?? [];
  const name = host.toLowerCase();
  const usualPort = protocol.endsWith('s:') && protocol !== 'ws:' ? '443' : '80';
  return (
    [`${scheme}:`, `${scheme}s:`].some((each) => each.toLowerCase() === protocol) &&
    (name.startsWith('*.') ? hostname.endsWith(name.slice(1)) : hostname === name) &&
    (givenPort === '*' || (givenPort || usualPort) === (port || usualPort)) &&
    (path.endsWith('/') ? pathname.startsWith(path) : pathname === path)
  );
}

export function explainBlock(url: string, directive: string, csp: Declared): [message: string, fix: string] {
  const origin = originOf(url);
  const list = listFor(directive);
  const scheme = url.split(':', 1)[0] || 'local';
  const message = `The content policy blocked ${origin ?? `a ${scheme}: URL`} (${directive}).`;
  if (!origin || !list) {
    const instead = (!origin && own(INSTEAD, directive)) || 'The App must do without it.';
    const elsewhere = LENIENT.test(`${directive} ${scheme}`) ? ` ${LENIENT_HOST}` : '';
    return [message, `No entry in _meta.ui.csp allows this. ${instead}${elsewhere}`];
  }
  // Browsers report the URL that was asked for, and hide the one that it led to.
  if (URL.canParse(url) && csp?.[list]?.some((source) => allows(source, new URL(url))))
    return [
      `${origin} is declared, but redirects to an origin that is not (${directive}).`,
      `Add that origin to _meta.ui.csp.${list} too, or use the final URL. The browser's network panel shows it.`,
    ];
  return [message, `Add "${origin}" to _meta.ui.csp.${list} of the contents that resources/read returns.`];
}
