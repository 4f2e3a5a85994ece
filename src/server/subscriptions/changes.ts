import { isObject, type JsonObject, tryParseJson } from '../../common/json.ts';
import type { LogLevel } from '../../protocol/log-levels.ts';
import type { TaskStatus } from '../../protocol/shapes/tasks.ts';
import { unguessableId } from '../../store/ids.ts';
import type { SharedStore } from '../../store/shared.ts';

export type Offering = 'tools' | 'prompts' | 'resources';

export interface SessionSettings {
  logLevel: LogLevel;
  uris: readonly string[];
  /** The scopes of the token that last subscribed. */
  scope?: string | undefined;
  /** Rises with each change, because announcements from two instances can overtake each other. */
  version: number;
}

export type Change =
  | { kind: 'list'; list: Offering }
  | { kind: 'resource'; uri: string }
  | { kind: 'task'; id: string; owner: string; session?: string | undefined; status: TaskStatus }
  /** A legacy session has new settings, or with none, has ended. */
  | { kind: 'session'; session: string; settings?: SessionSettings }
  /** A legacy session has opened its stream on this instance. */
  | { kind: 'stream'; session: string; instance: string }
  | { kind: 'cancel'; session: string; requestId: unknown };

export interface ChangeListener {
  /** With nothing, any change may have been missed. */
  hear(change?: Change): void;
}

const CHANNEL = 'changes';

/** Tells everything that listens, on this instance and the others, what has changed. */
export class Changes {
  /** Starts hearing the other instances. */
  readonly join: () => Promise<void>;
  readonly #store: SharedStore;
  readonly #listeners = new Set<ChangeListener>();
  readonly #byTask = new Map<string, Set<(status?: TaskStatus) => void>>();
  /** By their JSON, so that a hundred tools added in a loop are one change. */
  readonly #unsent = new Map<string, Change>();
  #sender: string | undefined;
  #owesWarning = false;
  #published: Promise<void> = Promise.resolve();

  constructor(store: SharedStore) {
    this.#store = store;
    this.join = store.subscription(CHANNEL, { message: (text) => this.#receive(text), gap: () => this.#deliver() });
  }

  add(listener: ChangeListener): void {
    this.#listeners.add(listener);
  }

  delete(listener: ChangeListener): void {
    this.#listeners.delete(listener);
  }

  /** Returns the way to stop hearing. The status is absent when a change may have been missed. */
  onTask(id: string, hear: (status?: TaskStatus) => void): () => void {
    const hearers = this.#byTask.get(id) ?? new Set();
    this.#byTask.set(id, hearers.add(hear));
    this.join().catch(() => {});
    return () => {
      if (hearers.delete(hear) && hearers.size === 0) this.#byTask.delete(id);
    };
  }

  /** Resolves once the other instances have been sent it. If that fails, they are told later that they missed something. */
  announce(change: Change): Promise<void> {
    if (this.#unsent.size === 0) this.#published = Promise.resolve().then(() => this.#send());
    this.#unsent.set(JSON.stringify(change), change);
    return this.#published;
  }

  /** For what is true of this instance alone, such as a reload. */
  announceHere(change: Change): void {
    this.#deliver(change);
  }

  async #send(): Promise<void> {
    const changes = [...this.#unsent.values()];
    this.#unsent.clear();
    for (const change of changes) this.#deliver(change);
    this.#sender ??= unguessableId();
    await this.#store.publish(CHANNEL, { sender: this.#sender, changes }).catch(() => void this.#warnOfGap());
  }

  /** An outage that only we had leaves the others no other sign. */
  async #warnOfGap(): Promise<void> {
    if (this.#owesWarning) return;
    this.#owesWarning = true;
    await this.#store.persistently(() => this.#store.publish(CHANNEL, { sender: this.#sender })).catch(() => {});
    this.#owesWarning = false;
  }

  #receive(text: string): void {
    const message = tryParseJson(text);
    const { sender, changes } = isObject(message) ? message : ({} as JsonObject);
    if (sender !== undefined && sender === this.#sender) return;
    if (!Array.isArray(changes)) this.#deliver();
    else for (const change of changes) this.#deliver(change);
  }

  #deliver(change?: Change): void {
    if (!change) for (const hearers of this.#byTask.values()) for (const hear of hearers) hear();
    if (change?.kind === 'task') for (const hear of this.#byTask.get(change.id) ?? []) hear(change.status);
    for (const listener of this.#listeners) listener.hear(change);
  }
}
