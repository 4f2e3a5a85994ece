// `subscriptions/listen`: a modern request whose response is a stream of changes.

import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type JsonObject, objectOr, stringify } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { Fault } from '../../protocol/faults.ts';
import { notificationFrame, withMeta } from '../../protocol/jsonrpc.ts';
import { filterKeyOf, isCoreList, LIST_KINDS, LISTS, type ListKind, type ParamsOf } from '../../protocol/methods.ts';
import { complete } from '../../protocol/outcome.ts';
import { META, type SubscriptionFilter } from '../../protocol/shapes/base.ts';
import { type Caller, ownerOf } from '../caller.ts';
import type { Call } from '../dispatch/call.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { MessageStream } from '../dispatch/exchange.ts';
import { needsTasks, supportsTasks } from '../tasks/support.ts';
import { NotificationQueue } from './notification-queue.ts';
import { changeFrame, changesFor, coalescingKey, type Stream, type StreamChange, tooManyUris } from './streams.ts';

const WATCH_AGAIN_MS = 1_000;

class Subscription implements Stream {
  readonly caller: Caller;
  readonly uris: readonly string[];
  readonly #dispatcher: Dispatcher;
  readonly #call: Call;
  readonly filter: SubscriptionFilter;
  readonly #meta: Record<string, unknown>;
  readonly #metaJson: string;
  readonly #queue: NotificationQueue;
  #watching: AbortController | undefined;

  constructor(dispatcher: Dispatcher, call: Call, filter: SubscriptionFilter, messageStream: MessageStream) {
    this.caller = call.caller;
    this.uris = [...new Set(filter.resourceSubscriptions)];
    this.#dispatcher = dispatcher;
    this.#call = call;
    this.filter = filter;
    this.#meta = { [META.subscriptionId]: call.id };
    this.#metaJson = stringify(this.#meta);
    this.#queue = new NotificationQueue(messageStream, () => this.close());
    call.onStop = () => this.close();
    messageStream.send(
      call.encoder.notification('notifications/subscriptions/acknowledged', {
        _meta: this.#meta,
        notifications: filter,
      }),
    );
    this.#dispatcher.streams.add(this);
    for (const id of filter.taskIds ?? []) void this.#watchTask(id);
  }

  notify(change: StreamChange): void {
    if (change.kind === 'list' && !this.filter[filterKeyOf(change.list)]) return;
    const mayRead = (uri: string): boolean => this.#dispatcher.provider.mayRead?.(this.caller, uri) ?? true;
    for (const each of change.kind === 'list' ? [change] : changesFor(this.uris, change, mayRead))
      this.#queue.push(coalescingKey(each), withMeta(changeFrame(each), this.#metaJson));
  }

  send(method: string, params: JsonObject): void {
    const _meta = { ...objectOr(params._meta), ...this.#meta };
    const frame = notificationFrame(method, { ...params, _meta });
    this.#queue.push(frame, frame);
  }

  close(): void {
    const call = this.#call;
    const wasOpen = !call.ended;
    this.#dispatcher.streams.delete(this);
    this.#queue.close();
    this.#watching?.abort();
    call.finish(complete({ _meta: this.#meta }));
    // The specification ends a stream with its result in one place, and on stdio with this notification in another.
    if (wasOpen && call.exchange.connection)
      call.exchange
        .messageStream()
        ?.send(call.encoder.notification('notifications/cancelled', { requestId: call.id, _meta: this.#meta }));
  }

  async #watchTask(id: string): Promise<void> {
    const { caller, encoder } = this.#call;
    this.#watching ??= new AbortController();
    const { signal } = this.#watching;
    setMaxListeners(limits.watchedTasks, signal);
    while (!signal.aborted) {
      try {
        for await (const task of this.#dispatcher.provider.tasks?.watch(ownerOf(caller), id, signal) ?? []) {
          if (!signal.aborted) this.#queue.push(`task ${id}`, encoder.taskNotification(task, this.#meta));
        }
        return;
      } catch {
        await sleep(WATCH_AGAIN_MS);
      }
    }
  }
}

/** An extension's list changes only on a server that has it. */
const isListed = (kind: ListKind, provider: Dispatcher['provider']): boolean =>
  isCoreList(kind) || provider.handlerFor(LISTS[kind]) !== undefined;

/** The part of the filter that is granted. A caller can subscribe only to their own tasks. */
async function grantedFilter(
  requested: SubscriptionFilter,
  { caller }: Call,
  { provider, changes }: Dispatcher,
): Promise<SubscriptionFilter> {
  // While the store is down, only local changes arrive. When it is back, everything is reported as changed.
  await changes.join().catch(() => {});
  const tasks = await Promise.all([...new Set(requested.taskIds)].map((id) => provider.tasks?.visibleTo(caller, id)));
  const kinds = LIST_KINDS.filter((kind) => requested[filterKeyOf(kind)] && isListed(kind, provider));
  return {
    ...Object.fromEntries(kinds.map((kind) => [filterKeyOf(kind), true])),
    resourceSubscriptions: requested.resourceSubscriptions,
    taskIds: requested.taskIds && tasks.flatMap((task) => task?.id ?? []),
  };
}

export async function listen(
  { notifications: requested }: ParamsOf<'subscriptions/listen'>,
  call: Call,
  dispatcher: Dispatcher,
): Promise<Fault | undefined> {
  const { provider, streams } = dispatcher;
  if (requested.taskIds && !supportsTasks(call)) return needsTasks('Listening to tasks');
  if ((requested.taskIds?.length ?? 0) > limits.watchedTasks)
    return new Fault('badParams', `The limit is ${limits.watchedTasks} tasks a stream.`);
  call.isOpenEnded = true;
  call.exchange.endAtTokenExpiry?.();
  const uris = requested.resourceSubscriptions ?? [];
  const filter =
    tooManyUris(uris) ??
    provider.subscriptionRefusal?.(call, uris) ??
    (await (provider.grant?.(call, requested) ?? grantedFilter(requested, call, dispatcher)));
  if (filter instanceof Fault) return filter;
  const noRoom = streams.refusal(call.caller);
  if (call.ended || noRoom) return noRoom;
  const messageStream = call.exchange.messageStream(true);
  if (!messageStream) return new Fault('invalidRequest', 'A subscription is a stream. Send Accept: text/event-stream.');
  const subscription = new Subscription(dispatcher, call, filter, messageStream);
  if (dispatcher.closing) subscription.close();
  else provider.subscribed?.(call, filter, subscription);
  return undefined;
}
