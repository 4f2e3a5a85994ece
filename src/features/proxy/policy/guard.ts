// Enforces a policy on one upstream. An item can be used only under the exact name by which it is listed and allowed.

import { andThen, type Eventually } from '../../../common/eventually.ts';
import { type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { quote, textOf } from '../../../common/text.ts';
import type { PinnedList } from '../../../contract/contract.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { eventFault } from '../../../protocol/events.ts';
import { Fault } from '../../../protocol/faults.ts';
import { ITEM_KEYS, offers } from '../../../protocol/methods.ts';
import type { SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import { UriTemplate } from '../../../protocol/uri-template.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { isKnownMethod } from '../../../server/dispatch/request-checks.ts';
import {
  isUnknownMethod,
  LIST_OF,
  listChanged,
  NO_CURSOR,
  namesEventType,
  ownResult,
  readWholeList,
  requesterFor,
  type WholeList,
} from '../lists.ts';
import type { Answer, OpenUpstream, Requester, Upstream, UpstreamEvents } from '../upstream.ts';
import type { Policy } from './policy.ts';

interface Judged extends WholeList {
  allowed: Set<string>;
  withheld: Set<string>;
}

const MAY_SHOW_SKILLS = ['resources/list', 'resources/read', 'resources/directory/read', 'skills/get'];

function notOffered(policy: Policy, list: PinnedList, name: unknown): Fault {
  const message = policy.refusalOf(list, textOf(name));
  return list === 'events' ? eventFault('notFound', message, { kind: 'event' }) : new Fault('badParams', message);
}

/** Go's JSON reader takes `Name` for `name`, so such a server could act on a value that was not checked. */
function misspelt(params: JsonObject, key: string): Fault | undefined {
  const other = Object.keys(params).find((each) => each !== key && each.toLowerCase() === key);
  return other === undefined ? undefined : new Fault('badParams', `Unknown parameter ${quote(other)}.`);
}

function expandsTo(template: string, uri: string): boolean {
  try {
    return new UriTemplate(template).match(uri) !== undefined;
  } catch {
    return false;
  }
}

class Guard implements Upstream {
  readonly #inner: Upstream;
  readonly #policy: Policy;
  readonly #events: UpstreamEvents;
  /** The names that each list last allowed. */
  readonly #allowed: Partial<Record<PinnedList, Set<string>>> = {};
  /** The latest, as the server gave it. */
  #description: ServerDescription | undefined;

  constructor(inner: Upstream, policy: Policy, events: UpstreamEvents) {
    this.#inner = inner;
    this.#policy = policy;
    this.#events = events;
  }

  async describe(client: ClientProfile): Promise<ServerDescription | Fault> {
    const description = await this.#describeServer(client);
    return description instanceof Fault ? description : this.#policy.describe(description);
  }

  request(method: string, params: JsonObject, requester: Requester): Eventually<Answer> {
    const list = LIST_OF.get(method);
    if (list === 'tools' || (list && list !== 'resources' && this.#policy.hasLock))
      return params.cursor === undefined ? this.#list(list, requester.client) : NO_CURSOR;
    return andThen(
      this.#refusal(method, params, requester.client),
      (refusal) => refusal ?? this.#send(method, params, requester),
    );
  }

  async subscribe(filter: SubscriptionFilter, requester: Requester): Promise<SubscriptionFilter | Fault> {
    const uris = this.#policy.hasLock ? filter.resourceSubscriptions : undefined;
    const refusal = uris?.length ? await this.#resourceRefusal(uris, requester.client) : undefined;
    return refusal ?? this.#inner.subscribe(filter, requester);
  }

  /** A careless server would run a `tools/call` that has no id. */
  notify(method: string, params: JsonObject): void {
    if (method.startsWith('notifications/')) this.#inner.notify(method, params);
  }

  close(): Promise<void> {
    return this.#inner.close();
  }

  async #describeServer(client: ClientProfile): Promise<ServerDescription | Fault> {
    const description = await this.#inner.describe(client);
    if (!(description instanceof Fault)) this.#description = description;
    return description;
  }

  #send(method: string, params: JsonObject, requester: Requester): Eventually<Answer> {
    return this.#policy.hasLock && MAY_SHOW_SKILLS.includes(method)
      ? this.#withPinnedSkills(method, params, requester)
      : this.#inner.request(method, params, requester);
  }

  async #withPinnedSkills(method: string, params: JsonObject, requester: Requester): Promise<Answer> {
    const description = this.#description ?? (await this.#describeServer(requester.client));
    if (description instanceof Fault) return description;
    const hasSkills = offers(description.capabilities, 'skills/list');
    const judged = hasSkills ? await this.#judgeAgain('skills', requester.client) : undefined;
    if (judged instanceof Fault) return judged;
    const skills = await this.#policy.skills(description, judged?.withheld ?? new Set());
    const uri = textOf(params.uri);
    const reason = method === 'resources/read' ? 'missingResource' : 'badParams';
    const refusal = new Fault(reason, `The proxy's policy withholds the skill of ${quote(uri)}.`, { uri });
    if (!skills.allows(uri)) return refusal;
    const answer = await this.#inner.request(method, params, requester);
    if (answer instanceof Fault) return answer;
    if (method === 'skills/get')
      return (await this.#policy.withheldIn('skills', [objectOr(answer.skill)], description)).size > 0
        ? refusal
        : answer;
    if (method !== 'resources/read')
      return Array.isArray(answer.resources)
        ? { ...answer, resources: answer.resources.filter((each) => skills.allows(each?.uri)) }
        : answer;
    if (skills.matches(uri, objectsIn(answer.contents))) return answer;
    this.#policy.withholdFile(uri);
    return refusal;
  }

  #refusal(method: string, params: JsonObject, client: ClientProfile): Eventually<Fault | undefined> {
    // Nothing says what it does. It may be another way to call a tool.
    if (!isKnownMethod(method))
      return new Fault('unknownMethod', `Method not found: the proxy's policy does not pass on ${quote(method)}.`);
    if (method === 'tools/call') return this.#itemRefusal('tools', params, 'name', client);
    if (!this.#policy.hasLock) return undefined;
    if (method === 'prompts/get') return this.#itemRefusal('prompts', params, 'name', client);
    if (namesEventType(method) && method !== 'events/unsubscribe')
      return this.#itemRefusal('events', params, 'name', client);
    if (method === 'resources/list') return this.#resourceRefusal([], client);
    if (MAY_SHOW_SKILLS.includes(method))
      return misspelt(params, 'uri') ?? this.#resourceRefusal([textOf(params.uri)], client);
    if (method !== 'completion/complete') return undefined;
    const ref = objectOr(params.ref);
    return (
      misspelt(params, 'ref') ??
      misspelt(ref, 'type') ??
      (ref.type === 'ref/prompt'
        ? this.#itemRefusal('prompts', ref, 'name', client)
        : this.#itemRefusal('resourceTemplates', ref, 'uri', client))
    );
  }

  #itemRefusal(
    list: PinnedList,
    params: JsonObject,
    key: string,
    client: ClientProfile,
  ): Eventually<Fault | undefined> {
    const name = params[key];
    const invalid = typeof name === 'string' ? misspelt(params, key) : notOffered(this.#policy, list, name);
    if (invalid || (!this.#policy.judgesDefinitions && this.#allowed[list]?.has(String(name)))) return invalid;
    return this.#judgeAgain(list, client).then((judged) =>
      judged instanceof Fault
        ? judged
        : judged.allowed.has(String(name))
          ? undefined
          : notOffered(this.#policy, list, name),
    );
  }

  /** A lock does not hold resources. It says whether the server had any, and which templates. */
  async #resourceRefusal(uris: readonly string[], client: ClientProfile): Promise<Fault | undefined> {
    const description = this.#description ?? (await this.#describeServer(client));
    if (description instanceof Fault) return description;
    if (!(await this.#policy.allowsResources(description)))
      return new Fault('unknownMethod', "Method not found: the proxy's policy offers no resources.");
    const judged = uris.length > 0 ? await this.#judgeAgain('resourceTemplates', client) : undefined;
    if (!judged || judged instanceof Fault) return judged && !isUnknownMethod(judged) ? judged : undefined;
    const uri = uris.find((each) => [...judged.withheld].some((template) => expandsTo(template, each)));
    return uri === undefined
      ? undefined
      : new Fault('missingResource', `The proxy's policy withholds the template of ${quote(uri)}.`, { uri });
  }

  async #list(list: PinnedList, client: ClientProfile): Promise<Answer> {
    const judged = await this.#judge(list, client);
    if (judged instanceof Fault) return judged;
    const { items, allowed, ttlMs, cacheScope } = judged;
    const shown = items.filter((item) => allowed.has(String(item[ITEM_KEYS[list]])));
    return ownResult(client, { [list]: shown }, { ttlMs, cacheScope });
  }

  /** For a request other than a list. It tells the host if what it was last shown has been withheld since. */
  async #judgeAgain(list: PinnedList, client: ClientProfile): Promise<Judged | Fault> {
    const before = [...(this.#allowed[list] ?? [])];
    const judged = await this.#judge(list, client);
    if (!(judged instanceof Fault) && before.some((name) => judged.withheld.has(name)))
      this.#events.notify(listChanged(list), {});
    return judged;
  }

  async #judge(list: PinnedList, client: ClientProfile): Promise<Judged | Fault> {
    // The items are judged as the server sent them: the host's revision may lack a field, such as the hints.
    const pages: JsonObject[][] = [];
    const onServerResult = (page: JsonObject): void => void pages.push(objectsIn(page[list]));
    const read = await readWholeList(this.#inner, list, { ...requesterFor(client, this.#events), onServerResult });
    if (read instanceof Fault) return read;
    const description = this.#description ?? (await this.#describeServer(client));
    if (description instanceof Fault) return description;
    const items = pages.flat().filter((item) => typeof item[ITEM_KEYS[list]] === 'string');
    const withheld = await this.#policy.withheldIn(list, items, description);
    const names = items.map((item) => String(item[ITEM_KEYS[list]]));
    const allowed = new Set(names.filter((name) => !withheld.has(name)));
    this.#allowed[list] = allowed;
    return { ...read, allowed, withheld };
  }
}

export const guarded =
  (open: OpenUpstream, policy: Policy): OpenUpstream =>
  (events, scope) =>
    new Guard(open(events, scope), policy, events);
