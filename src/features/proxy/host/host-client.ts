// One legacy session, or one caller's modern requests, and the upstream that it alone uses.
import { LIST_FLAGS } from '../../../client/features/change-streams.ts';
import { andThen, type Eventually, settlesWithin } from '../../../common/eventually.ts';
import { type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { Fault } from '../../../protocol/faults.ts';
import { LIST_NAMES, LISTS } from '../../../protocol/methods.ts';
import type { Outcome } from '../../../protocol/outcome.ts';
import type { Implementation, SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import type { Session } from '../../../server/sessions/sessions.ts';
import { withoutWebhooks } from '../lists.ts';
import {
  type Answer,
  NO_OPEN_CALL,
  type OpenUpstream,
  ownRequester,
  type Requester,
  type Upstream,
  type UpstreamScope,
} from '../upstream.ts';
import type { BridgedTasks } from './bridged-tasks.ts';
import type { EventStreams } from './event-streams.ts';
import { type CallServices, ForwardedCall } from './forwarded-call.ts';
import type { HeldCalls } from './held-calls.ts';
import { LegacyHost } from './legacy-host.ts';
import { Subscriptions } from './subscriptions.ts';
import type { TaskOwners } from './task-owners.ts';
import type { WebhookOwners } from './webhook-owners.ts';

export interface ProxyServices {
  readonly open: OpenUpstream;
  readonly held: HeldCalls;
  readonly tasks: BridgedTasks;
  readonly owners: TaskOwners;
  readonly eventStreams: EventStreams;
  readonly webhooks: WebhookOwners;
  readonly calls: Iterable<Call>;
  onState(error?: unknown): void;
  onServerInfo(info: Implementation): void;
}

const CHANGING = { listChanged: true };

/** What a host is told while its server is still starting. Each part can be honoured whatever the server turns out to be. */
const PROVISIONAL: ServerDescription = {
  capabilities: { tools: CHANGING, prompts: CHANGING, resources: CHANGING, logging: {}, completions: {} },
};

/** The answers that honour those capabilities for a server that lacks them, or that has not connected yet. */
const EMPTY_RESULTS = new Map<string, JsonObject>([
  ...LIST_NAMES.filter((list) => list !== 'events').map((list): [string, JsonObject] => [LISTS[list], { [list]: [] }]),
  ['logging/setLevel', {}],
  ['completion/complete', { completion: { values: [] } }],
]);

export class HostClient implements CallServices {
  readonly held: HeldCalls;
  readonly tasks: BridgedTasks;
  readonly owners: TaskOwners;
  readonly legacy: LegacyHost | undefined;
  readonly upstream: Upstream;
  readonly subscriptions: Subscriptions;
  openWork = 0;
  /** These do not count towards the caller's limit of running calls. */
  openEventStreams = 0;
  /** Since the last check for idle callers. */
  wasUsed = true;
  idleSince = Date.now();
  /** What a session said in its handshake. */
  profile: ClientProfile | undefined;
  readonly #services: ProxyServices;
  #described: ServerDescription | undefined;
  #wasProvisional = false;
  /** The host has provisional capabilities or lists, and must be told when the server has connected. */
  #owesLists = false;

  constructor(services: ProxyServices, scope: UpstreamScope, session?: Session) {
    const legacy = session && new LegacyHost(session, services.calls);
    this.#services = services;
    this.held = services.held;
    this.tasks = services.tasks;
    this.owners = services.owners;
    this.legacy = legacy;
    this.upstream = services.open(
      {
        notify: (method, params) => this.#notify(method, params),
        ask: async (method, params, withdrawn) => legacy?.ask(method, params, withdrawn) ?? NO_OPEN_CALL,
        onState: (error) => services.onState(error),
      },
      scope,
    );
    this.subscriptions = new Subscriptions(this.upstream, this);
  }

  /** Hosts give up on a handshake after some seconds, so it does not wait for a slow start or a sign-in. */
  async describe(client: ClientProfile): Promise<ServerDescription | Fault> {
    const described = this.#describe(client);
    if (await settlesWithin(limits.upstreamHandshakeMs, described)) return described;
    this.#wasProvisional ||= !this.#described;
    this.#owesLists = true;
    return this.#described ?? PROVISIONAL;
  }

  async grant(call: Call, requested: SubscriptionFilter): Promise<SubscriptionFilter | Fault> {
    const description = this.#wasProvisional ? PROVISIONAL : (this.#described ?? (await this.describe(call.client)));
    if (description instanceof Fault || call.ended) return description instanceof Fault ? description : {};
    return this.subscriptions.grant(call, requested, description.capabilities);
  }

  /** `resources/subscribe`. */
  subscribe(call: Call, uri: string, host: LegacyHost): Promise<Outcome> | Fault {
    if (this.#described && !this.#described.capabilities.resources?.subscribe)
      return new Fault('unknownMethod', 'Method not found: the server has no subscriptions to resources.');
    return this.subscriptions.add(uri, this.profile ?? call.client, host);
  }

  forward(call: Call): void {
    const { name } = call.method;
    const forwarded = new ForwardedCall(call, this.profile ?? call.client, this);
    const params = withTrace(call);
    const isPlain = this.#described && !this.#wasProvisional && name !== 'tasks/list';
    const send = () =>
      isPlain ? this.upstream.request(name, params, forwarded) : this.#request(call, params, forwarded);
    andThen(name.startsWith('events/') ? this.#forCaller(call, send) : send(), forwarded.finish);
  }

  async streamEvents(call: Call): Promise<void> {
    this.openEventStreams++;
    await this.#services.eventStreams.relay(call, (requester) => this.#request(call, withTrace(call), requester));
    this.openEventStreams--;
  }

  async close(): Promise<void> {
    this.legacy?.close();
    await this.upstream.close();
  }

  /** Webhooks are only for a caller who can be told from the others. */
  async #forCaller(call: Call, send: () => Eventually<Answer>): Promise<Answer> {
    const { method, caller } = call;
    if (method.name.endsWith('subscribe')) return this.#services.webhooks.guard(call, send);
    const answer = await send();
    if (method.name !== 'events/list' || !caller.anonymous || answer instanceof Fault) return answer;
    return { ...answer, events: withoutWebhooks(objectsIn(answer.events)) };
  }

  async #request(call: Call, params: JsonObject, forwarded: Requester): Promise<Answer> {
    const { name } = call.method;
    const empty = EMPTY_RESULTS.get(name);
    if (!this.#described) {
      const described = this.#describe(forwarded.client);
      if (name === 'logging/setLevel') {
        // Hosts wait for this before they list anything.
        described.then(() => this.upstream.request(name, params, ownRequester(forwarded.client)));
        return {};
      }
      if (empty && !(await settlesWithin(limits.upstreamListMs, described))) {
        this.#owesLists = true;
        return empty;
      }
      const description = await described;
      if (description instanceof Fault) return description;
    }
    const answer = await this.upstream.request(name, params, forwarded);
    if (answer instanceof Fault)
      return empty && this.#wasProvisional && answer.reason === 'unknownMethod' ? empty : answer;
    if (name !== 'tasks/list') return answer;
    const bridged = params.cursor === undefined ? this.tasks.of(call).map((task) => call.encoder.task(task)) : [];
    const own = objectsIn(answer.tasks).filter(({ taskId }) => this.owners.mayList(call, taskId));
    return { ...answer, tasks: [...bridged, ...own] };
  }

  async #describe(client: ClientProfile): Promise<ServerDescription | Fault> {
    this.openWork++;
    const description = await this.upstream.describe(client);
    this.openWork--;
    if (description instanceof Fault) return description;
    this.#described = description;
    if (description.serverInfo) this.#services.onServerInfo(description.serverInfo);
    if (this.#owesLists)
      for (const list of Object.keys(LIST_FLAGS)) this.#notify(`notifications/${list}/list_changed`, {});
    this.#owesLists = false;
    return description;
  }

  #notify(method: string, params: JsonObject): void {
    if (!this.legacy) this.subscriptions.broadcast(method, params);
    else if (!method.startsWith('notifications/events/')) this.legacy.notify(method, params);
  }
}

/** A trace that came in HTTP headers, or that the proxy's own span continues, goes on in `_meta`. */
function withTrace(call: Call): JsonObject {
  const { params, exchange } = call;
  const trace = (exchange.observer || exchange.headers?.traceparent) && call.trace;
  return trace ? { ...params, _meta: { ...objectOr(params._meta), ...trace } } : params;
}
