import { objectOr, tryParseJson } from '../../common/json.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import type { ListKind } from '../../protocol/methods.ts';
import type { TaskStatus } from '../../protocol/shapes/tasks.ts';
import { unguessableId } from '../../store/ids.ts';
import type { SharedStore } from '../../store/shared.ts';

export type { ListKind };

export interface SessionSettings {
  logLevel: LogLevel;
  uris: readonly string[];
  /** The scopes of the token that last subscribed. */
  scope?: string | undefined;
  /** Rises with each change, because messages from two instances can arrive out of order. */
  version: number;
}

export type Change =
  | { kind: 'list'; list: ListKind }
  | { kind: 'resource'; uri: string }
  | { kind: 'task'; id: string; owner: string; session?: string | undefined; status: TaskStatus }
  /** A legacy session has new settings, or with none, has ended. */
  | { kind: 'session'; session: string; settings?: SessionSettings }
  /** A legacy session has opened its stream on this instance. */
  | { kind: 'stream'; session: string; instance: string; openedAt: number }
  | { kind: 'cancel'; session: string; requestId: unknown };

export interface ChangeListener {
  /** No argument means that changes may have been missed, as after a store outage. */
  onChange(change?: Change): void;
}

const CHANNEL = 'changes';

/** Publishes changes to the listeners on this instance and on the others. */
export class Changes {
  /** Subscribes to the other instances' changes. */
  readonly join: () => Promise<void>;
  readonly #store: SharedStore;
  readonly #listeners = new Set<ChangeListener>();
  readonly #byTask = new Map<string, Set<(status?: TaskStatus) => void>>();
  /** By their JSON, so that a hundred tools added in a loop are one change. */
  readonly #unsent = new Map<string, Change>();
  #sender: string | undefined;
  #isReportingGap = false;
  #published: Promise<void> = Promise.resolve();

  constructor(store: SharedStore) {
    this.#store = store;
    this.join = store.subscription(CHANNEL, {
      message: (text) => this.#receive(text),
      gap: () => this.publishLocally(),
    });
  }

  add(listener: ChangeListener): void {
    this.#listeners.add(listener);
  }

  /** Returns the function that unsubscribes. The status is absent when a change may have been missed. */
  onTask(id: string, listener: (status?: TaskStatus) => void): () => void {
    const listeners = this.#byTask.get(id) ?? new Set();
    this.#byTask.set(id, listeners.add(listener));
    this.join().catch(() => {});
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#byTask.delete(id);
    };
  }

  /** Resolves once it has been sent to the other instances. If that fails, they are told later that they missed changes. */
  publish(change: Change): Promise<void> {
    if (this.#unsent.size === 0) this.#published = Promise.resolve().then(() => this.#send());
    this.#unsent.set(JSON.stringify(change), change);
    return this.#published;
  }

  async #send(): Promise<void> {
    const changes = [...this.#unsent.values()];
    this.#unsent.clear();
    for (const change of changes) this.publishLocally(change);
    this.#sender ??= unguessableId();
    await this.#store.publish(CHANNEL, { sender: this.#sender, changes }).catch(() => void this.#reportGap());
  }

  /** If only this instance lost the store, the others cannot otherwise know that they missed changes. */
  async #reportGap(): Promise<void> {
    if (this.#isReportingGap) return;
    this.#isReportingGap = true;
    await this.#store.persistently(() => this.#store.publish(CHANNEL, { sender: this.#sender })).catch(() => {});
    this.#isReportingGap = false;
  }

  #receive(text: string): void {
    const { sender, changes } = objectOr(tryParseJson(text));
    if (sender !== undefined && sender === this.#sender) return;
    if (!Array.isArray(changes)) this.publishLocally();
    else for (const change of changes) this.publishLocally(change);
  }

  /** Tells only this instance's listeners, as after a reload. */
  publishLocally(change?: Change): void {
    if (!change) for (const listeners of this.#byTask.values()) for (const listener of listeners) listener();
    if (change?.kind === 'task') for (const listener of this.#byTask.get(change.id) ?? []) listener(change.status);
    for (const listener of this.#listeners) listener.onChange(change);
  }
}
