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
import { type Answer, type Host, NOBODY_TO_ASK, type Requester } from '../upstream.ts';
import { LogTurn } from './log-turn.ts';

/** A host's request that the server has not answered yet. */
export interface OpenRequest {
  readonly method: string;
  readonly requester: Requester;
  /** Present while the driver runs it. */
  call: Call | undefined;
  /** The host's, if the server was given that one. */
  progressToken: unknown;
  /** Its input requests that the host has not answered yet. */
  asking: number;
  /** Rises with each request. */
  readonly order: number;
  slot: number;
}

export interface Recipients {
  /** Takes what belongs to no request. */
  readonly events: Host;
  /** Whether the open requests may be those of different callers. */
  readonly isShared: boolean;
  /** Whether the next request may be that of another caller. */
  readonly takesTurns: boolean;
  /** The server has begun to wait for a host's answer. */
  onAsk(): void;
}

/** These reach a host through its subscriptions. */
const SUBSCRIBED = [
  'notifications/resources/updated',
  'notifications/subscriptions/acknowledged',
  'notifications/tasks',
];

export class ServerMessages {
  readonly open = new InFlight<OpenRequest>();
  /** The server asked for roots when no call could carry the question to a modern host. */
  missedRoots = false;
  readonly logTurn = new LogTurn();
  readonly #connection: Connection;
  readonly #recipients: Recipients;
  #rootsAsked: Deferred<{ answer: Promise<Answer> }> | undefined;

  constructor(connection: Connection, recipients: Recipients) {
    this.#connection = connection;
    this.#recipients = recipients;
    connection.addListener((notification, via) => this.#notify(notification, via));
    connection.channel.onOtherProgress = ({ method, params }) => {
      const owner = [...this.open].find(
        ({ progressToken }) => progressToken !== undefined && progressToken === params.progressToken,
      );
      (owner?.requester ?? recipients.events).notify(method, params);
    };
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

  /** The request that a message belongs to, where the server says so. */
  #knownOwner(params: JsonObject, via: AbortSignalLike | undefined): OpenRequest | undefined {
    const taskId = dig(params._meta, META.relatedTask, 'taskId');
    return [...this.open].find(
      ({ requester, call }) =>
        (via !== undefined && (via === requester.signal || via === call?.lightSignal || via === call?.signal)) ||
        (taskId !== undefined && taskId === call?.taskId),
    );
  }

  /** Among one caller's requests, the latest that is not already waiting for the host. */
  #likelyOwner(fits: (open: OpenRequest) => boolean): OpenRequest | undefined {
    if (this.#recipients.isShared) return undefined;
    return [...this.open]
      .filter((open) => open.method !== 'events/stream' && fits(open))
      .sort((a, b) => Math.sign(a.asking) - Math.sign(b.asking) || b.order - a.order)[0];
  }

  async #ask({ method, params }: Request, withdrawn: AbortSignal, via: AbortSignalLike | undefined): Promise<Answer> {
    const known = this.#knownOwner(params, via);
    const tried = new Set<OpenRequest>();
    const fits = (open: OpenRequest): boolean => MAY_REQUEST_INPUT.includes(open.method) && !tried.has(open);
    for (let owner = known ?? this.#likelyOwner(fits); owner; owner = this.#likelyOwner(fits)) {
      const asked = owner.requester.ask(method, params, withdrawn);
      if (method === 'roots/list') this.#rootsAsked?.resolve({ answer: asked });
      this.#recipients.onAsk();
      tried.add(owner);
      owner.asking++;
      const answer = await asked;
      owner.asking--;
      // A call that finished without the answer was the wrong guess.
      const wasWrong = answer === NOBODY_TO_ASK && !known && !withdrawn.aborted && !owner.requester.signal.aborted;
      if (!wasWrong || this.#recipients.takesTurns) return answer;
    }
    if (method === 'roots/list') this.missedRoots = true;
    return this.#recipients.events.ask(method, params, withdrawn);
  }

  #notify({ method, params }: Notification, via: AbortSignalLike | undefined): void {
    if (SUBSCRIBED.includes(method) || dig(params._meta, META.subscriptionId) !== undefined) return;
    // Without its stream's id, an event is nobody's.
    if (method.startsWith('notifications/events/') && !method.endsWith('/list_changed')) return;
    const isLog = method === 'notifications/message';
    const wantsIt = ({ requester: { client } }: OpenRequest): boolean =>
      eraOf(client.revision) === 'legacy' || !isLog || client.logLevel !== undefined;
    const isAboutRequest = !method.endsWith('/list_changed') && method !== 'notifications/tasks/status';
    const owner = isAboutRequest ? (this.#knownOwner(params, via) ?? this.#likelyOwner(wantsIt)) : undefined;
    (owner?.requester ?? (isLog ? this.logTurn.holder : undefined) ?? this.#recipients.events).notify(method, params);
  }
}
