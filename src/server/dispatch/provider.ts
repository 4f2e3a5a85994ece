import type { Eventually } from '../../common/eventually.ts';
import type { Fault } from '../../protocol/faults.ts';
import type { Notification, Response } from '../../protocol/jsonrpc.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import type { CacheHint, Outcome, TaskState } from '../../protocol/outcome.ts';
import type { Revision } from '../../protocol/revisions.ts';
import type { Implementation, ServerCapabilities, SubscriptionFilter } from '../../protocol/shapes/base.ts';
import type { Caller } from '../caller.ts';
import type { Session } from '../sessions/sessions.ts';
import type { Stream } from '../subscriptions/streams.ts';
import type { Call } from './call.ts';

/** Returns the outcome, or nothing if it will call `call.finish` later. */
export type Handler<Params = never> = (params: Params, call: Call) => Eventually<Outcome | undefined>;

/** The content of the `initialize` and `server/discover` results. Each revision gets only the parts that it defines. */
export interface ServerDescription {
  capabilities: ServerCapabilities;
  instructions?: string | undefined;
  /** Replaces the provider's `info` in the `initialize` result. */
  serverInfo?: Implementation;
  /** For `server/discover`. The default is `private`. */
  cacheScope?: CacheHint['cacheScope'];
}

/** How long a shutdown waits for calls (without a limit by default) and for tasks. */
export interface GracePeriod {
  callMs?: number;
  taskMs: number;
}

/** What task notifications are made from. `owner` is `ownerOf(caller)`. */
export interface TaskSource {
  /** The caller's own task, if their current token has its scopes. */
  visibleTo(caller: Caller, id: string): Promise<TaskState | undefined>;
  find(owner: string, id: string): Promise<TaskState | undefined>;
  watch(owner: string, id: string, signal: AbortSignal): AsyncIterable<TaskState>;
}

/**
 * What a dispatcher serves: modules, a recording or other servers. The dispatcher handles framing, eras, sessions,
 * cancellation and subscription streams, and passes every other request to its provider.
 */
export interface Provider {
  readonly info: Implementation;
  /** Its handlers also get invalid params, because the server that it stands for has its own errors for them. */
  readonly skipsValidation?: boolean;
  readonly tasks?: TaskSource;
  /** The protocol's own methods that it handles in place of the dispatcher, such as `logging/setLevel`. */
  readonly overrides?: ReadonlySet<string>;
  describe(asker: Pick<Call, 'caller' | 'session' | 'client'>): Eventually<ServerDescription | Fault>;
  /** Also asked about methods that no revision defines, but not about those of another revision. */
  handlerFor(method: string): Handler | undefined;
  /** Whether this tool or prompt exists. Only then is its name used as a telemetry label. */
  has?(list: 'tools' | 'prompts', name: string): boolean;

  /** Chooses a new legacy session's revision and log level. */
  negotiate?(offered: Revision): { revision: Revision; logLevel?: LogLevel };
  /** Takes a legacy client's notification, or its response to an input request. */
  receive?(message: Notification | Response, session: Session, caller: Caller): Eventually<void>;
  /** A legacy session has opened its GET stream, or on stdio, has had its handshake answered. */
  streamOpened?(session: Session): void;
  /** The session was deleted, replaced or idle for too long. */
  sessionEnded?(session: Session): void;

  /** Why the caller may not subscribe to these resources, if there is a reason. */
  subscriptionRefusal?(call: Call, uris: readonly string[]): Fault | undefined;
  /** Decides which part of a `subscriptions/listen` filter is granted, in place of the dispatcher. */
  grant?(call: Call, requested: SubscriptionFilter): Promise<SubscriptionFilter | Fault>;
  /** Called when a subscription of either era has been granted. A modern one has its own stream. */
  subscribed?(call: Call, filter: SubscriptionFilter, stream?: Stream): void;
  /** Asked at each update, since a resource or its access rule can be newer than the subscription. */
  mayRead?(caller: Caller, uri: string): boolean;

  /** At shutdown, waits for work that outlives its request. */
  drain?(grace: GracePeriod): Promise<unknown>;
  /** Stops the work that is left after `drain`. */
  interrupt?(): Promise<unknown>;
}
