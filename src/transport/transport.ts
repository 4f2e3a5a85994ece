import type { ToolkitError } from '../common/errors.ts';
import { mediaTypeOf } from '../common/network.ts';
import type { Headers } from '../protocol/headers.ts';
import type { Frame } from '../protocol/jsonrpc.ts';

/** The code of a failure after which a request may or may not have reached the server. */
export const CONNECTION_LOST = 'http.connection-lost';

/** The code of a POST that opened an HTTP+SSE stream, on which no reply will come. */
export const OLD_TRANSPORT = 'http.old-transport';

export const isEventStream = (headers: Headers): boolean =>
  mediaTypeOf(headers['content-type']) === 'text/event-stream';

export type TransportName = 'stdio' | 'http' | 'sse';

/** Something sent or received on a transport, unmodified. */
export type WireEvent =
  | { kind: 'sent'; frame: string }
  /** `notUtf8` marks a line in which some bytes had to be replaced. */
  | { kind: 'received'; frame: string; notUtf8?: true | undefined }
  | { kind: 'request'; method: string; url: string; headers: Headers }
  | { kind: 'response'; status: number; headers: Headers }
  | { kind: 'stderr'; text: string };

/**
 * Observes a transport's traffic. `exchange` is the same for the events of one Streamable HTTP request and its
 * response.
 */
export type Tap = ((event: WireEvent & { exchange?: number | undefined }) => void) & {
  /** Told when no more can come in one HTTP response, or on the whole connection. */
  onEnd?: ((ending: Ending) => void) | undefined;
};

export interface Ending {
  kind: 'end';
  /** The side that closed it. */
  by: 'client' | 'server';
  exchange?: number | undefined;
  /** Set if the whole connection has ended: a sentence that says how. */
  reason?: string | undefined;
}

export const CLOSED_BY_CLIENT: Ending = { kind: 'end', by: 'client', reason: 'The client closed the connection.' };

export interface SendOptions {
  headers?: Record<string, string>;
  /** Aborts the HTTP response to this frame, if there is one. */
  signal?: AbortSignal;
  onHead?(status: number, headers: Headers): void;
  /** Receives the frames in the HTTP response to this frame. Without it they go to the transport's `onFrame`. */
  onFrame?(frame: string): void;
  /** Called whenever an event stream carries anything. A keep-alive is a comment, or an event that is not a message. */
  onActivity?: ((isKeepAlive: boolean) => void) | undefined;
}

/** How to get a refused request authorized. */
export interface Remedy {
  fix: string;
  /** Signs the user in. Absent when there is nobody to prompt. */
  signIn?: ((signal?: AbortSignal) => Promise<void>) | undefined;
}

/** The credentials for one HTTP request, including its retries. */
export interface AuthAttempt {
  headers(method: string, url: URL): Promise<Record<string, string>>;
  /** Is given the status and headers of each response. It returns `retry` only a few times. */
  onResponse(status: number, headers: Headers): Promise<'retry' | Remedy | undefined>;
}

/** Credentials that can change, such as tokens that expire. */
export interface Authorizer {
  begin(): AuthAttempt;
}

/** How the HTTP response to a frame ended. */
export interface Delivery {
  /** Some bytes of the body had to be replaced. */
  notUtf8?: true;
  status: number;
  headers: Headers;
  /** A body that is not an event stream, unparsed: it may be a frame, or an error page. */
  body?: string | undefined;
  /** Why an event stream was cut, if it did not end properly. */
  broken?: unknown;
  remedy?: Remedy | undefined;
  lastEventId?: string | undefined;
  retryMs?: number | undefined;
}

/** Carries raw frames to one server and back. It validates none of them, so it can carry invalid ones too. */
export interface Transport {
  readonly transport: TransportName;
  onFrame: (frame: string) => void;
  /** Called at most once, when the connection is lost for good. */
  onLost: (error: ToolkitError) => void;
  /** Resolves with undefined on transports where a frame has no HTTP response of its own. */
  send(frame: Frame, options?: SendOptions): Promise<Delivery | undefined>;
  /** A GET or DELETE on the endpoint. Only Streamable HTTP has these. */
  fetch?(method: 'GET' | 'DELETE', options: SendOptions): Promise<Delivery>;
  /** For when a stream has gone silent: whatever forgot its connection has likely forgotten the idle ones too. */
  dropIdleConnections?(): void;
  /** Resolves when the server has read what was sent, where `send` does not wait for that. */
  drained?(): Promise<unknown>;
  /** Details that may explain a failure, such as the end of the server's stderr. */
  evidence?(): Record<string, unknown>;
  close(): Promise<void>;
}
