// One caller's subscription to one type, in any delivery mode: whether they may have it, and which events are theirs.
import { deferred, isThenable } from '../../common/eventually.ts';
import { exactJson, type JsonObject, objectOr, parseExact } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { didYouMean } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import { type DeliveryMode, EVENT_ERRORS, EVENTS, eventFault } from '../../protocol/events.ts';
import { Fault } from '../../protocol/faults.ts';
import { checkParamHeaders } from '../../protocol/headers.ts';
import { complete } from '../../protocol/outcome.ts';
import { MODERN } from '../../protocol/revisions.ts';
import type { RpcError } from '../../protocol/shapes/base.ts';
import type { Caller } from '../caller.ts';
import { withPlainNumbers } from '../catalog/compiled-schema.ts';
import type { CallContext } from '../catalog/definitions.ts';
import type { EventEntry } from '../catalog/entries.ts';
import { Call } from '../dispatch/call.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { Ending } from '../dispatch/exchange.ts';
import { ArgumentsRefused, Refusal } from '../failures.ts';
import { type LoggedEvent, type Position, positionOf } from './event.ts';
import type { EventHost } from './host.ts';
import { type Head, isAtEnd, type Start } from './log.ts';
import type { Topic } from './topic.ts';

export interface Batch extends Start {
  /** Where this batch began, after any gap. `position` is where the next one begins. */
  from: Position;
  events: LoggedEvent[];
  examined: number;
  hasMore: boolean;
  /** The event at `position` could not be judged. The next read tries it again. */
  failure?: RpcError | undefined;
}

export interface SubscriptionParams {
  name: string;
  arguments?: JsonObject | undefined;
}

interface Matched extends Pick<Batch, 'events' | 'examined' | 'failure'> {
  /** The event on which `match` failed. Absent if the failure had another cause, such as a quota. */
  failedOn?: LoggedEvent | undefined;
}

/** Events that one run of `match` is given. */
const BATCH = 1_000;
/** After this long it hands back what it has, so that a slow `match` stays within its deadline. */
const BATCH_MS = 250;
const INVALID_PARAMS = -32602;
const MATCHING = { ...EVENTS.methods['events/poll'], name: 'events/poll', extension: EVENTS };

const notFound = (name: string, fix: string): Fault =>
  eventFault('notFound', `Unknown event type ${quote(name)}. ${fix}`, { kind: 'event' });

const schemaChanged = (): Fault =>
  eventFault('unsupported', 'The event type no longer takes these arguments.', {
    feature: 'inputSchema',
    reason: 'schema_changed',
  });

const lacksMode = ({ label }: EventEntry, mode: DeliveryMode): Fault =>
  eventFault('unsupported', `The ${label} is not delivered by ${mode}.`, { feature: 'deliveryMode', value: mode });

/** The errors of the extension end a subscription. Any other may pass. */
export const endsSubscription = (error: unknown): error is Refusal =>
  error instanceof Refusal && error.fault.code !== undefined;

export const rpcErrorOf = (server: Dispatcher, fault: Fault): RpcError =>
  server.encoder(MODERN).refusal(0, fault).error as RpcError;

/** What every request that names a type must pass. */
export function checkHeaders({ exchange: { headers } }: Call, entry: EventEntry | undefined, args: unknown): void {
  const mismatch = headers && entry && checkParamHeaders(headers, entry.mirrored, args);
  if (mismatch) throw new Refusal(mismatch);
}

export class Subscriber {
  readonly caller: Caller;
  readonly name: string;
  readonly topic: Topic;
  /** As text, since validation and the author's code may change arguments in place. */
  readonly argumentsJson: string;
  readonly #host: EventHost;
  readonly #mode: DeliveryMode;
  #checked: EventEntry | undefined;

  constructor(host: EventHost, caller: Caller, name: string, argumentsJson: string, mode: DeliveryMode) {
    this.#host = host;
    this.caller = caller;
    this.name = name;
    this.argumentsJson = argumentsJson;
    this.#mode = mode;
    this.topic = host.topic(name);
  }

  /** Throws a `Refusal` unless the request's caller may have this subscription. */
  static async of(host: EventHost, call: Call, params: SubscriptionParams, mode: DeliveryMode): Promise<Subscriber> {
    const { name, arguments: args = {} } = params;
    const { catalog, access } = host.server;
    const entry = catalog.events.get(name);
    if (!entry) {
      const names = (access?.visible(call.caller, catalog.events) ?? catalog.events).keys();
      throw new Refusal(notFound(name, didYouMean(name, names) ?? 'List the event types to see their names.'));
    }
    // It keeps its HTTP status and challenge, by which a client signs in.
    const denied = access?.refusal(call, [entry]);
    if (denied) throw new Refusal(new Fault(denied.reason, denied.message, denied.data, EVENT_ERRORS.forbidden));
    checkHeaders(call, entry, args);
    if (!entry.item.delivery.includes(mode)) throw new Refusal(lacksMode(entry, mode));
    const json = exactJson(args);
    if (Buffer.byteLength(json) > limits.subscriptionBytes) {
      const message = `The arguments are over the limit of ${formatBytes(limits.subscriptionBytes)}.`;
      throw new Refusal(new Fault('badParams', message));
    }
    const subscriber = new Subscriber(host, call.caller, name, json, mode);
    const problem = await subscriber.#validate(entry);
    if (problem) throw new Refusal(new Fault('badParams', problem));
    return subscriber;
  }

  /** Where delivery starts. */
  async start({ cursor, maxAgeMs }: { cursor?: string | null; maxAgeMs?: number }): Promise<Start> {
    const from = typeof cursor === 'string' ? positionOf(cursor) : undefined;
    if (typeof cursor === 'string' && !from)
      throw new Refusal(new Fault('badParams', 'The cursor is invalid. Send null to start from now.'));
    return this.topic.log.seek(await this.topic.readHead(), from, Number(maxAgeMs ?? Infinity));
  }

  /** Up to `most` of the subscriber's events. It throws a `Refusal` if the subscription has to end. */
  async read(position: Position, most: number): Promise<Batch> {
    const { topic } = this;
    const entry = await this.#entry();
    const known = topic.knownHead;
    // The position may come from an instance that knows a later head.
    const isUsable = known?.epoch === position.epoch && position.segment <= known.newest + 1;
    const head = isUsable ? (known as Head) : await topic.readHead();
    const page = await topic.log.read(head, position, entry.event.match ? BATCH : most);
    const { events, examined, failure, failedOn } = await this.#match(page.events, most);
    const isGivenUp =
      failedOn && (await this.#host.matchFailures.givesUp(this.name, this.caller, failedOn.publishedAt));
    // A gap comes at the start of a batch, so the events before it are delivered first.
    if (isGivenUp && examined === 0) return this.#skip(failedOn, head);
    const reached = page.events[examined - 1]?.after ?? page.position;
    const hasMore = !isAtEnd(reached, head);
    return {
      from: page.position,
      position: reached,
      isTruncated: page.isTruncated,
      events,
      examined,
      hasMore,
      failure: isGivenUp ? undefined : failure,
    };
  }

  #skip({ after, id }: LoggedEvent, head: Head): Batch {
    this.#host.server.log.warn(
      `A subscription to ${quote(this.name)} has skipped the event ${quote(id)}, on which its filter keeps failing.`,
    );
    return { from: after, position: after, isTruncated: true, events: [], examined: 1, hasMore: !isAtEnd(after, head) };
  }

  /** `match` runs as one caller on another's data, so the text of its error stays in the log. */
  #withoutText({ message, data }: RpcError): RpcError {
    const { server } = this.#host;
    const { correlationId = server.log.failure(`Matching ${this.name}`, message).correlationId } = objectOr(data);
    const text = `An event could not be checked against the subscription (ref ${correlationId}).`;
    return rpcErrorOf(server, new Fault('internal', text, { correlationId }));
  }

  /** The type as it is now, which a reload may have changed. */
  async #entry(): Promise<EventEntry> {
    const { server } = this.#host;
    while (server.paused) await server.paused;
    const entry = server.catalog.events.get(this.name);
    if (!entry) throw new Refusal(notFound(this.name, 'It has been removed.'));
    if (entry === this.#checked) return entry;
    if (server.access?.allows(this.caller, entry.access) === false)
      throw new Refusal(eventFault('forbidden', `You may no longer use the ${entry.label}.`));
    if (!entry.item.delivery.includes(this.#mode)) throw new Refusal(lacksMode(entry, this.#mode));
    if (await this.#validate(entry)) throw new Refusal(schemaChanged());
    return entry;
  }

  async #validate(entry: EventEntry): Promise<string | undefined> {
    try {
      await entry.input.parse(withPlainNumbers(parseExact(this.argumentsJson) as JsonObject));
      this.#checked = entry;
      return undefined;
    } catch (error) {
      if (error instanceof ArgumentsRefused) return error.message;
      throw error;
    }
  }

  /** Runs `match` for many events in one job, which has the subscriber as its caller. */
  async #match(all: LoggedEvent[], most: number): Promise<Matched> {
    if (all.length === 0) return { events: all, examined: 0 };
    const { server } = this.#host;
    const entry = await this.#entry();
    const { event: definition } = entry;
    if (!definition.match) return { events: all.slice(0, most), examined: Math.min(all.length, most) };
    const events: LoggedEvent[] = [];
    let examined = 0;
    let isOver = false;
    let current: LoggedEvent | undefined;
    const run = async (args: JsonObject, context: CallContext): Promise<void> => {
      const stopAt = performance.now() + BATCH_MS;
      for (const event of all) {
        current = event;
        const result = definition.match?.(args, event.payload, context);
        const matches = isThenable(result) ? await result : result;
        if (isOver) return;
        current = undefined;
        examined++;
        if (matches && events.push(event) >= most) return;
        if (performance.now() > stopAt) return;
      }
    };
    const ended = deferred<Ending>();
    const origin = new Call(
      server,
      { kind: 'request', id: 0, method: MATCHING.name, params: {}, frame: '' },
      MATCHING,
      { revision: MODERN, capabilities: {} },
      { caller: this.caller, messageStream: () => undefined, end: ended.resolve },
    );
    server.executor.invoke({
      origin,
      catalog: server.catalog,
      entry: { ...entry, definition: { ...entry.definition, run } },
      args: parseExact(this.argumentsJson) as JsonObject,
      toOutcome: () => complete({}),
    });
    const ending = await ended.promise;
    isOver = true;
    const failure = typeof ending === 'string' ? undefined : ending.error;
    const { code } = objectOr(failure?.data);
    if (failure && (code === 'ACCESS_DENIED' || code === 'AUTHENTICATION_REQUIRED'))
      throw new Refusal(eventFault('forbidden', failure.message));
    if (failure?.code === INVALID_PARAMS)
      throw new Refusal(new Fault('badParams', failure.message, undefined, INVALID_PARAMS));
    if (!failure) return { events, examined };
    const failedOn = code === 'INTERRUPTED' ? undefined : current;
    return { events, examined, failure: this.#withoutText(failure), failedOn };
  }
}
