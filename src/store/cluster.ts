// Requests between instances, for work that only the process holding it can do.
import { messageOf } from '../common/errors.ts';
import { type Eventually, settlesWithin } from '../common/eventually.ts';
import { isObject, tryParseExact } from '../common/json.ts';
import { unguessableId } from './ids.ts';
import { Liveness } from './liveness.ts';
import { type SharedStore, StoreError } from './shared.ts';

/** The other end of a request, as the side that serves it sees it. */
export interface Asker<Note> {
  /** Sends something ahead of the reply. It may be lost. */
  note(note: Note): void;
  /** Set this to hear that the asker has given up. */
  onCancel?: (() => void) | undefined;
}

export interface Asking<Note> {
  onNote?(note: Note): void;
  /** Set by the request: call it to give up. */
  cancel?: () => void;
}

export const GONE = Symbol('the instance is gone or silent');

export type Service<Request, Reply, Note> = (
  instance: string,
  request: Request,
  asking?: Asking<Note>,
) => Eventually<Reply | typeof GONE>;

type Letter =
  | { kind: 'request'; id: string; from: string; service: string; request: unknown }
  | { kind: 'cancel'; id: string }
  | { kind: 'note'; id: string; note: unknown }
  | { kind: 'reply'; id: string; reply?: unknown; error?: string };

const inboxOf = (instance: string): string => `inbox:${instance}`;

const LOOK_EVERY_MS = 500;
const LAST_WORD_MS = 100;
/** How long a waiting request outlasts an outage of the store. */
const PATIENCE_MS = 4_000;
/** Longer than any asker goes on repeating itself after the reply was sent. */
const REMEMBER_MS = 30_000;

export class Cluster {
  readonly liveness: Liveness;
  readonly #shared: SharedStore;
  readonly #services = new Map<string, (request: never, asker: Asker<never>) => unknown>();
  readonly #asked = new Map<string, { asking: Asking<never>; settle(letter: Letter & { kind: 'reply' }): void }>();
  readonly #serving = new Map<string, { asker: Asker<unknown>; reply?: Letter }>();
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

  /** Await this before handing out anything that leads back to this instance. */
  async join(): Promise<void> {
    this.#openInbox ??= this.#shared.subscription(inboxOf(this.id), {
      message: (text) => this.#receive(text),
      gap: () => {},
    });
    await Promise.all([this.#openInbox(), this.liveness.join()]);
    this.#isJoined = true;
  }

  /** Offers a service, and returns the way to use it on any instance, this one included. */
  service<Request, Reply, Note = never>(
    name: string,
    serve: (request: Request, asker: Asker<Note>) => Eventually<Reply>,
  ): Service<Request, Reply, Note> {
    this.#services.set(name, serve as (request: never, asker: Asker<never>) => unknown);
    return (instance, request, asking = {}) => {
      if (instance !== this.id) return this.#ask(instance, name, request, asking) as Promise<Reply | typeof GONE>;
      const asker: Asker<Note> = { note: (note) => asking.onNote?.(note) };
      asking.cancel = () => asker.onCancel?.();
      return serve(request, asker);
    };
  }

  /** Messages can be lost, so the request is repeated until it is answered. The other side serves it once. */
  async #ask(instance: string, service: string, request: unknown, asking: Asking<never>): Promise<unknown> {
    const id = unguessableId();
    let cancelled = false;
    const replied = new Promise<Letter & { kind: 'reply' }>((settle) => this.#asked.set(id, { asking, settle }));
    asking.cancel = () => {
      cancelled = true;
      this.#post(instance, { kind: 'cancel', id });
    };
    try {
      await this.join();
      for (let lastContact = Date.now(), sent = false; !cancelled; ) {
        try {
          await this.#shared.publish(inboxOf(instance), {
            kind: 'request',
            id,
            from: this.id,
            service,
            request,
          } satisfies Letter);
          sent = true;
          if (await settlesWithin(LOOK_EVERY_MS, replied)) break;
          const isAlive = (await this.liveness.standingOf(instance)) === 'alive';
          // Its reply may be the last thing that it sent.
          if (!isAlive && !(await settlesWithin(LAST_WORD_MS, replied))) return GONE;
          lastContact = Date.now();
        } catch (error) {
          if (!sent || Date.now() - lastContact > PATIENCE_MS) throw error;
          if (await settlesWithin(LOOK_EVERY_MS, replied)) break;
        }
      }
      if (cancelled) return GONE;
      const { reply, error } = await replied;
      if (error !== undefined) throw new StoreError('Another instance of the server could not do its part.', error);
      return reply;
    } finally {
      this.#asked.delete(id);
    }
  }

  #receive(text: string): void {
    const letter = tryParseExact(text) as Letter | undefined;
    if (!isObject(letter)) return;
    if (letter.kind === 'request') this.#serve(letter);
    else if (letter.kind === 'cancel') this.#serving.get(letter.id)?.asker.onCancel?.();
    else if (letter.kind === 'note') this.#asked.get(letter.id)?.asking.onNote?.(letter.note as never);
    else if (letter.kind === 'reply') this.#asked.get(letter.id)?.settle(letter);
  }

  async #serve({ id, from, service, request }: Letter & { kind: 'request' }): Promise<void> {
    const earlier = this.#serving.get(id);
    if (earlier) {
      if (earlier.reply) this.#post(from, earlier.reply);
      return;
    }
    const serving: { asker: Asker<unknown>; reply?: Letter } = {
      asker: { note: (note) => this.#post(from, { kind: 'note', id, note }) },
    };
    this.#serving.set(id, serving);
    try {
      const serve = this.#services.get(service);
      if (!serve) throw new Error(`There is no service ${service}.`);
      serving.reply = { kind: 'reply', id, reply: await serve(request as never, serving.asker) };
    } catch (error) {
      serving.reply = { kind: 'reply', id, error: messageOf(error) };
    }
    // Only the reply is remembered, not the work that led to it.
    serving.asker.onCancel = undefined;
    this.#post(from, serving.reply);
    setTimeout(() => this.#serving.delete(id), REMEMBER_MS).unref();
  }

  #post(instance: string, letter: Letter): void {
    this.#shared.publish(inboxOf(instance), letter).catch(() => {});
  }
}
