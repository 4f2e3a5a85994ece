// The Events extension on a server. It is loaded only for a catalog that has event types.
import { isThenable, settlesWithin } from '../../common/eventually.ts';
import { exactJson, isObject, parseExact } from '../../common/json.ts';
import { strayKey } from '../../common/known-keys.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { memoize } from '../../common/memoize.ts';
import { didYouMean } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import type { ParamsOf } from '../../protocol/methods.ts';
import { describeIssue } from '../../protocol/shape.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import { unguessableId } from '../../store/ids.ts';
import { sharesServer } from '../caller.ts';
import type { Catalog } from '../catalog/catalog.ts';
import type { PublishOptions } from '../catalog/definitions.ts';
import type { Call } from '../dispatch/call.ts';
import { OutputRefused, OverQuota } from '../failures.ts';
import { Quota } from '../quota.ts';
import type { EventHost, EventServer } from './host.ts';
import { bytesOf, EventLog, SegmentCache } from './log.ts';
import { MatchFailures } from './match-failures.ts';
import { encodePayload } from './payload.ts';
import { poll } from './poll.ts';
import { stream } from './stream.ts';
import { Topic } from './topic.ts';
import { Webhooks } from './webhooks/webhooks.ts';

const CHANNEL = 'events';
/** Writes are announced, so looking only makes up for a writer that was killed in between, or a lost announcement. */
const LOOK_MS = 1_000;
const LAST_WRITES_MS = 3_000;

function idIn(options: PublishOptions): string {
  const stray = isObject(options) && strayKey(options, ['id']);
  if (stray) throw new TypeError(`publish() has no option "${stray.key}". ${stray.fix}`);
  const id = isObject(options) ? (options.id ?? `evt_${unguessableId().slice(0, 24)}`) : undefined;
  if (typeof id === 'string' && id.length > 0 && id.length <= limits.eventIdLength) return id;
  throw new TypeError(`Give publish() its id as { id }, a string of 1 to ${limits.eventIdLength} characters.`);
}

export class Events implements EventHost {
  readonly server: EventServer;
  readonly matchFailures: MatchFailures;
  readonly #topics = new Map<string, Topic>();
  readonly #cache = new SegmentCache();
  readonly #streams = new Quota('event streams', limits.streams, limits.streamsPerCaller, { isCapped: sharesServer });
  readonly #webhooks: Webhooks;
  readonly #listen: () => Promise<void>;
  readonly #timer: NodeJS.Timeout;
  /** The catalogs of replaced code that has published. */
  readonly #warnedOf = new WeakSet<Catalog>();
  #unwrittenBytes = 0;

  constructor(server: EventServer, allowedWebhooks: readonly string[]) {
    this.server = server;
    this.matchFailures = new MatchFailures(server.store);
    this.#webhooks = new Webhooks(this, allowedWebhooks);
    this.#listen = server.store.subscription(CHANNEL, {
      message: (text) => void this.#topics.get(JSON.parse(text))?.refresh(),
      gap: () => this.#look(),
    });
    this.#timer = setInterval(() => this.#look(), LOOK_MS).unref();
    server.changes.add({
      onChange: (change) => {
        if (change?.kind === 'list' && change.list === 'events')
          for (const topic of this.#topics.values()) topic.wake();
      },
    });
  }

  topic(name: string): Topic {
    const { store } = this.server;
    return memoize(this.#topics, name, () => {
      this.#listen().catch(() => {});
      const announce = (): void => void store.publish(CHANNEL, name).catch(() => {});
      return new Topic(new EventLog(store, this.#cache, name), announce);
    });
  }

  /** `catalog` is that of the publishing code, which during a reload may not be the one that is served. */
  async publish(catalog: Catalog, name: string, payload: unknown, options: PublishOptions = {}): Promise<void> {
    // A timer of code that a reload has replaced may still be running, and its catalog is empty.
    const types = catalog.events.size > 0 ? catalog.events : this.server.catalog.events;
    const entry = types.get(name);
    if (!entry) {
      const fix = didYouMean(String(name), types.keys()) ?? 'Declare it with @event.';
      throw new TypeError(`There is no event type ${quote(String(name))}. ${fix}`);
    }
    if (types !== catalog.events && !this.#warnedOf.has(catalog)) {
      this.#warnedOf.add(catalog);
      this.server.log.warn(
        `Code that a reload has replaced still publishes ${quote(name)}, so events may be doubled. Stop its timers and listeners in onShutdown, or use @scheduled.`,
      );
    }
    const id = idIn(options);
    const at = Date.now();
    const { dates, json } = encodePayload(payload);
    const copy = parseExact(json);
    const isChanged = entry.returnType?.remover(this.server.log)(copy);
    let checked: unknown;
    try {
      checked = entry.payload.parse(copy);
      if (isThenable(checked)) checked = await checked;
    } catch (error) {
      if (!(error instanceof OutputRefused)) throw error;
      throw new ToolError(
        error.code,
        `The ${entry.label} was not published: ${describeIssue(error.issue, 'payload')}.`,
      );
    }
    const event = { id, at, dates, json: checked === copy && !isChanged ? json : exactJson(checked) };
    if (Buffer.byteLength(event.json) > limits.eventBytes) {
      const message = `The ${entry.label} was not published: its payload is over the limit of ${formatBytes(limits.eventBytes)}.`;
      throw new ToolError('OUTPUT_INVALID', `${message} Send an id, by which a tool can fetch the rest.`);
    }
    const bytes = bytesOf(event);
    if (this.#unwrittenBytes + bytes > limits.unwrittenEventBytes)
      throw new OverQuota(
        `${formatBytes(limits.unwrittenEventBytes)} of events are waiting for the store. Await publish().`,
      );
    this.#unwrittenBytes += bytes;
    try {
      await this.topic(name).append(event);
    } finally {
      this.#unwrittenBytes -= bytes;
    }
  }

  readonly handlers = {
    'events/poll': (params: ParamsOf<'events/poll'>, call: Call) => poll(this, params, call),
    'events/stream': (params: ParamsOf<'events/stream'>, call: Call) => stream(this, this.#streams, params, call),
    'events/subscribe': (params: ParamsOf<'events/subscribe'>, call: Call) => this.#webhooks.subscribe(params, call),
    'events/unsubscribe': (params: ParamsOf<'events/unsubscribe'>, call: Call) =>
      this.#webhooks.unsubscribe(params, call),
  };

  /** Call this after the modules' shutdown hooks, which may still publish. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    const writes = Array.from(this.#topics.values(), ({ written }) => written);
    await settlesWithin(LAST_WRITES_MS, Promise.all([...writes, this.#webhooks.close()]));
  }

  #look(): void {
    for (const topic of this.#topics.values()) void topic.refresh();
    // Until its modules have started, this instance would take every type for removed.
    if (this.server.catalog.events.size > 0 && !this.server.closing) void this.#webhooks.adopt();
  }
}
