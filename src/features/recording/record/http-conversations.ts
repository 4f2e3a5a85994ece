import { BoundedMap } from '../../../common/bounded-map.ts';
import { limits } from '../../../common/limits.ts';
import { classifyEra } from '../../../protocol/eras/classify.ts';
import { HEADER, type Headers } from '../../../protocol/headers.ts';
import { isRevisionOf } from '../../../protocol/revisions.ts';
import { messagesIn } from '../bridge/pending-requests.ts';
import type { Watcher } from './recorder.ts';

/** Sorts Streamable HTTP requests into conversations: one for each legacy session, and one for all modern requests. */
export class HttpConversations {
  readonly #start: () => Watcher;
  readonly #sessions = new BoundedMap<string, Watcher>(limits.sessions);
  #modern: Watcher | undefined;
  /** A legacy server need not give a session an id. */
  #sessionless: Watcher | undefined;

  constructor(start: () => Watcher) {
    this.#start = start;
  }

  sessionOpened(session: string, conversation: Watcher): void {
    this.#sessions.set(session, conversation);
  }

  of(headers: Headers, frame: string): Watcher {
    const session = headers[HEADER.session];
    const known = this.#sessions.get(String(session));
    // For speed, the body is not parsed when the headers are enough.
    const [message = {}] = known || isRevisionOf('modern', headers[HEADER.version]) ? [] : messagesIn(frame);
    const hasSession = session !== undefined || this.#sessionless !== undefined;
    if (classifyEra(message, { headers, hasSession }) === 'modern') {
      this.#modern ??= this.#start();
      return this.#modern;
    }
    if (known) return known;
    if (typeof session === 'string' && message.method !== 'initialize')
      return this.#sessions.set(session, this.#start()).get(session) as Watcher;
    if (message.method === 'initialize' || !this.#sessionless) this.#sessionless = this.#start();
    return this.#sessionless;
  }
}
