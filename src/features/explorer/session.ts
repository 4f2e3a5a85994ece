// The explorer's model: its connection, lists, calls, events and wire log. It renders nothing.
import { bothTaps } from '../../client/connect.ts';
import type { EventSubscription } from '../../client/events/subscription.ts';
import type {
  Asking,
  Client,
  ConnectOptions,
  Prompt,
  QuestionHandlers,
  ResourceTemplate,
  Subscription,
} from '../../client/index.ts';
import { messageOf, ToolkitError, usageError } from '../../common/errors.ts';
import { type Eventually, settlesWithin } from '../../common/eventually.ts';
import { exactJson, type JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { withoutColours } from '../../common/text.ts';
import { byList, type ItemOf, KINDS, LIST_NAMES, type ListName, offers } from '../../protocol/methods.ts';
import { refuseMasks } from '../../secrets/masks.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { connectTo, credentialsOf, type ParsedTarget } from '../../targets/target.ts';
import { type Action, asTexts, type Callable } from '../probe/callables.ts';
import { type CommandLine, commandLine, testCommandLine } from '../probe/command-line.ts';
import { tolerantList } from '../probe/overview.ts';
import { ExplorerCall } from './call.ts';
import { History } from './history.ts';
import { WireLog } from './wire-log.ts';

export interface SessionEvent {
  at: Date;
  kind: 'connected' | 'notice' | 'event' | 'log' | 'stderr' | 'warning' | 'error';
  text: string;
  data?: unknown;
  /** The event type that it is about. */
  subject?: string | undefined;
}

const LIST_CHANGES = { toolsListChanged: true, promptsListChanged: true, resourcesListChanged: true };
/** How long closing waits for cancellations to be sent. */
const CANCEL_TIMEOUT_MS = 3_500;

export class ExplorerSession {
  readonly lists: { [L in ListName]: ItemOf<L>[] } = byList(() => []);
  readonly calls: ExplorerCall[] = [];
  readonly events = new History<SessionEvent>();
  readonly wire = new WireLog();
  readonly watched = new Set<string>();
  /** When each watched resource last changed. */
  readonly updatedAt = new Map<string, Date>();
  /** The subscription to each event type that is followed. */
  readonly followed = new Map<string, EventSubscription>();
  /** Redacts every configured value. For logs and the wire log. */
  readonly secrets: Redactor;
  /** Redacts only known secrets. For results and copied commands. */
  readonly credentials: Redactor;
  status: 'connecting' | 'connected' | 'lost' = 'connecting';
  /** Why the connection was lost, or could not be made. */
  failure: unknown;
  client: Client | undefined;
  onChange = (): void => {};
  /** The next step for a call that is made with no connection, in the words of what shows the session. */
  howToReconnect = 'Go back and press R to reconnect.';
  readonly target: ParsedTarget;
  /** The `probe` command line that connects to the same server. */
  readonly #argv: readonly string[];
  readonly #options: ConnectOptions;
  readonly #closed = new AbortController();
  /** The lists that are being fetched, and whether each has changed again since. */
  readonly #fetching = new Map<ListName, boolean>();
  #subscription: Subscription | undefined;
  #tokensSeen = 0;

  constructor(target: ParsedTarget, options: ConnectOptions, secrets: Redactor, argv: readonly string[]) {
    this.target = target;
    this.#argv = argv;
    this.secrets = secrets;
    this.credentials = credentialsOf(target);
    this.#options = {
      ...options,
      answer: this.#keepingReplies(options.answer),
      logLevel: options.logLevel ?? 'info',
      signal: AbortSignal.any([this.#closed.signal, options.signal ?? []].flat()),
      onWarning: this.warn,
      onNotification: (method, params) => this.#onNotification(method, params),
      onWire: (event) => {
        options.onWire?.(event);
        if (event.kind === 'stderr') this.#addEvent('stderr', withoutColours(event.text));
        else this.#onTraffic();
      },
      onTransport: (transport) => bothTaps(this.wire.tap(transport), options.onTransport?.(transport)),
    };
  }

  readonly warn = (message: string): void => this.#addEvent('warning', message);

  get isListing(): boolean {
    return this.#fetching.size > 0;
  }

  async connect(): Promise<void> {
    const client = await connectTo(this.target, this.#options);
    const { server, protocolVersion, capabilities, instructions } = client;
    this.client = client;
    this.failure = undefined;
    this.status = 'connected';
    this.#subscription = undefined;
    this.#addEvent('connected', `${protocolVersion} over ${client.transport}`, { server, capabilities, instructions });
    client.ended.addEventListener(
      'abort',
      () => this.status === 'connected' && this.#onConnectionLost(client.ended.reason),
    );
    this.#fetch(LIST_NAMES);
    this.#listen(client);
  }

  /** Like `connect`, but a failure becomes the session's status. */
  tryConnect(): Promise<void> {
    return this.connect().catch((error) => this.#onConnectionLost(error));
  }

  /** Also restarts a server that we started. `meanwhile` runs while it is stopped. */
  async reconnect(meanwhile?: () => Promise<void>): Promise<void> {
    if (this.status === 'connecting') return;
    this.status = 'connecting';
    this.onChange();
    await this.#disconnect();
    await meanwhile?.();
    if (!this.#closed.signal.aborted) await this.tryConnect();
  }

  async close(): Promise<void> {
    this.status = 'lost';
    this.#closed.abort();
    await this.#disconnect();
    this.wire.close();
  }

  start(callable: Callable, values: JsonObject, isFromApp = false): ExplorerCall {
    const action = callable.actionFor(values);
    refuseMasks([values, action.kind === 'read' && action.name], callable.schema, this.credentials);
    const call = new ExplorerCall(this.connectedClient(), { callable, values, action, isFromApp }, this);
    // An App that polls would otherwise push out the user's calls, and with them the one that shows it.
    const oldestOfApps = this.calls.findIndex((other) => !other.isRunning && other.request.isFromApp);
    const oldest = oldestOfApps === -1 ? this.calls.findIndex((other) => !other.isRunning) : oldestOfApps;
    if (this.calls.push(call) > limits.explorerCalls && oldest !== -1) this.calls.splice(oldest, 1);
    this.onChange();
    return call;
  }

  /** `answers` are `--answer` flags and their values. */
  commandFor(action: Action, answers: readonly string[] = []): CommandLine {
    return commandLine(this.#argv, action, answers, this.credentials);
  }

  testCommandFor(file: string): CommandLine {
    return testCommandLine(this.#argv, file, this.credentials);
  }

  /** An input request does not name its call, unless it comes from a task. */
  callAsking({ taskId }: Asking): ExplorerCall | undefined {
    const running = this.calls.filter((call) => call.isRunning && call.task?.taskId === taskId);
    return running.length === 1 ? running[0] : undefined;
  }

  /** Returns whether the resource is now watched. */
  async toggleWatch(uri: string): Promise<boolean> {
    const wasWatched = this.watched.delete(uri);
    this.updatedAt.delete(uri);
    await this.#subscription?.change({
      ...LIST_CHANGES,
      resourceSubscriptions: wasWatched ? [...this.watched] : [...this.watched, uri],
    });
    if (wasWatched) return false;
    if (!this.#subscription?.filter.resourceSubscriptions?.includes(uri))
      throw usageError(
        'explorer.unwatched',
        'The server does not send updates for this resource.',
        'Read it again to see changes.',
      );
    this.watched.add(uri);
    return true;
  }

  /** The server's suggestions for an argument of a prompt or a resource template. `values` has what is entered. */
  async complete(
    item: Prompt | ResourceTemplate,
    name: string,
    values: JsonObject,
    signal: AbortSignal,
  ): Promise<string[]> {
    const client = this.connectedClient();
    if (!offers(client.capabilities, 'completion/complete')) return [];
    const { [name]: value = '', ...others } = asTexts(values);
    const ref =
      'uriTemplate' in item
        ? { type: 'ref/resource' as const, uri: item.uriTemplate }
        : { type: 'ref/prompt' as const, name: item.name };
    const params = { ref, argument: { name, value }, context: { arguments: others } };
    return (await client.request('completion/complete', params, { signal })).completion.values;
  }

  /** Resolves once the server has accepted the subscription. Its events are then added to `events`. */
  async follow(name: string, args: JsonObject): Promise<void> {
    refuseMasks(args, this.lists.events.find((event) => event.name === name) ?? {}, this.credentials);
    const subscription = await this.connectedClient().followEvents(name, {
      arguments: args,
      onNotice: (notice) => this.#addEvent('notice', `${name}: ${notice.notice}`, notice, name),
    });
    void this.followed.get(name)?.close();
    this.followed.set(name, subscription);
    void this.#takeEvents(name, subscription);
  }

  async #takeEvents(name: string, subscription: EventSubscription): Promise<void> {
    try {
      for await (const event of subscription) this.#addEvent('event', `${name} ${exactJson(event.data)}`, event, name);
    } catch (error) {
      if (this.status === 'connected') this.#addEvent('error', messageOf(error), undefined, name);
    }
    if (this.followed.get(name) === subscription) this.followed.delete(name);
    this.onChange();
  }

  connectedClient(): Client {
    const { client } = this;
    if (client && !client.ended.aborted) return client;
    throw usageError('explorer.offline', 'There is no connection.', this.howToReconnect);
  }

  #keepingReplies({ form, url, sampling, roots }: QuestionHandlers = {}): QuestionHandlers {
    const keeping = <Question, Reply extends JsonObject>(
      kind: ExplorerCall['replies'][number]['kind'],
      handle: ((question: Question, asking: Asking) => Eventually<Reply>) | undefined,
    ) =>
      handle &&
      (async (question: Question, asking: Asking): Promise<Reply> => {
        const call = this.callAsking(asking);
        const reply = await handle(question, asking);
        call?.replies.push({ kind, reply });
        return reply;
      });
    return { form: keeping('form', form), url: keeping('url', url), sampling: keeping('sampling', sampling), roots };
  }

  async #disconnect(): Promise<void> {
    await settlesWithin(
      CANCEL_TIMEOUT_MS,
      Promise.all([
        ...this.calls.map((call) => call.cancel()),
        ...Array.from(this.followed.values(), (each) => each.close()),
      ]),
    );
    this.#subscription?.close();
    await this.client?.close();
  }

  async #listen(client: Client): Promise<void> {
    const { tools, prompts, resources } = client.capabilities;
    if (!(tools?.listChanged || prompts?.listChanged || resources?.listChanged || resources?.subscribe)) return;
    try {
      const filter = { ...LIST_CHANGES, resourceSubscriptions: [...this.watched] };
      this.#subscription = await client.listen(filter, ({ event }) => {
        if (event === 'notification') return;
        this.status = event === 'lost' ? 'lost' : 'connected';
        this.#addEvent(
          'notice',
          event === 'lost' ? 'The notification stream was lost.' : 'The notification stream is restored.',
        );
        if (event === 'gap') this.#fetch(LIST_NAMES);
      });
      await this.#subscription.closed;
    } catch (error) {
      if (!client.ended.aborted) this.warn(`Cannot subscribe to changes: ${messageOf(error)}`);
    }
  }

  /** A burst of changes causes two fetches at most: the one in flight, and one after it. */
  #fetch(lists: ListName[]): void {
    for (const list of lists) {
      const isInFlight = this.#fetching.has(list);
      this.#fetching.set(list, true);
      if (!isInFlight) this.#fetchUntilCurrent(list);
    }
  }

  async #fetchUntilCurrent(list: ListName): Promise<void> {
    for (let { client } = this; client && this.#fetching.get(list); { client } = this) {
      this.#fetching.set(list, false);
      try {
        Object.assign(this.lists, { [list]: await tolerantList(client, list, { warn: this.warn }) });
      } catch (error) {
        if (!client.ended.aborted) this.#addError(error);
      }
    }
    this.#fetching.delete(list);
    this.onChange();
  }

  /** The lists may differ for a new token, and servers send no notification of that. */
  #onTraffic(): void {
    const tokens = this.target.tokens?.size ?? 0;
    const hasNewToken = tokens > this.#tokensSeen;
    this.#tokensSeen = tokens;
    if (hasNewToken) for (const token of this.target.tokens ?? []) this.credentials.addCredential('token', token);
    if (hasNewToken && this.status === 'connected') queueMicrotask(() => this.#fetch(LIST_NAMES));
    this.onChange();
  }

  #onNotification(method: string, params: JsonObject): void {
    if (method === 'notifications/subscriptions/acknowledged') return;
    const { level, data, uri, status } = params;
    if (method === 'notifications/resources/updated' && this.watched.has(String(uri)))
      this.updatedAt.set(String(uri), new Date());
    const feature = /^notifications\/(\w+)\/list_changed$/.exec(method)?.[1];
    if (feature) this.#fetch(LIST_NAMES.filter((list) => KINDS[list] === feature));
    if (method === 'notifications/message') {
      const text = typeof data === 'string' ? withoutColours(data) : exactJson(this.secrets.json(data));
      this.#addEvent(
        'log',
        `${typeof level === 'string' ? level : ''}: ${text}`,
        typeof data === 'string' ? undefined : data,
      );
    } else
      this.#addEvent(
        'notice',
        `${method.replace('notifications/', '')} ${[uri, status].filter((word) => typeof word === 'string')}`,
        params,
      );
  }

  #onConnectionLost(error: unknown): void {
    this.status = 'lost';
    this.failure = error;
    this.#addError(error);
  }

  #addError(error: unknown): void {
    this.#addEvent('error', messageOf(error), error instanceof ToolkitError ? error : undefined);
  }

  #addEvent(kind: SessionEvent['kind'], text: string, data?: unknown, subject?: string): void {
    const size = text.length + (data === undefined ? 0 : exactJson(this.secrets.json(data)).length);
    this.events.add({ at: new Date(), kind, text, data, subject }, size);
    this.onChange();
  }
}
