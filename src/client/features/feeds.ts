// The two ways to be told of changes: a listen stream, and what the legacy era has instead.
import { isObject } from '../../common/json.ts';
import type { Notification } from '../../protocol/jsonrpc.ts';
import { type SubscriptionFilter, subscriptionFilter } from '../../protocol/shapes/base.ts';
import type { Connection } from '../connection/connection.ts';
import { unlessAborted } from '../connection/waiting.ts';
import { badReply, RemoteError } from '../errors.ts';
import { covers } from './cache.ts';
import { checked } from './results.ts';

export interface Feed {
  /** The part of the filter that the server honours. */
  filter: SubscriptionFilter;
  /** Resolves when notifications may have stopped coming. */
  ended: Promise<unknown>;
}

/** Resolves once notifications are flowing. `signal` closes the feed. */
export type FeedOpener = (
  connection: Connection,
  filter: SubscriptionFilter,
  onEvent: (notification: Notification) => void,
  signal: AbortSignal,
) => Promise<Feed>;

export const openListenStream: FeedOpener = async (connection, notifications, onEvent, signal) => {
  const method = 'subscriptions/listen';
  let acknowledge: (filter: unknown) => void;
  const acknowledged = new Promise((resolve) => {
    acknowledge = resolve;
  });
  const listening = connection.send(
    method,
    { notifications },
    {
      timeoutMs: connection.options.timeoutMs,
      signal,
      onEvent(event) {
        if (event.method === 'notifications/subscriptions/acknowledged') acknowledge(event.params.notifications ?? {});
        else onEvent(event);
      },
    },
  );
  const filter = await Promise.race([acknowledged, listening.then(() => undefined)]);
  if (!isObject(filter)) throw badReply(method, 'it did not acknowledge the subscription');
  return { filter: checked(method, subscriptionFilter, filter), ended: listening.catch(() => {}) };
};

const LIST_FLAGS = {
  tools: 'toolsListChanged',
  prompts: 'promptsListChanged',
  resources: 'resourcesListChanged',
} as const;

function matches(filter: SubscriptionFilter, { method, params }: Notification): boolean {
  if (method === 'notifications/resources/updated')
    return filter.resourceSubscriptions?.some((uri) => covers(uri, params.uri)) ?? false;
  if (method === 'notifications/tasks/status') return filter.taskIds?.some((id) => id === params.taskId) ?? false;
  return Object.entries(LIST_FLAGS).some(
    ([name, flag]) => filter[flag] && method === `notifications/${name}/list_changed`,
  );
}

/** Makes the opener for one legacy connection. Its feeds share the session, so each URI counts those that want it. */
export function legacyFeeds(): FeedOpener {
  const wanted = new Map<string, number>();
  const count = (uri: string, change: number): number => {
    const total = (wanted.get(uri) ?? 0) + change;
    if (total === 0) wanted.delete(uri);
    else wanted.set(uri, total);
    return total;
  };

  return async (connection, asked, onEvent, signal) => {
    const { capabilities, options, stream } = connection;
    const { timeoutMs } = options;
    const opened = stream && (await unlessAborted(signal, stream.open()));
    // Other transports have no stream to lose apart from the link itself.
    const ended = opened?.ended ?? new Promise(() => {});
    if (stream && !opened) return { filter: {}, ended };

    const uris = (capabilities.resources?.subscribe && asked.resourceSubscriptions) || [];
    const stopHearing = connection.hear((notification) => matches(asked, notification) && onEvent(notification));
    for (const uri of uris) count(uri, 1);
    signal.addEventListener('abort', () => {
      stopHearing();
      for (const uri of uris)
        if (count(uri, -1) === 0) connection.send('resources/unsubscribe', { uri }, { timeoutMs }).catch(() => {});
    });

    const filter: SubscriptionFilter = capabilities.tasks && asked.taskIds ? { taskIds: asked.taskIds } : {};
    for (const [name, flag] of Object.entries(LIST_FLAGS))
      if (asked[flag] && capabilities[name as keyof typeof LIST_FLAGS]?.listChanged) filter[flag] = true;
    for (const uri of uris) {
      try {
        await connection.send('resources/subscribe', { uri }, { timeoutMs, signal });
        filter.resourceSubscriptions = [...(filter.resourceSubscriptions ?? []), uri];
      } catch (error) {
        if (!(error instanceof RemoteError)) throw error;
      }
    }
    return { filter, ended };
  };
}
