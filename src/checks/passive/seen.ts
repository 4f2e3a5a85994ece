// What a passive check is shown, and what it is.
import type { JsonObject } from '../../common/json.ts';
import type { Headers } from '../../protocol/headers.ts';
import type { Revision } from '../../protocol/revisions.ts';
import type { Verdict } from '../check.ts';
import type { SpecRule } from '../rule.ts';
import type { Conversation } from './conversation.ts';

/** A request of the client's that is still open. */
export interface Asked {
  id: string | number;
  method: string;
  params: JsonObject;
  frame: string;
  /** It names its revision in `_meta`. */
  modern: boolean;
  /** What the client had declared when it asked. */
  capabilities: JsonObject;
  provoked: true | undefined;
  /** The last progress value. */
  progress?: unknown;
  /** A subscription's acknowledgement has come. */
  acknowledged?: true;
}

/** An HTTP request and its response so far. */
export interface Exchange {
  method: string;
  /** It went to loopback. */
  isLocal: boolean;
  sentHeaders: Headers;
  /** What its body held. */
  carried?: 'request' | 'notification' | 'response' | 'malformed';
  frame?: string;
  requests: Asked[];
  status?: number;
  headers: Headers;
  frames: number;
  responses: number;
}

export type Sort = 'noise' | 'result' | 'error' | 'request' | 'notification' | 'head' | 'end';

/** One thing from the server: a message, a line that is none, or the head or end of an HTTP response. */
export interface Seen {
  sort: Sort;
  frame: string;
  notUtf8?: boolean | undefined;
  message: JsonObject;
  /** Its own method, or that of the request that it answers. */
  method: string;
  /** Its result, error or params. */
  body: JsonObject;
  /** The open request that it answers or belongs to. */
  request: Asked | undefined;
  exchange: Exchange | undefined;
  at: number | undefined;
  revision: Revision;
  /** As it was just before this. */
  conversation: Conversation;
}

/** `true` if the rule held, what is wrong if it did not, and `undefined` if this did not put it to the test. */
export type Judgement = true | string | Verdict | undefined;

export interface PassiveCheck extends SpecRule {
  on: readonly Sort[];
  methods?: readonly string[];
  /** What would put it to the test, if nothing did. */
  wants?: string;
  judge(seen: Seen): Judgement;
}

export const ALLOW_CALLS = 'Allow a tool that does this with --allow-calls, or give it real arguments with --cases.';

export const MESSAGES = ['result', 'error', 'request', 'notification'] as const satisfies Sort[];
