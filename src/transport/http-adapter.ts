// What the server side of HTTP needs from a platform. node-http.ts and fetch-http.ts implement it.
import type { Headers } from '../protocol/headers.ts';
import { errorFrame, type LongFrame } from '../protocol/jsonrpc.ts';

export const MCP_PATH = '/mcp';

export interface IncomingRequest {
  readonly method: string;
  /** The path and the query. */
  readonly url: string;
  readonly headers: Headers;
  /** Whether it came to this process over TLS. */
  readonly isHttps?: boolean;
  /** The body, if a web framework has already read it. */
  readonly body?: Buffer | undefined;
  /** The request as an embedding application's framework has it. */
  readonly original?: unknown;
  /** Starts reading the body. If the client disconnects first, `onAbort` is called instead of `onEnd`. */
  read(onChunk: (chunk: Buffer) => void, onEnd: () => void, onAbort?: () => void): void;
}

/** Call either `send`, or `startStream` and later `end`. */
export interface OutgoingResponse {
  /** It has ended, or the client has disconnected. */
  readonly closed: boolean;
  /** The client is behind, and `onDrain` will report when it has caught up. */
  readonly needsDrain: boolean;
  /** Written, but not yet sent to the client. */
  readonly bufferedBytes: number;
  /** The platform may end a timer with the request that started it, so this response cannot share one. */
  readonly hasOwnTimers?: boolean;
  /** Ignored once the headers have been sent. */
  setHeader(name: string, value: string): void;
  /** Sends the whole response, with a JSON body or none. */
  send(status: number, json?: string | LongFrame): void;
  /** Starts a 200 response. A long-lived one sends its headers at once. */
  startStream(headers: Readonly<Record<string, string>>, isLongLived: boolean): void;
  /** Like `end`, it is ignored once the response is closed. */
  write(text: string): void;
  end(): void;
  /** Disconnects, and discards what is buffered. */
  destroy(): void;
  /** Calls `listener` once. */
  onDrain(listener: () => void): void;
  /** Calls `listener` when the response is complete or the client disconnects, and at once if that has happened. */
  onClose(listener: () => void): void;
}

/** Reports an HTTP-level failure. The body is a JSON-RPC error only so that clients show its message. */
export function sendError(response: OutgoingResponse, status: number, message: string, code = -32600): void {
  response.send(status, errorFrame(undefined, { code, message }));
}
