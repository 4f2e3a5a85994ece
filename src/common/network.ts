/** Takes a host as `URL.hostname` gives it. */
export const isLoopback = (hostname: string): boolean =>
  hostname === 'localhost' ||
  hostname === '[::1]' ||
  /^127(\.\d{1,3}){3}$/.test(hostname) ||
  hostname.endsWith('.localhost');

export const isSecureUrl = ({ protocol, hostname }: URL): boolean =>
  protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname));

export const parseUrl = (text: string, base?: URL): URL | undefined => URL.parse(text, base?.href) ?? undefined;

export function parseWebUrl(text: string, base?: URL): URL | undefined {
  const url = parseUrl(text, base);
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url : undefined;
}

/** `text/html` for `Text/HTML; charset=utf-8`. */
export const mediaTypeOf = (header: string | string[] | undefined): string =>
  (String(header ?? '').split(';', 1)[0] ?? '').trim().toLowerCase();

/** Without the parts that often hold a credential. */
export const displayUrl = ({ origin, pathname }: URL): string => `${origin}${pathname}`;

export const withoutFinalSlash = (path: string): string => (path.endsWith('/') ? path.slice(0, -1) : path);
