// A frame from the server, with the request and the HTTP exchange that it belongs to.
import type { JsonObject } from '../../common/json.ts';
import type { Headers } from '../../protocol/headers.ts';
import type { Revision } from '../../protocol/revisions.ts';

/** A pending request from the client. */
export interface PendingRequest {
  id: string | number;
  method: string;
  params: JsonObject;
  frame: string;
  /** The request has a protocol version in `_meta`. */
  modern: boolean;
  /** The capabilities that the client had declared for this request. */
  capabilities: JsonObject;
  provoked: true | undefined;
  /** The last progress value. */
  progress?: unknown;
  /** For a subscription: its acknowledgement has arrived. */
  acknowledged?: true;
  /** For an event stream: the server has ended its subscription. */
  terminated?: true;
}

/** An HTTP request and its response so far. */
export interface Exchange {
  method: string;
  /** The URL is on loopback. */
  isLocal: boolean;
  sentHeaders: Headers;
  /** The kind of message in the request body. */
  carried?: 'request' | 'notification' | 'response' | 'malformed';
  frame?: string;
  requests: PendingRequest[];
  status?: number;
  headers: Headers;
  frames: number;
  responses: number;
}

export type FrameKind = 'noise' | 'result' | 'error' | 'request' | 'notification' | 'head' | 'end';

/** Something from the server: a message, a line that is not a message, or the head or end of an HTTP response. */
export interface ServerFrame {
  kind: FrameKind;
  frame: string;
  notUtf8?: boolean | undefined;
  message: JsonObject;
  /** Its own method, or that of the request that it answers. */
  method: string;
  /** Its result, error or params. */
  body: JsonObject;
  /** The pending request that it answers or belongs to. */
  request: PendingRequest | undefined;
  exchange: Exchange | undefined;
  at: number | undefined;
  revision: Revision;
}
