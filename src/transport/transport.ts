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

/** Something that crossed a link, exactly as it did. */
export type WireEvent =
  | { kind: 'sent'; frame: string }
  /** `notUtf8` marks a line in which some bytes had to be replaced. */
  | { kind: 'received'; frame: string; notUtf8?: true | undefined }
  | { kind: 'request'; method: string; url: string; headers: Headers }
  | { kind: 'response'; status: number; headers: Headers }
  | { kind: 'stderr'; text: string };

/** `exchange` ties together the events of one Streamable HTTP request and its response. */
export type Tap = (event: WireEvent & { exchange?: number | undefined }) => void;

export interface SendOptions {
  headers?: Record<string, string>;
  /** Closes the frame's own response, where it has one. */
  signal?: AbortSignal;
  onHead?(status: number, headers: Headers): void;
  /** Takes the frames of this frame's own response. Without it they go to the link's `onFrame`. */
  onFrame?(frame: string): void;
}

/** What would get a refused request through. */
export interface Remedy {
  fix: string;
  /** Has a person sign in, if there is one to ask. */
  signIn?: ((signal?: AbortSignal) => Promise<void>) | undefined;
}

/** The credentials of one HTTP request, however often it has to be sent. */
export interface Attempt {
  headers(method: string, url: URL): Promise<Record<string, string>>;
  /** Sees the head of each response. It says `retry` only a few times. */
  heed(status: number, headers: Headers): Promise<'retry' | Remedy | undefined>;
}

/** Credentials that can change, such as tokens that expire. */
export interface Authorizer {
  begin(): Attempt;
}

/** How a frame's own HTTP response ended. */
export interface Delivery {
  status: number;
  headers: Headers;
  /** A body that is not an event stream, unread: it may be a frame, or someone's error page. */
  body?: string | undefined;
  /** Why an event stream was cut, if it did not end properly. */
  broken?: unknown;
  remedy?: Remedy | undefined;
  lastEventId?: string | undefined;
  retryMs?: number | undefined;
}

/** Carries raw frames to one server and back. It judges none of them, so it can carry illegal ones too. */
export interface Transport {
  readonly transport: TransportName;
  onFrame: (frame: string) => void;
  /** Called at most once, when the server is gone for good. */
  onLost: (error: ToolkitError) => void;
  /** Resolves with nothing where frames have no response of their own. */
  send(frame: Frame, options?: SendOptions): Promise<Delivery | undefined>;
  /** A GET or DELETE on the endpoint. Only Streamable HTTP has these. */
  fetch?(method: 'GET' | 'DELETE', options: SendOptions): Promise<Delivery>;
  /** Resolves when the server has read what was sent, where `send` does not wait for that. */
  drained?(): Promise<unknown>;
  /** What may explain a failure, such as the end of the server's stderr. */
  evidence?(): Record<string, unknown>;
  close(): Promise<void>;
}
