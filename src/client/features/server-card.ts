// Fetches a Server Card. It is public, so no credential is sent, and no URL in it is followed.
import { ToolkitError, usageError } from '../../common/errors.ts';
import { objectOr, tryParseJson } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { displayUrl, isLoopback, mediaTypeOf, parseWebUrl } from '../../common/network.ts';
import { quote } from '../../common/text.ts';
import type { Headers } from '../../protocol/headers.ts';
import { CARD_TYPE, cardProblem, cardUrlOf, type ServerCard } from '../../protocol/server-card.ts';
import type { HttpRequest } from '../../transport/http-client.ts';
import { TIMED_OUT } from '../errors.ts';
import { timeLimit } from '../options.ts';

/** A server's Streamable HTTP URL, or the URL of a card that is hosted elsewhere. */
export type CardTarget = ({ url: string | URL } | { cardUrl: string | URL }) & {
  /** Bypasses any proxy. */
  direct?: boolean | undefined;
};

export interface CardOptions {
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface CardResponse {
  url: URL;
  status: number;
  headers: Headers;
  /** Whether it claims to be a card. Many servers answer every path with a page, a stream or JSON of their own. */
  isCard: boolean;
  json: unknown;
  /** Why it is not a valid one. */
  problem: string | undefined;
}

function urlOf(target: CardTarget): URL {
  const given = String('cardUrl' in target ? target.cardUrl : target.url);
  const url = parseWebUrl(given);
  if (!url)
    throw usageError('usage', `${quote(given)} is not an HTTP URL.`, "Give { url: 'https://example.com/mcp' }.");
  return 'cardUrl' in target ? Object.assign(url, { username: '', password: '' }) : cardUrlOf(url);
}

/** Nothing if it is over the limit. */
async function textOf(body: AsyncIterable<Buffer>): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > limits.cardBytes) return undefined;
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

function looksLikeCard(json: unknown): boolean {
  const { $schema, name, remotes } = objectOr(json);
  return (typeof $schema === 'string' && $schema.includes('server-card')) || (Boolean(name) && Array.isArray(remotes));
}

/** One request, whatever its answer. Redirects are followed only within the origin. */
export async function requestCard(
  target: CardTarget,
  { timeoutMs = limits.cardMs, signal }: CardOptions = {},
  { method = 'GET', headers }: Partial<Pick<HttpRequest, 'method' | 'headers'>> = {},
): Promise<CardResponse> {
  const { HttpClient, networkError } = await import('../../transport/http-client.ts');
  const deadline = AbortSignal.timeout(timeLimit('timeoutMs', timeoutMs));
  const start = urlOf(target);
  // A proxy's loopback is not ours.
  const http = new HttpClient({ url: start, direct: target.direct || isLoopback(start.hostname) });
  try {
    const response = await http.request(http.url, {
      method,
      headers: { accept: CARD_TYPE, ...headers },
      signal: signal ? AbortSignal.any([signal, deadline]) : deadline,
    });
    const { url, statusCode: status } = response;
    const type = mediaTypeOf(response.headers['content-type']);
    const body = response.body.on('error', () => {});
    const text = status === 200 && type !== 'text/event-stream' ? await textOf(body) : '';
    const json = tryParseJson(text ?? '');
    const isCard = status === 200 && (type === CARD_TYPE || looksLikeCard(json));
    const tooLarge = text === undefined && `it is over the limit of ${formatBytes(limits.cardBytes)}`;
    const problem = tooLarge || (json === undefined ? 'it is not JSON' : cardProblem(json));
    return { url, status, headers: response.headers, isCard, json, problem };
  } catch (error) {
    signal?.throwIfAborted();
    if (!deadline.aborted) throw error instanceof ToolkitError ? error : networkError(http.url, error);
    throw new ToolkitError({
      code: TIMED_OUT,
      blame: 'unreachable',
      message: `${displayUrl(http.url)} did not answer in time.`,
      fix: 'Check the server, or allow it more time.',
    });
  } finally {
    await http.close();
  }
}

/** The validated card, or nothing if the server has none. Its claims are unverified: prefer what a connection shows. */
export async function fetchServerCard(target: CardTarget, options?: CardOptions): Promise<ServerCard | undefined> {
  const { url, isCard, json, problem } = await requestCard(target, options);
  if (!isCard) return undefined;
  if (!problem) return json as ServerCard;
  throw new ToolkitError({
    code: 'card.invalid',
    blame: 'peer',
    message: `The Server Card at ${displayUrl(url)} is not valid: ${problem}.`,
    fix: 'This is a fault in the server. Connecting does not need the card.',
  });
}
