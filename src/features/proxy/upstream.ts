// A server behind the proxy, as one caller sees it. A policy wraps one, and an aggregate combines several.
import { type AbortSignalLike, LightSignal } from '../../client/connection/light-signal.ts';
import type { Task } from '../../client/options.ts';
import type { Eventually } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { Fault } from '../../protocol/faults.ts';
import type { Headers } from '../../protocol/headers.ts';
import type { SubscriptionFilter } from '../../protocol/shapes/base.ts';
import type { ServerDescription } from '../../server/dispatch/provider.ts';

/** A result in the host's era, `resultType` and cache hints included, or an error. */
export type Answer = JsonObject | Fault;

/** The way back to a host. */
export interface Host {
  notify(method: string, params: JsonObject): void;
  /** Sends a server's request, such as an elicitation. `signal` aborts when the server withdraws it. */
  ask(method: string, params: JsonObject, signal: AbortSignalLike): Promise<Answer>;
}

/** Whoever waits for the answer to one request. It gets that request's progress, logs and input requests. */
export interface Requester extends Host {
  readonly client: ClientProfile;
  readonly signal: AbortSignalLike;
  /** Present if `Mcp-Param-*` headers must match the arguments. */
  readonly headers?: Headers | undefined;
  /**
   * Turns the call into a task of the proxy's own, and then updates its status. The answer becomes the task's result.
   * Only for a task that crosses eras: within one era, the server's own task is the answer.
   */
  onTask?(task?: Task): void;
  /** Sees the result as the server sent it, before it is converted for the host. */
  onServerResult?(result: JsonObject): void;
}

/** Takes what belongs to no request. List changes always come here, whether or not the host listens. */
export interface UpstreamEvents extends Host {
  /** The server has connected, or with an error, could not be reached or was lost. */
  onState(error?: unknown): void;
}

export interface Upstream {
  /** Connects if need be, however long that or a sign-in takes. The capabilities are those that work for `client`. */
  describe(client: ClientProfile): Promise<ServerDescription | Fault>;
  /** Connects if need be, and sends the request once. It never rejects. */
  request(method: string, params: JsonObject, requester: Requester): Eventually<Answer>;
  /**
   * Subscribes to the resources and tasks of `filter` until the requester's signal aborts, also across a restart of the
   * server. Their notifications go to the requester. Resolves with the part of the filter that is granted.
   */
  subscribe(filter: SubscriptionFilter, requester: Requester): Promise<SubscriptionFilter | Fault>;
  /** Passes on a legacy host's notification. */
  notify(method: string, params: JsonObject): void;
  close(): Promise<void>;
}

/** Whom an upstream serves: one legacy session, one caller's modern requests, or all anonymous modern requests. */
export type UpstreamScope = 'session' | 'caller' | 'anonymous';

/** Called once for each session and caller. It starts nothing: the first use connects. */
export type OpenUpstream = (events: UpstreamEvents, scope: UpstreamScope) => Upstream;

export const NO_OPEN_CALL = new Fault('internal', 'No call of the client is open that could carry this request.');

/** For a request that the proxy makes itself, such as a listing. What a server lists can depend on `client`. */
export const ownRequester = (client: ClientProfile, signal: AbortSignalLike = new LightSignal()): Requester => ({
  client: { revision: client.revision, capabilities: client.capabilities, info: client.info },
  signal,
  notify() {},
  ask: async () => NO_OPEN_CALL,
});
