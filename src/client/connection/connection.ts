import { settlesWithin } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { adapterOf } from '../../protocol/eras/index.ts';
import type { RegisteredMethod } from '../../protocol/extensions.ts';
import { HEADER, type MirroredParam, mirrorHeaders } from '../../protocol/headers.ts';
import { registry } from '../../protocol/methods.ts';
import { hasTrait, type Revision } from '../../protocol/revisions.ts';
import type { ClientCapabilities, ServerCapabilities } from '../../protocol/shapes/base.ts';
import { CONNECTION_LOST } from '../../transport/transport.ts';
import { hasCode, isSessionLost, RemoteError } from '../errors.ts';
import type { ClientOptions } from '../options.ts';
import type { Channel, ChannelRequestOptions, NotificationListener } from './channel.ts';
import { GetStream } from './get-stream.ts';
import { type ClientIdentity, initialize, type ServerDescription } from './handshake.ts';
import { withSignIn } from './sign-in.ts';
import { unlessAborted } from './waiting.ts';

interface ConnectionRequestOptions
  extends Pick<ChannelRequestOptions, 'timeoutMs' | 'signal' | 'onProgress' | 'onEvent' | 'onHead' | 'onActivity'> {
  /** The arguments of a tool call that go into headers too. */
  mirrored?: readonly MirroredParam[] | undefined;
}

const CLOSE_TIMEOUT_MS = 1_000;

/** Single requests in the revision that was agreed, with its `_meta`, its headers and its session. */
export class Connection {
  readonly channel: Channel;
  readonly revision: Revision;
  readonly capabilities: ServerCapabilities;
  readonly options: ClientOptions;
  readonly usesHeaders: boolean;
  /** Only legacy Streamable HTTP has one. */
  readonly stream: GetStream | undefined;
  onSignIn: (() => void) | undefined;
  /** A proxy turns this off: whether to repeat a request whose stream broke is for its host to decide. */
  repeatsRequests = true;
  #profile: ClientProfile;
  readonly #listeners = new Set<NotificationListener>();
  #renewal: Promise<void> | undefined;

  constructor(
    channel: Channel,
    { revision, capabilities }: ServerDescription,
    identity: ClientIdentity,
    options: ClientOptions,
  ) {
    const isHttp = channel.transportName === 'http';
    this.channel = channel;
    this.revision = revision;
    this.capabilities = capabilities;
    this.options = options;
    this.usesHeaders = isHttp && hasTrait(revision, 'mirroredHeaders');
    this.stream = isHttp && !this.find('subscriptions/listen') ? new GetStream(this) : undefined;
    this.#profile = { ...identity, revision };
    channel.peer.revision = revision;
    channel.onNotification = (notification, via) => {
      for (const listener of this.#listeners) listener(notification, via);
      options.onNotification?.(notification.method, notification.params);
    };
  }

  /** The definition of a client method in the agreed revision. */
  find(method: string): RegisteredMethod | undefined {
    return registry.find(method, this.revision, 'client');
  }

  /** For a proxy, which can tell what works only once it knows the era. Modern requests declare these from now on. */
  declare(capabilities: ClientCapabilities): void {
    this.#profile = { ...this.#profile, capabilities };
  }

  /** Calls `listener` for every notification. Returns a function that removes it. */
  addListener(listener: NotificationListener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Sets the log level of a new legacy session. A modern request carries it each time. */
  async ready(): Promise<void> {
    const { logLevel: level } = this.#profile;
    const { timeoutMs, onWarning } = this.options;
    if (!level || !this.capabilities.logging || !this.find('logging/setLevel')) return;
    await this.#sendOnce('logging/setLevel', { level }, { timeoutMs }).catch((error) => onWarning(error.message));
  }

  /** A request that is safe to repeat is retried once if its stream breaks. */
  send(method: string, params: JsonObject, requestOptions: ConnectionRequestOptions): Promise<JsonObject> {
    const { signal } = requestOptions;
    const sendNow = () => this.#sendOnce(method, params, requestOptions);
    const sendOnceOpen = () =>
      this.stream?.untilOpen ? unlessAborted(signal, this.stream.untilOpen).then(sendNow) : sendNow();
    const attempt = () => this.inSession(sendOnceOpen, signal);
    if (!this.repeatsRequests) return attempt();
    const mayRepeat = this.find(method)?.repeatable ?? (method === 'tools/call' && this.options.resend);
    return attempt().catch((error) => {
      if (!mayRepeat || !hasCode(error, CONNECTION_LOST)) throw error;
      return attempt();
    });
  }

  /** Resolves when the server answers. 2026-07-28 has no `ping`, but every server of it has `server/discover`. */
  async ping(requestOptions: ConnectionRequestOptions): Promise<void> {
    await this.send(this.find('ping') ? 'ping' : 'server/discover', {}, requestOptions).catch((error) => {
      // A server that says it lacks the method is alive too.
      if (!(error instanceof RemoteError && error.rpc.code === -32601)) throw error;
    });
  }

  /** Retries a request that the server refused because it needed a sign-in or a new session. */
  inSession<T>(attempt: () => Promise<T>, signal: ConnectionRequestOptions['signal']): Promise<T> {
    if (this.channel.transportName === 'stdio') return attempt();
    return withSignIn(() => this.#withSession(attempt, signal), signal, this.onSignIn);
  }

  async #withSession<T>(attempt: () => Promise<T>, signal: ConnectionRequestOptions['signal']): Promise<T> {
    if (this.#renewal) await unlessAborted(signal, this.#renewal);
    const session = this.channel.headers[HEADER.session];
    try {
      return await attempt();
    } catch (error) {
      if (session === undefined || !isSessionLost(error)) throw error;
      if (this.channel.headers[HEADER.session] === session) this.#renewal ??= this.#renewSession();
      await unlessAborted(signal, this.#renewal);
      return attempt();
    }
  }

  async close({ keepSession }: { keepSession: boolean }): Promise<void> {
    const { transport, headers, ended } = this.channel;
    const endsSession = headers[HEADER.session] !== undefined && !keepSession && !ended.aborted;
    this.stream?.close();
    const sessionEnded = this.channel
      .flushed()
      .then(() => (endsSession ? transport.fetch?.('DELETE', { headers }) : undefined));
    await settlesWithin(CLOSE_TIMEOUT_MS, sessionEnded);
    await this.channel.close();
  }

  async #renewSession(): Promise<void> {
    const { headers } = this.channel;
    try {
      await initialize(this.channel, this.#profile, { timeoutMs: this.options.timeoutMs, revision: this.revision });
      await this.ready();
      this.stream?.restart();
    } catch (error) {
      // With the old id back, the next request finds the session lost and tries again.
      this.channel.headers = headers;
      throw error;
    } finally {
      this.#renewal = undefined;
    }
  }

  #sendOnce(method: string, params: JsonObject, requestOptions: ConnectionRequestOptions): Promise<JsonObject> {
    // Named one by one: adding fields to a spread copy is slow enough to show under load.
    const { mirrored = [], timeoutMs, signal, onProgress, onEvent, onHead, onActivity } = requestOptions;
    const { revision, channel } = this;
    const meta = adapterOf(revision).requestMeta(this.#profile);
    const closingCancels = channel.transportName === 'http' && hasTrait(revision, 'disconnectCancels');
    return channel.request(method, meta ? { ...params, _meta: { ...meta, ...(params._meta as JsonObject) } } : params, {
      timeoutMs,
      signal,
      onProgress,
      onEvent,
      onHead,
      onActivity,
      headers: this.usesHeaders
        ? { [HEADER.version]: revision, ...mirrorHeaders(method, this.find(method), params, mirrored) }
        : {},
      announcesCancel: !closingCancels,
      resumes: !closingCancels,
    });
  }
}
