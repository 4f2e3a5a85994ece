// One session's or caller's subscriptions, which are made at the server and end with the host's.
import { LightSignal } from '../../../client/connection/light-signal.ts';
import { matchesFilter } from '../../../client/features/change-streams.ts';
import type { JsonObject } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { modern } from '../../../protocol/eras/modern.ts';
import { Fault } from '../../../protocol/faults.ts';
import { announces, filterKeyOf, LIST_KINDS } from '../../../protocol/methods.ts';
import { complete, type Outcome, type TaskState } from '../../../protocol/outcome.ts';
import type { ServerCapabilities, SubscriptionFilter } from '../../../protocol/shapes/base.ts';
import type { Call } from '../../../server/dispatch/call.ts';
import { type Stream, tooManyUris } from '../../../server/subscriptions/streams.ts';
import { type Host, ownRequester, type Upstream } from '../upstream.ts';
import type { CallServices } from './forwarded-call.ts';

/** A modern stream. What comes before its acknowledgement has been sent is kept until then. */
class Listener {
  filter: SubscriptionFilter = {};
  #stream: Stream | undefined;
  #early: [string, JsonObject][] = [];

  readonly notify = (method: string, params: JsonObject): void => {
    if (this.#stream) this.#stream.send(method, params);
    else if (this.#early.length < limits.unsentMessages) this.#early.push([method, params]);
  };

  open(stream: Stream): void {
    this.#stream = stream;
    for (const notification of this.#early.splice(0)) stream.send(...notification);
  }
}

export class Subscriptions {
  readonly #upstream: Upstream;
  readonly #services: CallServices;
  readonly #listeners = new Map<Call, Listener>();
  readonly #byUri = new Map<string, LightSignal>();

  constructor(upstream: Upstream, services: CallServices) {
    this.#upstream = upstream;
    this.#services = services;
  }

  /** Passes a list change to the modern streams that asked for it. */
  broadcast(method: string, params: JsonObject): void {
    for (const { filter, notify } of this.#listeners.values())
      if (matchesFilter({ ...filter, resourceSubscriptions: [], taskIds: [] }, method, params)) notify(method, params);
  }

  /** `subscriptions/listen`. */
  async grant(
    call: Call,
    requested: SubscriptionFilter,
    capabilities: ServerCapabilities,
  ): Promise<SubscriptionFilter | Fault> {
    const listener = new Listener();
    const signal = new LightSignal();
    this.#listeners.set(call, listener);
    this.#services.openWork++;
    call.onEnd = () => {
      this.#listeners.delete(call);
      this.#services.openWork--;
      signal.abort(new Error('The subscription has ended.'));
    };
    for (const kind of LIST_KINDS)
      if (requested[filterKeyOf(kind)] && announces(capabilities, kind)) listener.filter[filterKeyOf(kind)] = true;

    const { resourceSubscriptions, taskIds } = requested;
    const bridged = [...new Set(taskIds)].filter((id) => this.#watchTask(call, id, listener, signal));
    const others = taskIds?.filter((id) => !bridged.includes(id) && this.#services.owners.mayUse(call, id));
    const wanted = { resourceSubscriptions, taskIds: others?.length ? others : undefined };
    const requester = { ...ownRequester(call.client, signal), notify: listener.notify };
    const granted =
      resourceSubscriptions?.length || wanted.taskIds ? await this.#upstream.subscribe(wanted, requester) : {};
    if (granted instanceof Fault) return granted;
    return {
      ...listener.filter,
      resourceSubscriptions: granted.resourceSubscriptions,
      taskIds: taskIds && [...bridged, ...(granted.taskIds ?? [])],
    };
  }

  opened(call: Call, stream: Stream): void {
    this.#listeners.get(call)?.open(stream);
  }

  /** `resources/subscribe`. */
  async add(uri: string, client: ClientProfile, host: Host): Promise<Outcome> {
    if (this.#byUri.has(uri)) return complete({});
    const tooMany = tooManyUris([...this.#byUri.keys(), uri]);
    if (tooMany) return tooMany;
    const signal = new LightSignal();
    this.#byUri.set(uri, signal);
    const requester = { ...ownRequester(client, signal), notify: host.notify.bind(host) };
    const granted = await this.#upstream.subscribe({ resourceSubscriptions: [uri] }, requester);
    if (!(granted instanceof Fault) && granted.resourceSubscriptions?.length) return complete({});
    if (!signal.aborted) this.remove(uri);
    return granted instanceof Fault
      ? granted
      : new Fault('badParams', 'The server sends no updates for this resource.');
  }

  /** `resources/unsubscribe`. */
  remove(uri: string): void {
    this.#byUri.get(uri)?.abort(new Error('The subscription has ended.'));
    this.#byUri.delete(uri);
  }

  #watchTask(call: Call, id: string, { notify }: Listener, signal: LightSignal): boolean {
    const task = this.#services.tasks.find(call, id);
    if (!task) return false;
    const send = (state: TaskState): void => notify(modern.tasks.notification, call.encoder.task(state));
    task.listeners.add(send);
    signal.addEventListener('abort', () => task.listeners.delete(send));
    send(task.state);
    return true;
  }
}
