// The two sources of change notifications: `subscriptions/listen`, and a legacy session.

import { ToolkitError } from '../../common/errors.ts';
import { deferred } from '../../common/eventually.ts';
import { isObject, type JsonObject } from '../../common/json.ts';
import type { Headers } from '../../protocol/headers.ts';
import type { Notification } from '../../protocol/jsonrpc.ts';
import { filterKeyOf, LIST_KINDS } from '../../protocol/methods.ts';
import { type SubscriptionFilter, subscriptionFilter } from '../../protocol/shapes/base.ts';
import { BUFFERED_STREAM_FIX, isCompressed } from '../../transport/content-encoding.ts';
import type { Connection } from '../connection/connection.ts';
import { type Silence, SilenceWatch } from '../connection/silence-watch.ts';
import { pause, unlessAborted } from '../connection/waiting.ts';
import { badReply, hasCode, RemoteError, TIMED_OUT } from '../errors.ts';
import { covers } from './cache.ts';
import { checked } from './results.ts';

export interface ChangeStream {
  /** The part of the filter that the server honours. */
  filter: SubscriptionFilter;
  /** Resolves when notifications may have stopped coming, with the silence if that is the only sign. */
  ended: Promise<Silence | undefined>;
  /** Why a legacy server refused a resource. */
  refusal?: RemoteError | undefined;
}

/** Resolves once notifications can arrive. `signal` closes the stream. */
export type ChangeStreamOpener = (
  connection: Connection,
  filter: SubscriptionFilter,
  onEvent: (notification: Notification) => void,
  signal: AbortSignal,
) => Promise<ChangeStream>;

const heldBack = (timeout: ToolkitError): ToolkitError =>
  new ToolkitError({
    code: TIMED_OUT,
    blame: 'unreachable',
    message: `${timeout.message} Its stream is compressed, and the compressor is likely buffering the events.`,
    fix: BUFFERED_STREAM_FIX,
    cause: timeout,
  });

export const openListenStream: ChangeStreamOpener = async (connection, notifications, onChange, signal) => {
  const method = 'subscriptions/listen';
  const { promise: acknowledged, resolve: acknowledge } = deferred<unknown>();
  const onEvent = (event: Notification): void => {
    if (event.method === 'notifications/subscriptions/acknowledged') acknowledge(event.params.notifications ?? {});
    else onChange(event);
  };
  const { timeoutMs, maxSilenceMs } = connection.options;
  const ended = deferred<Silence | undefined>();
  // Only an HTTP response reports activity, so the watch never starts on stdio.
  const watch = new SilenceWatch(maxSilenceMs, (silence) => {
    connection.channel.transport.dropIdleConnections?.();
    ended.resolve(silence);
  });
  let wasCompressed = false;
  const onHead = (_status: number, headers: Headers): void => {
    wasCompressed = isCompressed(headers);
  };
  const listening = connection.send(
    method,
    { notifications },
    { timeoutMs, signal, onEvent, onHead, onActivity: watch.heard },
  );
  const onEnd = (): void => {
    watch.stop();
    ended.resolve(undefined);
  };
  listening.then(onEnd, onEnd);
  const filter = await Promise.race([acknowledged, listening.then(() => undefined)]).catch((error) => {
    throw wasCompressed && hasCode(error, TIMED_OUT) ? heldBack(error) : error;
  });
  if (!isObject(filter)) throw badReply(method, 'it did not acknowledge the subscription');
  return { filter: checked(method, subscriptionFilter, filter), ended: ended.promise };
};

export const LIST_FLAGS = {
  tools: 'toolsListChanged',
  prompts: 'promptsListChanged',
  resources: 'resourcesListChanged',
} as const;

export function matchesFilter(filter: SubscriptionFilter, method: string, params: JsonObject): boolean {
  if (method === 'notifications/resources/updated')
    return filter.resourceSubscriptions?.some((uri) => covers(uri, params.uri)) ?? false;
  if (method === 'notifications/tasks/status') return filter.taskIds?.some((id) => id === params.taskId) ?? false;
  return LIST_KINDS.some((kind) => filter[filterKeyOf(kind)] && method === `notifications/${kind}/list_changed`);
}

/** On HTTP+SSE every reply comes on the one stream, so a ping tests it. The session cannot outlive that stream. */
async function pingUntilLost(connection: Connection, signal: AbortSignal): Promise<void> {
  const { timeoutMs, maxSilenceMs } = connection.options;
  let failure: unknown;
  while (!hasCode(failure, TIMED_OUT)) {
    await pause(maxSilenceMs, signal);
    failure = await connection.ping({ timeoutMs, signal }).catch((error) => error);
  }
  connection.channel.transport.onLost(
    new ToolkitError({
      code: 'server.stream-closed',
      blame: 'unreachable',
      message: "The server's event stream has gone silent: a ping got no reply.",
      fix: "Check the server's log, and the idle timeout of any proxy.",
    }),
  );
}

/** Makes the opener for one legacy connection. Its subscriptions share the session, so URIs are reference-counted. */
export function legacyChangeStreams(): ChangeStreamOpener {
  const wanted = new Map<string, number>();
  const count = (uri: string, change: number): number => {
    const total = (wanted.get(uri) ?? 0) + change;
    if (total === 0) wanted.delete(uri);
    else wanted.set(uri, total);
    return total;
  };

  return async (connection, requested, onEvent, signal) => {
    const { capabilities, options, stream } = connection;
    const { timeoutMs } = options;
    const opened = stream && (await unlessAborted(signal, stream.open()));
    // Other transports have no separate stream that could end.
    const ended = opened?.ended ?? new Promise<never>(() => {});
    if (stream && !opened) return { filter: {}, ended };
    if (connection.channel.transportName === 'sse') pingUntilLost(connection, signal).catch(() => {});

    const uris = (capabilities.resources?.subscribe && requested.resourceSubscriptions) || [];
    const removeListener = connection.addListener(
      (notification) => matchesFilter(requested, notification.method, notification.params) && onEvent(notification),
    );
    for (const uri of uris) count(uri, 1);
    signal.addEventListener('abort', () => {
      removeListener();
      for (const uri of uris)
        if (count(uri, -1) === 0) connection.send('resources/unsubscribe', { uri }, { timeoutMs }).catch(() => {});
    });

    const filter: SubscriptionFilter = capabilities.tasks && requested.taskIds ? { taskIds: requested.taskIds } : {};
    for (const [name, flag] of Object.entries(LIST_FLAGS))
      if (requested[flag] && capabilities[name as keyof typeof LIST_FLAGS]?.listChanged) filter[flag] = true;
    let refusal: RemoteError | undefined;
    for (const uri of uris) {
      try {
        await connection.send('resources/subscribe', { uri }, { timeoutMs, signal });
        filter.resourceSubscriptions = [...(filter.resourceSubscriptions ?? []), uri];
      } catch (error) {
        if (!(error instanceof RemoteError)) throw error;
        refusal = error;
      }
    }
    return { filter, ended, refusal };
  };
}
