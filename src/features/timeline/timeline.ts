// Traffic as it arrives, with each request joined to its response and its HTTP heads. Nothing here is masked.
import { readFrame } from '../../checks/frame.ts';
import { kindOf, messagesIn, metaOf } from '../../checks/passive/conversation.ts';
import type { CheckResult } from '../../checks/report/report.ts';
import type { TranscriptEvent } from '../../checks/transcript.ts';
import { BoundedMap } from '../../common/bounded-map.ts';
import { dig, exactJson, type JsonObject, objectOr, parseStructure } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import type { TransportName } from '../../transport/transport.ts';

export type Side = 'client' | 'server';
export type Finding = Pick<CheckResult, 'id' | 'status' | 'message' | 'fix' | 'spec'>;

export interface Conversation {
  /** From 1, in the order in which they began. */
  number: number;
  transport: TransportName;
  /** The name that the client gave. */
  client?: string;
}

/** `at` is in milliseconds since 1970. */
export type TimedEvent = Exclude<TranscriptEvent, { kind: 'stderr' }> & { at: number };

export interface Entry {
  /** From 1, without gaps. */
  id: number;
  conversation: Conversation;
  /** A `response` matched no request, and `http` is a request without a message. */
  kind: 'request' | 'notification' | 'response' | 'malformed' | 'http';
  from: Side;
  method: string;
  /** The tool, prompt or resource. */
  subject: string | undefined;
  at: number;
  /** With no answer, it is `lost` if the server ended the connection, and `closed` if the client did. */
  outcome: 'waiting' | 'ok' | 'error' | 'cancelled' | 'lost' | 'closed' | undefined;
  /** How the connection ended, if it is lost or closed. */
  ending?: string | undefined;
  durationMs: number | undefined;
  events: TimedEvent[];
  findings: Finding[] | undefined;
}

/** Is given each event of one conversation once it is in its entry, and says what is wrong with it. */
export type Inspector = (event: TimedEvent) => Finding[];

interface Pairing {
  conversation: Conversation;
  open: Record<Side, BoundedMap<unknown, Entry>>;
  exchanges: BoundedMap<unknown, Entry>;
  inspect?: Inspector;
}

const sizeOf = (event: TimedEvent): number =>
  'frame' in event ? event.frame.length : 'headers' in event ? exactJson(event.headers).length : 0;

export const isFailure = ({ outcome }: Pick<Entry, 'outcome'>): boolean => outcome === 'error' || outcome === 'lost';

const stringOr = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

export class Timeline {
  /** The most recent ones, within `limits.timelineEvents` and `limits.timelineBytes`. */
  readonly entries: Entry[] = [];
  /** Grows with every change. */
  version = 0;
  /** How many events are kept. */
  size = 0;
  /** How many entries have been dropped from the start. */
  dropped = 0;
  #characters = 0;
  #conversations = 0;
  #inspectorFor: ((transport: TransportName) => Inspector) | undefined;
  /** What arrived before there was an inspector. */
  #uninspected: [Pairing, TimedEvent, Entry | undefined][] = [];

  /** Whether to call `inspectWith` now: once the start is dropped, checks would see answers without their requests. */
  get isHalfFull(): boolean {
    return this.size > limits.timelineEvents / 2 || this.#characters > limits.timelineBytes / 2;
  }

  entry(id: number): Entry | undefined {
    return this.entries[id - this.dropped - 1];
  }

  /** Inspects all traffic, from the start. */
  inspectWith(inspectorFor: (transport: TransportName) => Inspector): void {
    this.#inspectorFor = inspectorFor;
    for (const waiting of this.#uninspected.splice(0)) this.#inspect(...waiting);
    this.version++;
  }

  /** Returns the listener of a new conversation, which returns the entries that an event began or added to. */
  open(transport: TransportName): (event: TimedEvent) => Entry[] {
    const remembered = () => new BoundedMap<unknown, Entry>(limits.rememberedRequests);
    const pairing: Pairing = {
      conversation: { number: ++this.#conversations, transport },
      open: { client: remembered(), server: remembered() },
      exchanges: remembered(),
    };
    return (event) => {
      const entries = 'frame' in event ? this.#addFrame(pairing, event) : this.#addHttp(pairing, event);
      if (this.#inspectorFor) this.#inspect(pairing, event, entries[0]);
      else if (this.dropped === 0) this.#uninspected.push([pairing, event, entries[0]]);
      this.#trim();
      this.version++;
      return entries;
    };
  }

  #inspect(pairing: Pairing, event: TimedEvent, entry: Entry | undefined): void {
    pairing.inspect ??= this.#inspectorFor?.(pairing.conversation.transport);
    const findings = pairing.inspect?.(event) ?? [];
    if (entry && findings.length > 0) entry.findings = [...(entry.findings ?? []), ...findings];
  }

  #kept(entry: Entry | undefined): Entry | undefined {
    return entry && entry.id > this.dropped ? entry : undefined;
  }

  #begin({ conversation }: Pairing, from: Side, { at }: TimedEvent): Entry {
    const entry: Entry = {
      id: this.dropped + this.entries.length + 1,
      conversation,
      kind: 'http',
      from,
      method: '',
      at,
      subject: undefined,
      outcome: undefined,
      durationMs: undefined,
      events: [],
      findings: undefined,
    };
    this.entries.push(entry);
    return entry;
  }

  #append(entry: Entry, event: TimedEvent): Entry {
    // Unlike push, this leaves no spare room in each of many short arrays.
    entry.events = entry.events.concat(event);
    this.size++;
    this.#characters += sizeOf(event);
    return entry;
  }

  #end(entry: Entry, outcome: Entry['outcome'], { at }: TimedEvent, ending?: string): void {
    entry.outcome = outcome;
    if (ending ?? entry.ending) entry.ending = ending;
    entry.durationMs = Math.max(0, at - entry.at);
  }

  #endAll({ open, exchanges }: Pairing, event: Extract<TimedEvent, { kind: 'end' }>): Entry[] {
    const known = new Set([open.client, open.server, exchanges].flatMap((entries) => [...entries.values()]));
    const waiting = [...known].filter((entry) => this.#kept(entry)?.outcome === 'waiting');
    for (const entry of waiting) this.#end(entry, event.by === 'server' ? 'lost' : 'closed', event, event.reason);
    return waiting;
  }

  #addHttp(pairing: Pairing, event: Exclude<TimedEvent, { frame: string }>): Entry[] {
    if (event.kind === 'end' && event.reason !== undefined) return this.#endAll(pairing, event);
    if (event.kind === 'request') {
      const entry = Object.assign(this.#begin(pairing, 'client', event), { method: event.method, outcome: 'waiting' });
      pairing.exchanges.set(event.exchange, entry);
      return [this.#append(entry, event)];
    }
    const entry = this.#kept(pairing.exchanges.get(event.exchange));
    if (!entry) return [];
    if (event.kind === 'end') {
      pairing.exchanges.delete(event.exchange);
      if (entry.outcome === 'waiting' && event.by === 'client') this.#end(entry, 'cancelled', event);
      // After a 202 the answer comes on another stream. So does a resumed one, which then replaces this outcome.
      const isAccepted = entry.events.some((each) => each.kind === 'response' && each.status === 202);
      if (entry.outcome === 'waiting' && !isAccepted)
        this.#end(entry, 'lost', event, 'The HTTP response ended with no answer.');
      return [entry];
    }
    // A server need not offer the GET stream, or let a client end its session.
    const isRefusal = event.status >= 400 && !(event.status === 405 && entry.kind === 'http');
    if (isRefusal || entry.kind === 'http') this.#end(entry, isRefusal ? 'error' : 'ok', event);
    return [this.#append(entry, event)];
  }

  #addFrame(pairing: Pairing, event: Extract<TimedEvent, { frame: string }>): Entry[] {
    const value = readFrame(event.frame);
    const messages = messagesIn(value);
    if (messages[0] === value || messages.length > limits.batchMessages)
      return [this.#addMessage(pairing, event, value)];
    // Unlike the checks' copy, this one keeps the digits of large integers.
    const exact = messagesIn(parseStructure(event.frame) ?? value);
    return messages.map((each, at) => this.#addMessage(pairing, { ...event, frame: exactJson(exact[at]) }, each));
  }

  #addMessage(pairing: Pairing, event: TimedEvent, value: unknown): Entry {
    const from = event.kind === 'sent' ? 'client' : 'server';
    const kind = kindOf(value);
    const message = objectOr(value);
    const exchange = event.exchange === undefined ? undefined : this.#kept(pairing.exchanges.get(event.exchange));
    const isResponse = kind === 'result' || kind === 'error';
    const failed = kind === 'error' || dig(message, 'result', 'isError') === true;
    // The body of an HTTP error, or a response with the wrong id.
    const isBodyOf = ({ outcome, events }: Entry): boolean =>
      outcome === 'waiting' ? isResponse : outcome === 'error' && events.at(-1)?.kind === 'response';
    const answered =
      (isResponse ? this.#take(pairing, from === 'client' ? 'server' : 'client', message.id) : undefined) ??
      (from === 'server' && exchange && isBodyOf(exchange) ? exchange : undefined);
    if (answered) {
      if (isResponse) this.#end(answered, failed ? 'error' : 'ok', event);
      return this.#append(answered, event);
    }
    const entry = from === 'client' && exchange?.kind === 'http' ? exchange : this.#begin(pairing, from, event);
    entry.kind = isResponse ? 'response' : kind === 'request' || kind === 'notification' ? kind : 'malformed';
    entry.method = stringOr(message.method) ?? '';
    entry.outcome = kind === 'request' ? 'waiting' : failed || kind === 'noise' ? 'error' : undefined;
    if (entry.method) this.#noteParams(pairing, entry, message, event);
    return this.#append(entry, event);
  }

  #noteParams(pairing: Pairing, entry: Entry, message: JsonObject, event: TimedEvent): void {
    const params = objectOr(message.params);
    entry.subject = stringOr(params.name ?? params.uri);
    if (entry.kind === 'request') pairing.open[entry.from].set(message.id, entry);
    if (entry.from === 'client')
      pairing.conversation.client ??= stringOr(dig(params.clientInfo ?? metaOf(params, 'clientInfo'), 'name'));
    const cancelled = entry.method === 'notifications/cancelled' && pairing.open[entry.from].get(params.requestId);
    if (cancelled && cancelled.outcome !== 'lost') this.#end(cancelled, 'cancelled', event);
  }

  #take({ open }: Pairing, asker: Side, id: unknown): Entry | undefined {
    // A server may answer 1 with "1".
    const key = open[asker].has(id) ? id : typeof id === 'string' ? Number(id) : String(id);
    const entry = open[asker].get(key);
    open[asker].delete(key);
    return this.#kept(entry);
  }

  #trim(): void {
    while (this.entries.length > 1 && (this.size > limits.timelineEvents || this.#characters > limits.timelineBytes)) {
      // A tenth at a time, since each removal shifts the whole array.
      for (const entry of this.entries.splice(0, Math.ceil(this.entries.length / 10))) {
        this.dropped++;
        this.size -= entry.events.length;
        for (const event of entry.events) this.#characters -= sizeOf(event);
        // An unanswered request is still remembered.
        entry.events = [];
      }
      this.#uninspected = [];
    }
  }
}
