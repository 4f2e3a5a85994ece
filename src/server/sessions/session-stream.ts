import type { Encoder } from '../../protocol/encoder.ts';
import type { Caller } from '../caller.ts';
import { mayHearOf } from '../catalog/find-resource.ts';
import type { Outlet } from '../dispatch/exchange.ts';
import type { Server } from '../server.ts';
import type { Change } from '../subscriptions/changes.ts';
import { Feed } from '../subscriptions/feed.ts';
import { type Notice, noticeFrame, type Stream, subjectOf } from '../subscriptions/streams.ts';
import type { Session } from './sessions.ts';

/** Where a legacy session hears of changes: its GET stream, or stdout. A new one takes the place of the last. */
export class SessionStream implements Stream {
  readonly caller: Caller;
  readonly #server: Server;
  readonly #session: Session;
  readonly #feed: Feed;
  readonly #onClose: (() => void) | undefined;

  constructor(server: Server, session: Session, caller: Caller, outlet: Outlet, onClose?: () => void) {
    this.#server = server;
    this.#session = session;
    this.caller = caller;
    this.#feed = new Feed(outlet, () => session.isShared && this.close());
    this.#onClose = onClose;
    session.stream?.close();
    session.stream = this;
    server.streams.add(this);
  }

  get uris(): readonly string[] {
    return this.#session.uris;
  }

  get #encoder(): Encoder {
    return this.#server.encoder(this.#session.revision);
  }

  hear(notice: Notice): void {
    if (notice.kind === 'list' || (this.uris.includes(notice.uri) && this.#mayHearOf(notice.uri)))
      this.#feed.push(subjectOf(notice), noticeFrame(notice));
  }

  /** A client that steps up in order to subscribe keeps the stream that it opened with its earlier token. */
  #mayHearOf(uri: string): boolean {
    const subscriber = { ...this.caller, scope: this.#session.scope ?? '' };
    return [this.caller, subscriber].some((caller) => mayHearOf(uri, caller, this.#server));
  }

  /** A client may not rely on these, so one that cannot be read is skipped. */
  async taskChanged({ owner, id, session }: Extract<Change, { kind: 'task' }>): Promise<void> {
    if (session !== this.#session.id) return;
    const task = await this.#server.tasks.records.find(owner, id).catch(() => undefined);
    if (task && this.#session.stream === this) this.#feed.push(`task ${id}`, this.#encoder.taskNotification(task));
  }

  close(): void {
    if (this.#session.stream !== this) return;
    this.#session.stream = undefined;
    this.#session.usedAt = Date.now();
    this.#server.streams.delete(this);
    this.#feed.close();
    this.#onClose?.();
  }
}
