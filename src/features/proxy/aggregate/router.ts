// Finds the server that a name, URI or task id belongs to. It learns names and URIs from the lists that it merges.
import { deferred, type Eventually, settlesWithin } from '../../../common/eventually.ts';
import { type JsonObject, objectOr } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { quote, textOf } from '../../../common/text.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { eventFault } from '../../../protocol/events.ts';
import { Fault } from '../../../protocol/faults.ts';
import type { ListName } from '../../../protocol/methods.ts';
import { rootOf } from '../../../protocol/skills.ts';
import { strictestHint, type WholeList, withoutWebhooks } from '../lists.ts';
import type { Answer, Host, UpstreamScope } from '../upstream.ts';
import { Directory, hasPage } from './directory.ts';
import { Member, type NamedServer } from './member.ts';
import { prefixed, unprefixed } from './names.ts';
import { hasUri, TranslatedHost, Translator } from './translator.ts';
import { qualified, UriOwners, unqualified } from './uris.ts';

export interface Route {
  member: Member;
  translator: Translator;
  /** The name, URI or id as the server knows it. */
  own: string;
  /** The server's answer as the host gets it. */
  show(answer: Answer, client: ClientProfile): Eventually<Answer>;
}

interface Server {
  member: Member;
  translator: Translator;
  /** For a request with a qualified URI, whose answer must repeat that form. */
  qualifier: Translator;
  /** For the items of its lists. */
  lister: Translator;
}

const URI_LISTS: readonly ListName[] = ['resources', 'resourceTemplates', 'skills'];

/** An App's page may be named only by its tool. */
const uriListsOf = (member: Member): readonly ListName[] =>
  member.lacks('resources') ? URI_LISTS : [...URI_LISTS, 'tools'];

/** Waits for all of `work`. After `limits.slowServerMs`, it is enough that one of them has succeeded. */
async function allOrFastest(work: Promise<boolean>[]): Promise<void> {
  const all = Promise.all(work);
  const succeeded = deferred();
  for (const each of work) void each.then((isSuccess) => isSuccess && succeeded.resolve());
  if (!(await settlesWithin(limits.slowServerMs, all))) await Promise.race([all, succeeded.promise]);
}

export class Router {
  readonly members: readonly Member[];
  readonly #servers = new Map<string, Server>();
  readonly #uris: UriOwners;
  readonly #directories: Record<'tools' | 'prompts', Directory>;
  #started: Promise<void> | undefined;
  #claiming: Promise<void> | undefined;

  constructor(servers: readonly NamedServer[], host: Host, scope: UpstreamScope, warn: (message: string) => void) {
    this.#uris = new UriOwners(servers.map(({ name }) => name));
    this.members = servers.map((server) => {
      const { name } = server;
      const translator = new Translator(name, (uri) => this.#uris.showLink(name, uri));
      const lister = new Translator(name, (uri) => this.#uris.showUri(name, uri));
      const qualifier = new Translator(name, (uri) => qualified(name, uri));
      const member = new Member(server, new TranslatedHost(host, translator), scope, warn);
      this.#servers.set(name, { member, translator, qualifier, lister });
      return member;
    });
    const names = [...this.#servers.keys()];
    this.#directories = { tools: new Directory(names), prompts: new Directory(names) };
  }

  /** Connects to every server, and resolves when those that are not slow have answered. */
  start(client: ClientProfile): Promise<void> {
    const attempt = (member: Member) => member.start(client).then(() => member.description !== undefined);
    this.#started ??= allOrFastest(this.members.map(attempt));
    return this.#started;
  }

  async list(list: ListName, client: ClientProfile, only?: Server): Promise<WholeList> {
    const started = this.start(client);
    await (only ? only.member.start(client) : started);
    const servers = only ? [only] : [...this.#servers.values()];
    const parts = await Promise.all(
      servers.map(async (server) => ({ server, ...(await server.member.list(list, client)) })),
    );
    if (URI_LISTS.includes(list) || (!only && parts.some(({ items }) => items.some(hasPage))))
      await this.#claimUris(client);
    if (list === 'tools' || list === 'prompts')
      for (const { server, items } of parts) this.#directories[list].learn(server.member.name, items);
    return {
      items: parts.flatMap(({ server, items }) =>
        (list === 'events' ? withoutWebhooks(items) : items).map((item) => this.#show(list, server, item)),
      ),
      ...strictestHint(parts.filter(({ server }) => !server.member.lacks(list))),
    };
  }

  /** It lists only if the name is not known yet. A name that is not listed still goes to the server of its prefix. */
  byName(list: 'tools' | 'prompts', given: unknown, client: ClientProfile): Eventually<Route | Fault> {
    const name = textOf(given);
    const directory = this.#directories[list];
    const known = this.#route(directory.find(name));
    if (known) return known;
    const server = this.#servers.get(unprefixed(name)?.[0] ?? '');
    return this.list(list, client, server).then(() => {
      const choices = directory.appServers(name).map((each) => prefixed(each, name));
      const noun = list === 'tools' ? 'tool' : 'prompt';
      return (
        this.#route(directory.find(name) ?? unprefixed(name)) ??
        (choices.length > 1 ? ambiguous(name, choices) : new Fault('badParams', `Unknown ${noun} ${quote(name)}.`))
      );
    });
  }

  byEventType(given: unknown): Route | Fault {
    const name = textOf(given);
    const route = this.#route(unprefixed(name));
    return route && !route.member.lacks('events') ? route : unknownEventType(name);
  }

  byTask(given: unknown): Route | Fault {
    const id = textOf(given);
    return this.#route(unprefixed(id)) ?? new Fault('badParams', `Unknown task ${quote(id)}.`);
  }

  /** Also for a template. */
  byUri(given: unknown, client: ClientProfile): Eventually<Route | Fault> {
    if (typeof given !== 'string') return new Fault('badParams', 'params/uri must be a string.');
    return this.#knownUri(given) ?? this.#searchUri(given, client);
  }

  translatorOf({ name }: Member): Translator {
    return (this.#servers.get(name) as Server).translator;
  }

  #route([name = '', own = '']: readonly string[] = [], by: 'translator' | 'qualifier' = 'translator') {
    const server = this.#servers.get(name);
    if (!server) return undefined;
    const translator = server[by];
    const show: Route['show'] = (answer, client) =>
      by === 'translator' && this.#uris.waiting.length > 0 && hasUri(answer)
        ? this.#claimUris(client).then(() => translator.answer(answer))
        : translator.answer(answer);
    return { member: server.member, translator, own, show };
  }

  /** Gives the servers their URIs in order, up to the first whose lists are not known. */
  #claimUris(client: ClientProfile): Promise<void> {
    const { waiting } = this.#uris;
    const waitingServers = () => waiting.flatMap((name) => this.#servers.get(name) ?? []);
    const unknownOf = (member: Member) => uriListsOf(member).filter((list) => !member.known(list));
    const claim = async (): Promise<void> => {
      await this.start(client);
      await Promise.all(
        waitingServers().flatMap(({ member }) => unknownOf(member).map((list) => member.list(list, client))),
      );
      for (const server of waitingServers()) {
        if (unknownOf(server.member).length > 0) break;
        for (const list of uriListsOf(server.member))
          for (const item of server.member.known(list) ?? []) this.#show(list, server, item);
        waiting.shift();
      }
      this.#claiming = undefined;
    };
    this.#claiming ??= claim();
    return this.#claiming;
  }

  #knownUri(uri: string): Route | undefined {
    // With a slash, it may be the folder of a skill.
    const owner = this.#uris.ownerOf(uri) ?? this.#uris.ownerOf(`${uri}/`);
    return this.#route(unqualified(uri), 'qualifier') ?? this.#route([owner ?? '', uri]);
  }

  /** A URI may be in no list, as when a tool's text names it. Then each server with resources is asked for it. */
  async #searchUri(uri: string, client: ClientProfile): Promise<Route | Fault> {
    await this.#claimUris(client);
    const claimed = this.#knownUri(uri);
    if (claimed) return claimed;
    const [unknown] = this.#uris.waiting;
    if (unknown !== undefined) return undecided(uri, unknown);
    let owners = this.members.filter((member) => !member.lacks('resources'));
    if (owners.length > 1) {
      await Promise.all(URI_LISTS.map((list) => this.list(list, client)));
      const listed = this.#knownUri(uri);
      if (listed) return listed;
      const answers = new Map<Member, boolean>();
      const canRead = async (member: Member): Promise<boolean> => {
        const hasIt = member.description !== undefined && (await member.hasResource(uri, client));
        if (member.description) answers.set(member, hasIt);
        return hasIt;
      };
      await allOrFastest(owners.map(canRead));
      const silent = owners.find((member) => !answers.has(member));
      if (silent) return undecided(uri, silent.name);
      owners = owners.filter((member) => answers.get(member));
    }
    const choices = owners.map(({ name }) => qualified(name, uri));
    if (choices.length > 1) return ambiguous(uri, choices);
    return (
      this.#route([owners[0]?.name ?? '', uri]) ??
      new Fault('missingResource', `No server has the resource ${quote(uri)}.`, { uri })
    );
  }

  #show(list: ListName, { member: { name }, lister, qualifier }: Server, item: JsonObject): JsonObject {
    if (list === 'skills') {
      // A skill takes its whole folder, so that its relative links stay within one server.
      const folder = `${rootOf(String(item.uri))}/{+path}`;
      const { answer } = this.#uris.showTemplate(name, folder) === folder ? lister : qualifier;
      return objectOr(objectOr(answer({ skill: item })).skill);
    }
    if (list === 'resources') return { ...item, uri: this.#uris.showUri(name, String(item.uri)) };
    if (list === 'resourceTemplates')
      return { ...item, uriTemplate: this.#uris.showTemplate(name, String(item.uriTemplate)) };
    if (list === 'events') return { ...item, name: prefixed(name, String(item.name)) };
    return { ...lister.tool(item), name: this.#directories[list].nameOf(name, item) };
  }
}

const undecided = (uri: string, server: string): Fault =>
  new Fault(
    'unavailable',
    `${quote(uri)} may belong to ${server}, which is down or slow. Try again, or name its server: ${qualified('SERVER', uri)}`,
  );

const unknownEventType = (name: string): Fault =>
  eventFault('notFound', `Unknown event type ${quote(name)}.`, { kind: 'event' });

const ambiguous = (given: string, choices: string[]): Fault =>
  new Fault('badParams', `Several servers have ${quote(given)}. Use one of: ${choices.join(', ')}`);
