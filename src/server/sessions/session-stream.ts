import type { JsonObject } from '../../common/json.ts';
import type { Encoder } from '../../protocol/encoder.ts';
import { notificationFrame } from '../../protocol/jsonrpc.ts';
import type { Revision } from '../../protocol/revisions.ts';
import type { SubscriptionFilter } from '../../protocol/shapes/base.ts';
import type { Caller } from '../caller.ts';
import type { Outlet } from '../dispatch/exchange.ts';
import type { Provider } from '../dispatch/provider.ts';
import type { Change } from '../subscriptions/changes.ts';
import { Feed } from '../subscriptions/feed.ts';
import { type Notice, noticeFrame, type Stream, type Streams, subjectOf } from '../subscriptions/streams.ts';
import type { Session } from './sessions.ts';

interface Services {
  readonly provider: Pick<Provider, 'mayRead' | 'tasks'>;
  readonly streams: Streams;
  encoder(revision: Revision): Encoder;
}

/** Where a legacy session hears of changes: its GET stream, or stdout. A new one takes the place of the last. */
export class SessionStream implements Stream {
  readonly caller: Caller;
  readonly #services: Services;
  readonly session: Session;
  readonly #feed: Feed;
  readonly #onClose: (() => void) | undefined;

  constructor(services: Services, session: Session, caller: Caller, outlet: Outlet, onClose?: () => void) {
    this.#services = services;
    this.session = session;
    this.caller = caller;
    this.#feed = new Feed(outlet, () => session.isShared && this.close());
    this.#onClose = onClose;
    session.stream?.close();
    session.stream = this;
    services.streams.add(this);
  }

  get uris(): readonly string[] {
    return this.session.uris;
  }

  get filter(): SubscriptionFilter {
    const resourceSubscriptions = [...this.uris];
    return { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true, resourceSubscriptions };
  }

  get #encoder(): Encoder {
    return this.#services.encoder(this.session.revision);
  }

  send(method: string, params: JsonObject): void {
    const frame = notificationFrame(method, params);
    this.#feed.push(frame, frame);
  }

  hear(notice: Notice): void {
    if (notice.kind === 'list' || (this.uris.includes(notice.uri) && this.#mayHearOf(notice.uri)))
      this.#feed.push(subjectOf(notice), noticeFrame(notice));
  }

  /** A client that steps up in order to subscribe keeps the stream that it opened with its earlier token. */
  #mayHearOf(uri: string): boolean {
    const subscriber = { ...this.caller, scope: this.session.scope ?? '' };
    return [this.caller, subscriber].some((caller) => this.#services.provider.mayRead?.(caller, uri) ?? true);
  }

  /** A client may not rely on these, so one that cannot be read is skipped. */
  async taskChanged({ owner, id, session }: Extract<Change, { kind: 'task' }>): Promise<void> {
    if (session !== this.session.id) return;
    const task = await this.#services.provider.tasks?.find(owner, id).catch(() => undefined);
    if (task && this.session.stream === this) this.#feed.push(`task ${id}`, this.#encoder.taskNotification(task));
  }

  close(): void {
    if (this.session.stream !== this) return;
    this.session.stream = undefined;
    this.session.usedAt = Date.now();
    this.#services.streams.delete(this);
    this.#feed.close();
    this.#onClose?.();
  }
}
