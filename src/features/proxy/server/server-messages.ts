// A server's own requests and notifications, and who gets each.
import type { Connection } from '../../../client/connection/connection.ts';
import { type AbortSignalLike, LightSignal } from '../../../client/connection/light-signal.ts';
import type { Call } from '../../../client/driver/call.ts';
import { MAY_REQUEST_INPUT } from '../../../client/driver/driver.ts';
import { type Deferred, deferred, settlesWithin } from '../../../common/eventually.ts';
import { dig, type JsonObject, stringify } from '../../../common/json.ts';
import { limits } from '../../../common/limits.ts';
import { adapterOf } from '../../../protocol/eras/index.ts';
import { Fault } from '../../../protocol/faults.ts';
import { isInputMethod } from '../../../protocol/input-requests.ts';
import {
  errorFrame,
  type Notification,
  notificationFrame,
  type Request,
  resultFrame,
} from '../../../protocol/jsonrpc.ts';
import { eraOf, MODERN } from '../../../protocol/revisions.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { checkParams, findMethod } from '../../../server/dispatch/request-checks.ts';
import { InFlight } from '../../../server/in-flight.ts';
import { type Answer, type Host, NO_OPEN_CALL, type Requester } from '../upstream.ts';
import { LogTurn } from './log-turn.ts';

/** A host's request that the server has not answered yet. */
export interface OpenRequest {
  readonly method: string;
  readonly params: JsonObject;
  readonly requester: Requester;
  /** Present while the driver runs it. */
  call: Call | undefined;
  /** The host's, if the server was given that one. */
  progressToken: unknown;
  /** Its input requests that the host has not answered yet. */
  asking: number;
  /** Present while it waits for the server to ask for roots, before it is sent. */
  rootsAsked: Deferred<{ answer: Promise<Answer> }> | undefined;
  /** Rises with each request. */
  readonly order: number;
  slot: number;
}

/** Whether a modern host's request has the params that its method needs. */
export function isWellFormed({ method: name, params }: OpenRequest): boolean {
  const method = findMethod(name, MODERN);
  return method !== undefined && checkParams(method, params, MODERN) === undefined;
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
  /** The server has sent an elicitation or sampling request while no call was open. */
  onInputOutsideCall(): void;
}

/** These reach a host through its subscriptions. */
const SUBSCRIBED = [
  'notifications/resources/updated',
  'notifications/subscriptions/acknowledged',
  'notifications/tasks',
];

const NO_ROOTS = new Fault('internal', 'The client did not send its roots in time.');

export class ServerMessages {
  readonly open = new InFlight<OpenRequest>();
  /** The server asked for roots when no call could carry the request to a modern host. */
  missedRoots = false;
  /** A request was cancelled, so a message that belongs to no open one proves nothing about the server. */
  hadCancellation = false;
  readonly logTurn = new LogTurn();
  readonly #connection: Connection;
  readonly #recipients: Recipients;
  /** The signals of the elicitation and sampling requests that have no response yet. */
  readonly #inputRequests = new Set<AbortSignal>();
  #roots: { text: string; applied: Promise<unknown> } | undefined;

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
      if (request.method !== 'roots/list' && isInputMethod(request.method)) this.#inputRequests.add(withdrawn);
      const answer = await this.#ask(request, withdrawn, via);
      this.#inputRequests.delete(withdrawn);
      if (!(answer instanceof Fault)) return resultFrame(request.id, stringify(answer));
      const { reason, message, data, code = adapterOf(connection.revision).faults[reason].code } = answer;
      return errorFrame(request.id, { code, message, data });
    };
  }

  /** Whether the server still wants the response to an elicitation or sampling request. */
  get awaitsInput(): boolean {
    return [...this.#inputRequests].some(({ aborted }) => !aborted);
  }

  /** Has the server ask for roots again, and resolves when it has had time to apply them. `open` carries the request. */
  async offerRoots(open: OpenRequest): Promise<void> {
    const { channel, options } = this.#connection;
    const asked = deferred<{ answer: Promise<Answer> }>();
    open.rootsAsked = asked;
    await channel.sendOneWay(notificationFrame('notifications/roots/list_changed'));
    const wasAsked = await settlesWithin(channel.graceMs, asked.promise);
    open.rootsAsked = undefined;
    if (!wasAsked) {
      this.missedRoots = false;
      return;
    }
    const answer = await (await asked.promise).answer;
    if (answer instanceof Fault) return;
    // The answer goes out in this turn of the event loop, and the ping's reply shows that the server has read it.
    await new Promise(setImmediate);
    await channel.flushed();
    await this.#connection.ping({ timeoutMs: options.timeoutMs });
    // Nothing says when a server has applied them. The reference filesystem server first looks at each on the disk.
    const text = stringify(answer.roots ?? []);
    if (this.#roots?.text !== text)
      this.#roots = { text, applied: new Promise((resolve) => setTimeout(resolve, limits.upstreamRootsMs)) };
    await this.#roots.applied;
    // A server that keeps roots must not use one caller's for the next.
    this.missedRoots = this.#recipients.takesTurns;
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
    const offering = method === 'roots/list' ? [...this.open].find(({ rootsAsked }) => rootsAsked) : undefined;
    const known = offering ?? this.#knownOwner(params, via);
    const tried = new Set<OpenRequest>();
    // Servers ask for roots in the background too, and a malformed call must get its error, not a round.
    const isMalformed = (open: OpenRequest): boolean =>
      method === 'roots/list' && open.requester.client.revision === MODERN && !isWellFormed(open);
    const fits = (open: OpenRequest): boolean =>
      MAY_REQUEST_INPUT.includes(open.method) && !tried.has(open) && !isMalformed(open);
    const isExplained = known || this.hadCancellation || dig(params._meta, META.relatedTask) !== undefined;
    if (this.#inputRequests.has(withdrawn) && !isExplained && ![...this.open].some(fits))
      this.#recipients.onInputOutsideCall();
    for (let owner = known ?? this.#likelyOwner(fits); owner; owner = this.#likelyOwner(fits)) {
      const mayBeAbandoned = method === 'roots/list' && !offering && owner.requester.client.revision === MODERN;
      const asked = mayBeAbandoned
        ? this.#askForRoots(owner, params, withdrawn)
        : owner.requester.ask(method, params, withdrawn);
      if (offering) {
        offering.rootsAsked?.resolve({ answer: asked });
        offering.rootsAsked = undefined;
      }
      this.#recipients.onAsk();
      tried.add(owner);
      owner.asking++;
      const answer = await asked;
      owner.asking--;
      // A call that finished without the answer was the wrong guess.
      const wasWrong = answer === NO_OPEN_CALL && !known && !withdrawn.aborted && !owner.requester.signal.aborted;
      if (!wasWrong || this.#recipients.takesTurns) return answer;
    }
    if (method === 'roots/list') this.missedRoots = true;
    return this.#recipients.events.ask(method, params, withdrawn);
  }

  /** A modern host need not continue a call, and a server may answer nothing else until it has the roots. */
  async #askForRoots(owner: OpenRequest, params: JsonObject, withdrawn: AbortSignal): Promise<Answer> {
    const signal = new LightSignal();
    withdrawn.addEventListener('abort', () => signal.abort(withdrawn.reason));
    let waiting: OpenRequest[] = [];
    const watch = setInterval(() => {
      const later = [...this.open].filter(({ order, asking }) => order > owner.order && asking === 0);
      if (later.some((open) => waiting.includes(open))) signal.abort(NO_ROOTS);
      waiting = later;
    }, limits.upstreamRootsWaitMs / 2).unref();
    const answer = await owner.requester.ask('roots/list', params, signal).finally(() => clearInterval(watch));
    if (signal.reason !== NO_ROOTS) return answer;
    this.missedRoots = true;
    return NO_ROOTS;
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
