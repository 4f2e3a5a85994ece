// One of several servers: whether it is up, and what it last listed. Nobody waits long for it.
import { Backoff } from '../../../client/connection/waiting.ts';
import { BoundedMap } from '../../../common/bounded-map.ts';
import { messageOf, ToolkitError } from '../../../common/errors.ts';
import { deferred, type Eventually, settlesWithin } from '../../../common/eventually.ts';
import { groupBy } from '../../../common/group-by.ts';
import { exactJson, type JsonObject, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { listed, plural, quote, textOf } from '../../../common/text.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { Fault } from '../../../protocol/faults.ts';
import { ITEM_KEYS, LIST_NAMES, LISTS, type ListName, NOUNS, offers } from '../../../protocol/methods.ts';
import { eraOf } from '../../../protocol/revisions.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { refusedAsCycle } from '../../../targets/self-reference.ts';
import { isUnknownMethod, listChanged, readWholeList, requesterFor, type WholeList } from '../lists.ts';
import {
  type Answer,
  type Host,
  type OpenUpstream,
  ownRequester,
  type Upstream,
  type UpstreamScope,
} from '../upstream.ts';
import { type MergedList, refusalOf } from './refused-items.ts';

export interface NamedServer {
  name: string;
  open: OpenUpstream;
}

const NOTHING: WholeList = { items: [], ttlMs: 0, cacheScope: 'private' };

const reasonOf = (error: unknown): string =>
  error instanceof ToolkitError
    ? `${error.message} ${error.fix}`
    : error instanceof Fault
      ? error.message
      : messageOf(error);

export class Member {
  readonly name: string;
  readonly upstream: Upstream;
  /** Absent while the server is not connected. */
  description: ServerDescription | undefined;
  /** It stays while the server is down. */
  lastDescription: ServerDescription | undefined;
  /** A list or handshake has gone out without this server, or with what it no longer offers. */
  #isMissed = false;
  readonly #host: Host;
  readonly #warn: (message: string) => void;
  readonly #closed = new AbortController();
  readonly #backoff = new Backoff(limits.rejoinMs, limits.firstRejoinMs);
  readonly #firstAttempt = deferred();
  readonly #lists: Partial<Record<ListName, WholeList>> = {};
  /** The lists whose last request is overdue and still unanswered. */
  readonly #overdue = new Set<ListName>();
  readonly #refusals = new BoundedMap<string, true>(limits.withheldItems);
  #client: ClientProfile | undefined;
  /** It leads back to this proxy, so it is not started again. */
  #isCycle = false;
  #isJoining = false;
  #lastProblem: string | undefined;
  #logLevel: JsonObject | undefined;

  constructor({ name, open }: NamedServer, host: Host, scope: UpstreamScope, warn: (message: string) => void) {
    this.name = name;
    this.#host = host;
    this.#warn = warn;
    this.upstream = open(
      {
        notify: (method, params) => host.notify(method, params),
        ask: (method, params, signal) => host.ask(method, params, signal),
        // A call may have reconnected it.
        onState: (error) => (error === undefined ? this.#backoff.skip() : this.#lost(error)),
      },
      scope,
    );
  }

  /** Resolves when the first attempt to connect has ended, either way. Later attempts go on in the background. */
  start(client: ClientProfile): Promise<void> {
    if (!this.#client) {
      this.#client = ownRequester(client).client;
      void this.#join(this.#client, false);
      void settlesWithin(limits.slowServerMs, this.#firstAttempt.promise).then((isInTime) => {
        this.#isMissed ||= !isInTime;
        if (!isInTime) this.#report('is still starting, and will join when it is ready.');
      });
    }
    return this.#firstAttempt.promise;
  }

  /** What it offers this client, if it is connected. */
  async describe(client: ClientProfile): Promise<ServerDescription | undefined> {
    const describing = this.description && this.upstream.describe(client);
    const description =
      describing && (await settlesWithin(limits.slowServerMs, describing)) ? await describing : this.description;
    return description instanceof Fault ? undefined : description;
  }

  /** Whether it is known to have no such list. */
  lacks(list: ListName): boolean {
    return this.#isCycle || (this.description !== undefined && !offers(this.description.capabilities, LISTS[list]));
  }

  /** What it last listed, unless it has never answered. */
  known(list: ListName): JsonObject[] | undefined {
    return this.lacks(list) ? [] : this.#lists[list]?.items;
  }

  /** The server's list. If that takes too long, its last one, and the host is told when a different one arrives. */
  async list(list: ListName, client: ClientProfile): Promise<WholeList> {
    if (!this.description || this.lacks(list)) return NOTHING;
    const last = { ...NOTHING, items: this.#lists[list]?.items ?? [] };
    if (this.#overdue.has(list)) return last;
    const reading = this.#read(list, client);
    if (await settlesWithin(limits.slowServerMs, reading)) return reading;
    this.#report(`is slow to answer ${LISTS[list]}, so the list may lack its newest items.`);
    this.#overdue.add(list);
    void reading.then(({ items }) => {
      this.#overdue.delete(list);
      if (exactJson(items) !== exactJson(last.items)) this.#host.notify(listChanged(list), {});
    });
    return last;
  }

  /** Its tasks in the legacy era, as far as they arrive in time. */
  async tasks(client: ClientProfile): Promise<JsonObject[]> {
    const tasks: JsonObject[] = [];
    const read = async (cursor: unknown, pagesLeft: number): Promise<void> => {
      const page = await this.#request('tasks/list', { cursor }, client);
      if (page instanceof Fault) return;
      tasks.push(...objectsIn(page.tasks));
      if (typeof page.nextCursor === 'string' && pagesLeft > 1) await read(page.nextCursor, pagesLeft - 1);
    };
    if (this.description?.capabilities.tasks?.list)
      await settlesWithin(limits.slowServerMs, read(undefined, limits.listPages));
    return this.#accepted('tasks', [...tasks], client);
  }

  async hasResource(uri: string, client: ClientProfile): Promise<boolean> {
    return !((await this.#request('resources/read', { uri }, client)) instanceof Fault);
  }

  /** Also kept for when the server joins. */
  async setLogLevel(params: JsonObject): Promise<void> {
    this.#logLevel = params;
    if (this.#client && this.description?.capabilities.logging)
      await this.#request('logging/setLevel', params, this.#client);
  }

  close(): Promise<void> {
    this.#closed.abort();
    return this.upstream.close();
  }

  #request(method: string, params: JsonObject, client: ClientProfile): Eventually<Answer> {
    return this.upstream.request(method, params, requesterFor(client, this.#host));
  }

  async #read(list: ListName, client: ClientProfile): Promise<WholeList> {
    const read = await readWholeList(this.upstream, list, requesterFor(client, this.#host), () =>
      this.#warnOnce(`Left out each ${NOUNS[list]} of ${this.name} that has no ${ITEM_KEYS[list]}.`),
    );
    // Many servers with resources have no method to list templates.
    if (read instanceof Fault && this.description && !isUnknownMethod(read))
      this.#report(`is left out of ${LISTS[list]}: ${read.message}`);
    if (read instanceof Fault && !this.description) return NOTHING;
    this.#lists[list] =
      read instanceof Fault ? NOTHING : { ...read, items: await this.#accepted(list, read.items, client) };
    return this.#lists[list];
  }

  /** The items that would not make a host refuse the merged list. Each of the others is named once. */
  async #accepted(list: MergedList, items: JsonObject[], { revision }: ClientProfile): Promise<JsonObject[]> {
    const reasons = await Promise.all(items.map((item) => refusalOf(list, item, eraOf(revision))));
    const [key, noun] = list === 'tasks' ? ['taskId', 'task'] : [ITEM_KEYS[list], NOUNS[list]];
    const refused = items.flatMap((item, at) => (reasons[at] ? { name: textOf(item[key]), reason: reasons[at] } : []));
    for (const [reason, same] of groupBy(refused, ({ reason }) => reason)) {
      const names = listed(same.map(({ name }) => quote(name)));
      this.#warnOnce(
        `Left out ${plural(same.length, noun)} of ${this.name}, or hosts would refuse the whole list: ${names}. The reason: ${reason}. Update the server, or report this to its author.`,
      );
    }
    return items.filter((_item, at) => !reasons[at]);
  }

  async #join(client: ClientProfile, waitsFirst: boolean): Promise<void> {
    const { signal } = this.#closed;
    this.#isJoining = true;
    for (let waits = waitsFirst; !this.description; waits = true) {
      if (waits) await this.#backoff.wait(signal).catch(() => {});
      if (signal.aborted) return;
      const description = await this.upstream.describe(client);
      if (description instanceof Fault) this.#lost(description);
      else this.description = this.lastDescription = description;
      this.#firstAttempt.resolve();
      if (this.#isCycle) return;
    }
    this.#isJoining = false;
    if (this.#logLevel) void this.setLogLevel(this.#logLevel);
    if (this.#lastProblem) this.#warn(`${this.name} has joined.`);
    this.#lastProblem = undefined;
    if (this.#isMissed) this.#announce(this.description);
  }

  #lost(error: unknown): void {
    const { description } = this;
    this.#isCycle ||= refusedAsCycle(error);
    if (this.#isCycle) this.#report('is left out, because it leads back to this proxy.');
    else if (!this.#lastProblem?.startsWith('is down'))
      this.#report(`is down, and will join when it is back. ${reasonOf(error)}`);
    this.description = undefined;
    this.#isMissed = true;
    if (description) this.#announce(description);
    if (this.#client && !this.#isJoining) void this.#join(this.#client, true);
  }

  #announce(description: ServerDescription): void {
    const offered = LIST_NAMES.filter((list) => offers(description.capabilities, LISTS[list]));
    for (const method of new Set(offered.map(listChanged))) this.#host.notify(method, {});
  }

  #warnOnce(message: string): void {
    if (!this.#refusals.has(message)) this.#warn(message);
    this.#refusals.set(message, true);
  }

  #report(problem: string): void {
    if (problem !== this.#lastProblem && !this.#closed.signal.aborted) this.#warn(`${this.name} ${problem}`);
    this.#lastProblem = problem;
  }
}
