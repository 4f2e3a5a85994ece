// The loopback listener for the OAuth redirect.
import { messageOf, usageError } from '../../common/errors.ts';
import { isLoopback, parseWebUrl } from '../../common/network.ts';
import { HttpGuard } from '../../transport/http-guard.ts';
import { listen } from '../../transport/http-listener.ts';

export const ANY_PORT = 'http://127.0.0.1:0/callback';

export interface Callback {
  uri: string;
  /** The first request with our `state`. Any other could come from any web page, and must not end the wait. */
  visited: Promise<URL>;
  close(): void;
}

export async function openCallback(wanted: string, state: string): Promise<Callback> {
  const url = parseWebUrl(wanted);
  if (url?.protocol !== 'http:' || !isLoopback(url.hostname))
    throw usageError(
      'usage',
      'The callback is not an http:// URL on loopback.',
      'Write it like http://localhost:8976/callback',
    );

  let onVisit: (url: URL) => void;
  const visited = new Promise<URL>((resolve) => {
    onVisit = resolve;
  });
  const guard = new HttpGuard({ hosts: [], origins: [], anyAddress: false });
  const listener = await listen({ hostname: url.hostname, port: Number(url.port || 80) }, (request, response) => {
    const visit = parseWebUrl(request.url ?? '', url);
    const isOurs =
      visit?.pathname === url.pathname &&
      visit.searchParams.get('state') === state &&
      !guard.refusal(request, response);
    response.writeHead(isOurs ? 200 : 400, { 'content-type': 'text/plain', connection: 'close' });
    if (isOurs) response.end('mcprig has received the response. You can close this tab.', () => onVisit(visit));
    else response.end('This is not the sign-in that mcprig is waiting for.');
  }).catch((error) => {
    const fix = 'Stop what is using it, or give another --callback.';
    throw usageError('auth.callback', `Cannot listen for the sign-in redirect: ${messageOf(error)}`, fix);
  });
  return {
    uri: url.port === '0' ? listener.origin + url.pathname + url.search : wanted,
    visited,
    close: () => void listener.close(Promise.resolve()),
  };
}
