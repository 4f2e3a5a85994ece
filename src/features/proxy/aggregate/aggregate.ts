// Several servers as one. It merges their lists, and routes each request by the name, URI or task id in it.
import { andThen, type Eventually, settlesWithin } from '../../../common/eventually.ts';
import { groupBy } from '../../../common/group-by.ts';
import { type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { quote } from '../../../common/text.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { eventFault } from '../../../protocol/events.ts';
import { Fault } from '../../../protocol/faults.ts';
import { offers } from '../../../protocol/methods.ts';
import { eraOf } from '../../../protocol/revisions.ts';
import type { SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { LIST_OF, NO_CURSOR, namesEventType, ownResult } from '../lists.ts';
import type { Answer, OpenUpstream, Requester, Upstream } from '../upstream.ts';
import { mergedDescription } from './description.ts';
import type { NamedServer } from './member.ts';
import { type Route, Router } from './router.ts';
import { TranslatedRequester } from './translator.ts';

const ABOUT_ONE_URI = ['resources/read', 'skills/get', 'resources/directory/read'];
const ABOUT_ONE_TASK = ['tasks/get', 'tasks/update', 'tasks/cancel', 'tasks/result'];

/** A delivery would not pass through the proxy, so its event would lack the prefix of the name that was subscribed. */
const NO_WEBHOOKS = eventFault('unsupported', 'A proxy of several servers has no webhooks. Use poll or push.', {
  feature: 'deliveryMode',
  value: 'webhook',
});

function send(route: Route | Fault, method: string, params: (own: string) => JsonObject, requester: Requester) {
  if (route instanceof Fault) return route;
  const { member, translator, own, show } = route;
  const sent = translator.toServer(params(own));
  return andThen(member.upstream.request(method, sent, new TranslatedRequester(requester, translator)), (answer) =>
    show(answer, requester.client),
  );
}

/** An extension's method is not sent to a server that lacks it, and its error for an unknown URI is always -32602. */
function sendByUri(route: Route | Fault, method: string, params: JsonObject, requester: Requester) {
  if (method !== 'resources/read') {
    if (route instanceof Fault) return new Fault('badParams', route.message);
    const { name, description } = route.member;
    if (description && !offers(description.capabilities, method))
      return new Fault('badParams', `${quote(route.own)} belongs to ${name}, which has no ${method}.`);
  }
  return send(route, method, (uri) => ({ ...params, uri }), requester);
}

class Aggregate implements Upstream {
  readonly #router: Router;

  constructor(router: Router) {
    this.#router = router;
  }

  async describe(client: ClientProfile): Promise<ServerDescription> {
    await this.#router.start(client);
    // Capabilities depend on the client, and anonymous clients share this object.
    const servers = this.#router.members.map(async (member) => ({
      name: member.name,
      description: await member.describe(client),
    }));
    return mergedDescription(await Promise.all(servers));
  }

  request(method: string, params: JsonObject, requester: Requester): Eventually<Answer> {
    const router = this.#router;
    const { client } = requester;
    if (method === 'tools/call' || method === 'prompts/get')
      return andThen(router.byName(method === 'tools/call' ? 'tools' : 'prompts', params.name, client), (route) =>
        send(route, method, (name) => ({ ...params, name }), requester),
      );
    if (ABOUT_ONE_URI.includes(method))
      return andThen(router.byUri(params.uri, client), (route) => sendByUri(route, method, params, requester));
    if (ABOUT_ONE_TASK.includes(method))
      return send(router.byTask(params.taskId), method, (taskId) => ({ ...params, taskId }), requester);
    if (method.startsWith('events/')) return this.#aboutEvents(method, params, requester);
    if (method === 'completion/complete') return this.#complete(params, requester);
    if (method === 'logging/setLevel') return this.#setLogLevel(params);
    return this.#list(method, params, requester);
  }

  async #aboutEvents(method: string, params: JsonObject, requester: Requester): Promise<Answer> {
    const router = this.#router;
    await router.start(requester.client);
    if (!router.members.some(({ lastDescription }) => offers(lastDescription?.capabilities, 'events/list')))
      return new Fault('unknownMethod', "Method not found: none of the proxy's servers has events.");
    if (method === 'events/poll' || method === 'events/stream')
      return send(router.byEventType(params.name), method, (name) => ({ ...params, name }), requester);
    return namesEventType(method) ? NO_WEBHOOKS : this.#list(method, params, requester);
  }

  #list(method: string, params: JsonObject, requester: Requester): Eventually<Answer> {
    const { client } = requester;
    const list = LIST_OF.get(method);
    if (!list && method !== 'tasks/list')
      return new Fault('unknownMethod', `Method not found: ${quote(method)} names none of the proxy's servers.`);
    if (params.cursor !== undefined) return NO_CURSOR;
    if (!list) return this.#listTasks(requester);
    return this.#router.list(list, client).then(({ items, ...hint }) => ownResult(client, { [list]: items }, hint));
  }

  async subscribe(filter: SubscriptionFilter, requester: Requester): Promise<SubscriptionFilter | Fault> {
    const router = this.#router;
    const { resourceSubscriptions: uris, taskIds } = filter;
    const [grantedUris, grantedTasks] = await Promise.all([
      this.#subscribeTo('resourceSubscriptions', uris, (uri) => router.byUri(uri, requester.client), requester),
      this.#subscribeTo('taskIds', taskIds, (id) => router.byTask(id), requester),
    ]);
    // A legacy host asks for one resource, and gets an error. A modern one is told which parts were granted.
    const refusal = eraOf(requester.client.revision) === 'legacy' && grantedUris?.find((uri) => uri instanceof Fault);
    const granted = (all: (string | Fault)[] | undefined) => all?.filter((each) => typeof each === 'string');
    return refusal || { ...filter, resourceSubscriptions: granted(grantedUris), taskIds: granted(grantedTasks) };
  }

  /** Any other notification is about one server's request, and does not say which server that is. */
  notify(method: string, params: JsonObject): void {
    if (method !== 'notifications/roots/list_changed') return;
    for (const { upstream, description } of this.#router.members) if (description) upstream.notify(method, params);
  }

  async close(): Promise<void> {
    await Promise.all(this.#router.members.map((member) => member.close()));
  }

  /** Gives each of `wanted` that was granted, and the errors. A slow server's part counts as granted. */
  async #subscribeTo(
    key: 'resourceSubscriptions' | 'taskIds',
    wanted: string[] | undefined,
    routeOf: (shown: string) => Eventually<Route | Fault>,
    requester: Requester,
  ): Promise<(string | Fault)[] | undefined> {
    if (!wanted) return undefined;
    const found = await Promise.all(
      wanted.map((shown) => andThen(routeOf(shown), (route) => (route instanceof Fault ? route : { ...route, shown }))),
    );
    const routes = found.filter((route): route is Route & { shown: string } => !(route instanceof Fault));
    const parts = [...groupBy(routes, ({ translator }) => translator)].map(async ([translator, group]) => {
      const filter = { [key]: group.map(({ own }) => own) };
      const subscribing = group[0].member.upstream.subscribe(filter, new TranslatedRequester(requester, translator));
      const granted = (await settlesWithin(limits.slowServerMs, subscribing)) ? await subscribing : filter;
      if (granted instanceof Fault) return [granted];
      return group.filter(({ own }) => granted[key]?.includes(own)).map(({ shown }) => shown);
    });
    return [...found.filter((route) => route instanceof Fault), ...(await Promise.all(parts)).flat()];
  }

  async #complete(params: JsonObject, requester: Requester): Promise<Answer> {
    const { client } = requester;
    const ref = objectOr(params.ref);
    const isPrompt = ref.type === 'ref/prompt';
    const route = await (isPrompt
      ? this.#router.byName('prompts', ref.name, client)
      : this.#router.byUri(ref.uri, client));
    if (route instanceof Fault) return route;
    const { description } = route.member;
    // The host was told that there are completions, because another server has them.
    if (description && !description.capabilities.completions) return ownResult(client, { completion: { values: [] } });
    const withOwn = (own: string) => ({ ...params, ref: { ...ref, [isPrompt ? 'name' : 'uri']: own } });
    return send(route, 'completion/complete', withOwn, requester);
  }

  async #setLogLevel(params: JsonObject): Promise<Answer> {
    await settlesWithin(limits.slowServerMs, Promise.all(this.#router.members.map((each) => each.setLogLevel(params))));
    return {};
  }

  async #listTasks(requester: Requester): Promise<Answer> {
    const lists = this.#router.members.map(async (member) =>
      objectOr(this.#router.translatorOf(member).answer({ tasks: await member.tasks(requester.client) })),
    );
    return { tasks: (await Promise.all(lists)).flatMap(({ tasks }) => objectsIn(tasks)) };
  }
}

export const aggregate =
  (servers: readonly NamedServer[], warn: (message: string) => void): OpenUpstream =>
  (events, scope) =>
    new Aggregate(new Router(servers, events, scope, warn));
