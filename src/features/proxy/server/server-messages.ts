// A server's own requests and notifications, and who gets each.
import type { Connection } from '../../../client/connection/connection.ts';
import type { AbortSignalLike } from '../../../client/connection/light-signal.ts';
import type { Call } from '../../../client/driver/call.ts';
import { MAY_REQUEST_INPUT } from '../../../client/driver/driver.ts';
import { type Deferred, deferred, settlesWithin } from '../../../common/eventually.ts';
import { dig, type JsonObject, stringify } from '../../../common/json.ts';
import { adapterOf } from '../../../protocol/eras/index.ts';
import { Fault } from '../../../protocol/faults.ts';
import {
  errorFrame,
  type Notification,
  notificationFrame,
  type Request,
  resultFrame,
} from '../../../protocol/jsonrpc.ts';
import { eraOf } from '../../../protocol/revisions.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { InFlight } from '../../../server/in-flight.ts';
import type { Answer, Host, Requester } from '../upstream.ts';

/** A host's request that the server has not answered yet. */
export interface OpenRequest {
  readonly method: string;
  readonly requester: Requester;
  /** Present while the driver runs it. */
  call: Call | undefined;
  slot: number;
}

export interface Recipients {
  /** Takes what belongs to no request. */
  readonly events: Host;
  /** Whether the open requests may be those of different callers. */
  readonly isShared: boolean;
  /** Whether the next request may be that of another caller. */
  readonly takesTurns: boolean;
}

/** These reach a host through its subscriptions. */
const SUBSCRIBED = [
  'notifications/resources/updated',
  'notifications/subscriptions/acknowledged',
  'notifications/tasks',
];

export const isListChange = (method: string): boolean =>
  /^notifications\/(tools|prompts|resources)\/list_changed$/.test(method);

export class ServerMessages {
  readonly open = new InFlight<OpenRequest>();
  /** The server asked for roots when no call could carry the question to a modern host. */
  missedRoots = false;
  readonly #connection: Connection;
  readonly #recipients: Recipients;
  #rootsAsked: Deferred<{ answer: Promise<Answer> }> | undefined;

  constructor(connection: Connection, recipients: Recipients) {
    this.#connection = connection;
    this.#recipients = recipients;
    connection.addListener((notification, via) => this.#notify(notification, via));
    connection.channel.incoming.responder = async (request, withdrawn, via) => {
      const answer = await this.#ask(request, withdrawn, via);
      if (!(answer instanceof Fault)) return resultFrame(request.id, stringify(answer));
      const { reason, message, data, code = adapterOf(connection.revision).faults[reason].code } = answer;
      return errorFrame(request.id, { code, message, data });
    };
  }

  /** Has the server ask for roots again, and resolves when it has the answer. A call must be open to carry it. */
  async offerRoots(): Promise<void> {
    const { channel, options } = this.#connection;
    const asked = deferred<{ answer: Promise<Answer> }>();
    this.#rootsAsked = asked;
    this.missedRoots = false;
    await channel.sendOneWay(notificationFrame('notifications/roots/list_changed'));
    if (!(await settlesWithin(channel.graceMs, asked.promise))) return;
    // A server that keeps roots must not use one caller's for the next.
    this.missedRoots = this.#recipients.takesTurns;
    await (await asked.promise).answer;
    // The answer goes out in this turn of the event loop, and the ping's reply shows that the server has read it.
    await new Promise(setImmediate);
    await channel.flushed();
    await this.#connection.ping({ timeoutMs: options.timeoutMs });
  }

  /** The request that a message belongs to. Where the server does not say, any that `fits` and is the same caller's. */
  #ownerOf(params: JsonObject, via: AbortSignalLike | undefined, fits: (open: OpenRequest) => boolean) {
    const taskId = dig(params._meta, META.relatedTask, 'taskId');
    const open = [...this.open];
    const known = open.find(
      ({ requester, call }) =>
        (via !== undefined && (via === requester.signal || via === call?.lightSignal || via === call?.signal)) ||
        (taskId !== undefined && taskId === call?.taskId),
    );
    return (known ?? (this.#recipients.isShared ? undefined : open.find(fits)))?.requester;
  }

  #ask({ method, params }: Request, withdrawn: AbortSignal, via: AbortSignalLike | undefined): Promise<Answer> {
    const owner = this.#ownerOf(params, via, (open) => MAY_REQUEST_INPUT.includes(open.method));
    const answer = (owner ?? this.#recipients.events).ask(method, params, withdrawn);
    if (method === 'roots/list' && owner) this.#rootsAsked?.resolve({ answer });
    else if (method === 'roots/list') this.missedRoots = true;
    return answer;
  }

  #notify({ method, params }: Notification, via: AbortSignalLike | undefined): void {
    const { events } = this.#recipients;
    if (SUBSCRIBED.includes(method) || dig(params._meta, META.subscriptionId) !== undefined) return;
    const wantsIt = ({ requester: { client } }: OpenRequest): boolean =>
      eraOf(client.revision) === 'legacy' || (method === 'notifications/message' && client.logLevel !== undefined);
    const isAboutRequest = !isListChange(method) && method !== 'notifications/tasks/status';
    ((isAboutRequest && this.#ownerOf(params, via, wantsIt)) || events).notify(method, params);
  }
}
