// The listener that Apps are shown from. It serves only the sandbox proxy, and knows nothing of the page's secret.
import { readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { crypto } from '../../../common/crypto.ts';
import { installedFile } from '../../../common/installation.ts';
import { type Listener, listen } from '../../../transport/http-listener.ts';

const STYLE = 'html{color-scheme:light dark}html,body,iframe{display:block;width:100%;height:100%;margin:0;border:0}';

/** The script is inline, since an App could register a script file of its origin as a service worker. */
const proxyPage = (): string =>
  `<!doctype html><html lang="en"><meta charset="utf-8"><title>App</title><style>${STYLE}</style><body>` +
  `<script type="module">${readFileSync(installedFile('dist/ui/sandbox.js'), 'utf8')}</script>`;

/**
 * An App can script its proxy, so the policy is a header that is fixed for the origin. Each App has its own name under
 * localhost, which keeps it from the storage of other Apps and from the cookies of other local servers.
 */
export class Sandbox {
  readonly #hostsByApp = new Map<string, string>();
  readonly #policiesByHost = new Map<string, string>();
  #listener: Promise<Listener> | undefined;

  async #port(): Promise<string> {
    this.#listener ??= listen({ hostname: '127.0.0.1', port: 0 }, (request, response) =>
      this.#serve(request, response),
    );
    return new URL((await this.#listener).origin).port;
  }

  async anyOrigin(): Promise<string> {
    return `http://*.localhost:${await this.#port()}`;
  }

  /** The same for as long as the App and its policy are, so that it finds what it stored. */
  async originFor(app: string, directives: string[]): Promise<string> {
    const port = await this.#port();
    // This allows nothing more. It tells a library's test for eval from a real use.
    const policy = directives.map((each) => each.replace(/^script-src .*/, "$& 'report-sample'")).join('; ');
    const key = `${app}\n${policy}`;
    const host = this.#hostsByApp.get(key) ?? `${crypto().randomBytes(16).toString('hex')}.localhost:${port}`;
    this.#hostsByApp.set(key, host);
    this.#policiesByHost.set(host, policy);
    return `http://${host}`;
  }

  #serve({ headers, method, url }: IncomingMessage, response: ServerResponse): void {
    const policy = this.#policiesByHost.get(headers.host ?? '');
    const isProxy = policy !== undefined && method === 'GET' && url === '/';
    response.writeHead(isProxy ? 200 : 404, {
      'content-type': `text/${isProxy ? 'html' : 'plain'}; charset=utf-8`,
      'content-security-policy': policy ?? "default-src 'none'",
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
      'x-dns-prefetch-control': 'off',
    });
    response.end(isProxy ? proxyPage() : 'There is no such file.\n');
  }

  async close(): Promise<void> {
    void (await this.#listener)?.close(Promise.resolve());
  }
}
