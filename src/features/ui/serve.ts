// The page's listener: its files, the parts' methods, and the stream of their state.
import { readdirSync, readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { extname, join } from 'node:path';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { installedFile } from '../../common/installation.ts';
import { exactJson, isDeeperThan, own, tryParseExact } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { BODY_TOO_LARGE, readBody } from '../../transport/http-body.ts';
import { listen } from '../../transport/http-listener.ts';
import { NodeRequest } from '../../transport/node-http.ts';
import { Access } from './access.ts';
import { type Part, shownError, type UiSettings } from './part.ts';
import { partsFor } from './parts.ts';
import { StateStream } from './state-stream.ts';

const FILE_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.woff2': 'font/woff2',
};

const HEADERS = {
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'x-dns-prefetch-control': 'off',
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
};

/** Trusted Types with no policy make every way of turning text into markup throw. */
const policyFor = (frames: string[]): string =>
  [
    "default-src 'none'",
    ...['script', 'style', 'font', 'connect'].map((kind) => `${kind}-src 'self'`),
    "img-src 'self' data:",
    'media-src data:',
    `frame-src ${frames.join(' ') || "'none'"}`,
    ...['base-uri', 'form-action', 'frame-ancestors', 'trusted-types'].map((name) => `${name} 'none'`),
    "require-trusted-types-for 'script'",
  ].join('; ');

const USE_THE_LINK = 'Open the link that mcprig ui printed. Each run has a new one.';

function refuse(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`);
}

async function paramsOf(request: IncomingMessage): Promise<unknown> {
  const body = await new Promise<Buffer | undefined>((resolve) =>
    readBody(new NodeRequest(request), limits.requestBytes, resolve),
  );
  if (!body) throw usageError('ui.too-large', BODY_TOO_LARGE, 'Send less.');
  const params = tryParseExact(body.toString());
  if (!isDeeperThan(params, limits.jsonDepth)) return params;
  throw usageError('usage', `The values nest deeper than the limit of ${limits.jsonDepth} levels.`, 'Flatten them.');
}

export interface RunningUi {
  url: string;
  /** A link that leads to `url` once. */
  oneTimeUrl(): URL;
  close(): Promise<void>;
}

export async function serveUi(port: number, settings: UiSettings): Promise<RunningUi> {
  const access = new Access();
  const folder = installedFile('dist/ui');
  const files = readdirSync(folder);
  const stream: StateStream = new StateStream(() =>
    Object.fromEntries(Object.entries(parts).map(([name, part]) => [name, part.state?.()])),
  );
  const parts: Record<string, Part> = partsFor({ ...settings, changed: stream.changed });
  settings.workspace.onChange = stream.changed;
  settings.signIn.onChange = stream.changed;

  async function callMethod(name: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [partName = '', methodName = ''] = name.split('.');
    const method = own(own(parts, partName)?.methods ?? {}, methodName);
    if (!method) return refuse(response, 404, 'There is no such method.');
    const left = new AbortController();
    response.on('close', () => response.writableEnded || left.abort());
    // Each method validates its own parameters.
    const result = await method.run((await paramsOf(request)) as never, left.signal);
    response.setHeader('content-type', 'application/json').end(exactJson({ result }));
    stream.changed();
  }

  async function sendFile(name: string, response: ServerResponse): Promise<void> {
    if (!files.includes(name)) return refuse(response, 404, 'There is no such file.');
    if (name === 'index.html') {
      const frames = await Promise.all(Object.values(parts).map((part) => part.frameOrigins?.() ?? []));
      response.setHeader('content-security-policy', policyFor(frames.flat()));
    }
    const bytes = readFileSync(join(folder, name));
    response.setHeader('content-type', FILE_TYPES[extname(name)] ?? 'application/octet-stream').end(bytes);
  }

  async function route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    if (access.isForeign(request, response)) return refuse(response, 403, `Not for other sites. ${USE_THE_LINK}`);
    const [, given = '', path] = /^\/([\w-]*)(?:\/([^?]*))?/.exec(request.url ?? '') ?? [];
    const verdict = access.check(given);
    if (verdict === 'used')
      settings.warn('The link that opened the browser was used twice. If that was not you, stop mcprig ui now.');
    if (verdict === 'used' || verdict === 'wrong') return refuse(response, 403, USE_THE_LINK);
    if (verdict === 'one-time' || path === undefined)
      return response.writeHead(303, { location: `/${access.secret}/` }).end();
    if (request.method === 'POST' && path.startsWith('api/')) return callMethod(path.slice(4), request, response);
    if (request.method !== 'GET') return refuse(response, 405, 'That method is not allowed here.');
    return path === 'state' ? stream.add(response) : sendFile(path || 'index.html', response);
  }

  const listener = await listen({ hostname: '127.0.0.1', port }, (request, response) => {
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    response.setHeader('content-security-policy', policyFor([]));
    route(request, response).catch((thrown) => {
      if (response.headersSent) return void response.destroy();
      response.writeHead(thrown instanceof ToolkitError ? 400 : 500, { 'content-type': 'application/json' });
      response.end(exactJson({ error: shownError(thrown, settings.secrets) }));
    });
  }).catch((error: ToolkitError) => {
    throw usageError(error.code, error.message, 'Give --port another number, or leave it out to get a free port.');
  });
  return {
    url: `${listener.origin}/${access.secret}/`,
    oneTimeUrl: () => new URL(`/${access.newOneTimeSecret()}`, listener.origin),
    async close() {
      stream.close();
      await Promise.all(Object.values(parts).map((part) => part.close?.()));
      // A browser opens connections in advance, which would hold up the exit.
      void listener.close(Promise.resolve());
    },
  };
}
