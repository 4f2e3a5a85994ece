import type { JsonObject } from '../../common/json.ts';
import { notificationFrame } from '../../protocol/jsonrpc.ts';
import { isCoreList } from '../../protocol/methods.ts';
import type { SubscriptionFilter } from '../../protocol/shapes/base.ts';
import type { Caller } from '../caller.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { MessageStream } from '../dispatch/exchange.ts';
import type { Change } from '../subscriptions/changes.ts';
import { NotificationQueue } from '../subscriptions/notification-queue.ts';
import { changeFrame, changesFor, coalescingKey, type Stream, type StreamChange } from '../subscriptions/streams.ts';
import type { Session } from './sessions.ts';

/** Where a legacy session's change notifications go: its GET stream, or stdout. A new one replaces the last. */
export class SessionStream implements Stream {
  readonly caller: Caller;
  readonly openedAt = Date.now();
  readonly #dispatcher: Dispatcher;
  readonly session: Session;
  readonly #queue: NotificationQueue;
  readonly #onClose: ((isReplaced: boolean) => void) | undefined;

  constructor(
    dispatcher: Dispatcher,
    session: Session,
    caller: Caller,
    messageStream: MessageStream,
    onClose?: (isReplaced: boolean) => void,
  ) {
    this.#dispatcher = dispatcher;
    this.session = session;
    this.caller = caller;
    this.#queue = new NotificationQueue(messageStream, () => session.isShared && this.close());
    this.#onClose = onClose;
    session.stream?.close(true);
    session.stream = this;
    dispatcher.streams.add(this);
  }

  get uris(): readonly string[] {
    return this.session.uris;
  }

  get filter(): SubscriptionFilter {
    const resourceSubscriptions = [...this.uris];
    return { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true, resourceSubscriptions };
  }

  send(method: string, params: JsonObject): void {
    this.sendFrame(notificationFrame(method, params));
  }

  sendFrame(frame: string): void {
    this.#queue.push(frame, frame);
  }

  notify(change: StreamChange): void {
    // No legacy revision has a notification for an extension's own list.
    if (change.kind === 'list' && !isCoreList(change.list)) return;
    for (const each of change.kind === 'list' ? [change] : changesFor(this.uris, change, (uri) => this.#mayRead(uri)))
      this.#queue.push(coalescingKey(each), changeFrame(each));
  }

  /**
   * A client that gets a token with more scopes in order to subscribe keeps the stream that it
   * opened with the earlier token.
   */
  #mayRead(uri: string): boolean {
    const subscriber = { ...this.caller, scope: this.session.scope ?? '' };
    return [this.caller, subscriber].some((caller) => this.#dispatcher.provider.mayRead?.(caller, uri) ?? true);
  }

  /** These notifications are optional, so one is skipped if the task cannot be read. */
  async taskChanged({ owner, id, session }: Extract<Change, { kind: 'task' }>): Promise<void> {
    if (session !== this.session.id) return;
    const task = await this.#dispatcher.provider.tasks?.find(owner, id).catch(() => undefined);
    if (task && this.session.stream === this)
      this.#queue.push(`task ${id}`, this.#dispatcher.encoder(this.session.revision).taskNotification(task));
  }

  close(isReplaced = false): void {
    if (this.session.stream !== this) return;
    this.session.stream = undefined;
    this.session.usedAt = Date.now();
    this.#dispatcher.streams.delete(this);
    this.#queue.close();
    this.#onClose?.(isReplaced);
  }
}
