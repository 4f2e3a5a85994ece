// Single HTTP requests, for what a client would hide by working around it.
import { ToolkitError } from '../../../common/errors.ts';
import { tryParseJson } from '../../../common/json.ts';
import type { Headers } from '../../../protocol/headers.ts';
import { type Endpoint, HttpClient, type HttpRequest } from '../../../transport/http-client.ts';
import { isEventStream } from '../../../transport/transport.ts';

export interface Answer {
  status: number;
  headers: Headers;
  /** As much of the body as was read. */
  text: string;
  /** The other side ended it. */
  ended: boolean;
}

export interface Asking extends Partial<Pick<HttpRequest, 'method' | 'headers' | 'body'>> {
  timeoutMs: number;
  /** Keep reading after the first event. */
  holds?: boolean;
}

const MOST_CHARACTERS = 1024 * 1024;
/** The blank line of an event may be written apart from it. */
const LAST_LINE_MS = 500;

const endsAnEvent = (text: string): boolean => /^data:.*\S[\s\S]*(\r\n\r\n|\n\n|\r\r)/m.test(text);
const holdsAMessage = (text: string): boolean =>
  tryParseJson(/^data:(.*\})\s*$(?![\s\S])/m.exec(text)?.[1] ?? '') !== undefined;

export const leavesEventOpen = ({ headers, text }: Answer): boolean =>
  isEventStream(headers) && holdsAMessage(text) && !endsAnEvent(text);

/** On a connection of its own. Gives nothing if no head comes. */
export async function ask(
  endpoint: Endpoint,
  { method = 'POST', headers, body, timeoutMs, holds }: Asking,
): Promise<Answer | undefined> {
  const http = new HttpClient(endpoint);
  const stop = new AbortController();
  const timers = [setTimeout(() => stop.abort(), timeoutMs)];
  const usual = { accept: 'application/json, text/event-stream', ...(body && { 'content-type': 'application/json' }) };
  let answer: Answer | undefined;
  try {
    const response = await http.request(http.url, {
      method,
      headers: { ...usual, ...headers },
      body,
      signal: stop.signal,
    });
    answer = { status: response.statusCode, headers: response.headers, text: '', ended: false };
    for await (const chunk of response.body) {
      answer.text += chunk;
      if (answer.text.length > MOST_CHARACTERS || (!holds && endsAnEvent(answer.text))) return answer;
      if (!holds && leavesEventOpen(answer)) timers.push(setTimeout(() => stop.abort(), LAST_LINE_MS));
    }
  } catch (error) {
    if (!answer && !stop.signal.aborted && !(error instanceof ToolkitError)) throw error;
  } finally {
    for (const timer of timers) clearTimeout(timer);
    await http.close();
  }
  return answer && { ...answer, ended: !stop.signal.aborted };
}
