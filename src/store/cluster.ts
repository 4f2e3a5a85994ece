// Requests between server instances, for work that only the instance that owns it can do.
import { messageOf } from '../common/errors.ts';
import { type Eventually, settlesWithin } from '../common/eventually.ts';
import { isObject, tryParseExact } from '../common/json.ts';
import { unguessableId } from './ids.ts';
import { Liveness } from './liveness.ts';
import { type SharedStore, StoreError } from './shared.ts';

/** The requesting instance, as the serving instance sees it. */
export interface Requester<Note> {
  /** Sends an update before the reply. It may be lost. */
  note(note: Note): void;
  /** Set this to be told when the request is cancelled. */
  onCancel?: (() => void) | undefined;
}

export interface ServiceCallOptions<Note> {
  onNote?(note: Note): void;
  /** Set when the request is sent. Call it to cancel. */
  cancel?: () => void;
}

export const GONE = Symbol('the instance is gone or silent');

export type Service<Request, Reply, Note> = (
  instance: string,
  request: Request,
  options?: ServiceCallOptions<Note>,
) => Eventually<Reply | typeof GONE>;

type ReplyMessage = { kind: 'reply'; id: string; reply?: unknown; error?: string };
type ClusterMessage =
  | { kind: 'request'; id: string; from: string; service: string; request: unknown }
  | { kind: 'cancel'; id: string }
  | { kind: 'note'; id: string; note: unknown }
  | ReplyMessage;

const inboxOf = (instance: string): string => `inbox:${instance}`;

const RETRY_EVERY_MS = 500;
const LATE_REPLY_MS = 100;
/** How long a pending request survives an outage of the store. */
const MAX_OUTAGE_MS = 4_000;
/** How long a reply is kept for repeats of its request. No requester retries for longer. */
const KEEP_REPLY_MS = 30_000;

export class Cluster {
  readonly liveness: Liveness;
  readonly #shared: SharedStore;
  readonly #services = new Map<string, (request: never, requester: Requester<never>) => unknown>();
  readonly #pending = new Map<string, { options: ServiceCallOptions<never>; settle(message: ReplyMessage): void }>();
  readonly #serving = new Map<string, { requester: Requester<unknown>; reply?: ClusterMessage }>();
  #openInbox: (() => Promise<void>) | undefined;
  #isJoined = false;

  constructor(shared: SharedStore) {
    this.#shared = shared;
    this.liveness = new Liveness(shared);
  }

  get id(): string {
    return this.liveness.id;
  }

  get isJoined(): boolean {
    return this.#isJoined;
  }

  /** Await this before handing out any id that routes requests to this instance. */
  async join(): Promise<void> {
    this.#openInbox ??= this.#shared.subscription(inboxOf(this.id), {
      message: (text) => this.#receive(text),
      gap: () => {},
    });
    await Promise.all([this.#openInbox(), this.liveness.join()]);
    this.#isJoined = true;
  }

  /** Registers a service, and returns a function that calls it on any instance, including this one. */
  service<Request, Reply, Note = never>(
    name: string,
    serve: (request: Request, requester: Requester<Note>) => Eventually<Reply>,
  ): Service<Request, Reply, Note> {
    this.#services.set(name, serve as (request: never, requester: Requester<never>) => unknown);
    return (instance, request, options = {}) => {
      if (instance !== this.id) return this.#request(instance, name, request, options) as Promise<Reply | typeof GONE>;
      const requester: Requester<Note> = { note: (note) => options.onNote?.(note) };
      options.cancel = () => requester.onCancel?.();
      return serve(request, requester);
    };
  }

  /** Messages can be lost, so the request is repeated until it is answered. The other side serves it once. */
  async #request(
    instance: string,
    service: string,
    request: unknown,
    options: ServiceCallOptions<never>,
  ): Promise<unknown> {
    const id = unguessableId();
    const message: ClusterMessage = { kind: 'request', id, from: this.id, service, request };
    let cancelled = false;
    const replied = new Promise<ReplyMessage>((settle) => this.#pending.set(id, { options, settle }));
    options.cancel = () => {
      cancelled = true;
      this.#post(instance, { kind: 'cancel', id });
    };
    try {
      await this.join();
      for (let lastContact = Date.now(), sent = false; !cancelled; ) {
        try {
          await this.#shared.publish(inboxOf(instance), message);
          sent = true;
          if (await settlesWithin(RETRY_EVERY_MS, replied)) break;
          const isAlive = (await this.liveness.statusOf(instance)) === 'alive';
          // It may have replied just before it stopped.
          if (!isAlive && !(await settlesWithin(LATE_REPLY_MS, replied))) return GONE;
          lastContact = Date.now();
        } catch (error) {
          if (!sent || Date.now() - lastContact > MAX_OUTAGE_MS) throw error;
          if (await settlesWithin(RETRY_EVERY_MS, replied)) break;
        }
      }
      if (cancelled) return GONE;
      const { reply, error } = await replied;
      if (error !== undefined)
        throw new StoreError('Another instance of the server failed to handle the request.', error);
      return reply;
    } finally {
      this.#pending.delete(id);
    }
  }

  #receive(text: string): void {
    const message = tryParseExact(text) as ClusterMessage | undefined;
    if (!isObject(message)) return;
    if (message.kind === 'request') this.#serve(message);
    else if (message.kind === 'cancel') this.#serving.get(message.id)?.requester.onCancel?.();
    else if (message.kind === 'note') this.#pending.get(message.id)?.options.onNote?.(message.note as never);
    else if (message.kind === 'reply') this.#pending.get(message.id)?.settle(message);
  }

  async #serve({ id, from, service, request }: ClusterMessage & { kind: 'request' }): Promise<void> {
    const earlier = this.#serving.get(id);
    if (earlier) {
      if (earlier.reply) this.#post(from, earlier.reply);
      return;
    }
    const serving: { requester: Requester<unknown>; reply?: ClusterMessage } = {
      requester: { note: (note) => this.#post(from, { kind: 'note', id, note }) },
    };
    this.#serving.set(id, serving);
    try {
      const serve = this.#services.get(service);
      if (!serve) throw new Error(`There is no service ${service}.`);
      serving.reply = { kind: 'reply', id, reply: await serve(request as never, serving.requester) };
    } catch (error) {
      serving.reply = { kind: 'reply', id, error: messageOf(error) };
    }
    // Keep only the reply, so that the handler's state can be collected.
    serving.requester.onCancel = undefined;
    this.#post(from, serving.reply);
    setTimeout(() => this.#serving.delete(id), KEEP_REPLY_MS).unref();
  }

  #post(instance: string, message: ClusterMessage): void {
    this.#shared.publish(inboxOf(instance), message).catch(() => {});
  }
}
