import { settlesWithin } from '../common/eventually.ts';
import { isObject, type JsonObject } from '../common/json.ts';
import { quote } from '../common/text.ts';
import type { ClientProfile } from '../protocol/eras/adapter.ts';
import { adapterOf } from '../protocol/eras/index.ts';
import { Registry } from '../protocol/extensions.ts';
import { HEADER, type MirroredParam, mirroredParams, mirrorHeaders } from '../protocol/headers.ts';
import {
  type ItemOf,
  LISTS,
  type ListName,
  METHODS,
  type ParamsOf,
  type RequestName,
  type ResultOf,
} from '../protocol/methods.ts';
import { type Era, eraOf, hasTrait, MODERN, type Revision } from '../protocol/revisions.ts';
import { describeIssue, fitTo } from '../protocol/shape.ts';
import type { Implementation, ServerCapabilities } from '../protocol/shapes/base.ts';
import type { Tool, ToolResult } from '../protocol/shapes/features.ts';
import { CONNECTION_LOST, type TransportName } from '../transport/link.ts';
import type { Channel, Progress } from './channel.ts';
import { badReply, hasCode, isSessionLost, mayHaveRun, outcomeUnknown, RemoteError } from './errors.ts';
import { type Greeting, type Identity, initialize } from './greet.ts';
import { readAllPages } from './lists.ts';

export interface ClientOptions {
  /** How long a server may stay quiet on a request. Progress starts it again. */
  timeoutMs: number;
  /** How long a request may take in all: ten times `timeoutMs` unless given. */
  maxTimeMs?: number | undefined;
  /** Send a tool call once more when its stream breaks, although it may then run twice. */
  resend?: boolean | undefined;
  /** Hears of what the server does wrong that the client can work around. */
  onWarning(message: string): void;
  onNotification?: ((method: string, params: JsonObject) => void) | undefined;
}

export interface RequestOptions {
  signal?: AbortSignal | undefined;
  timeoutMs?: number | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
}

const FAREWELL_MS = 1_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A connection to one server, in the era that was found when it was made. */
export class Client {
  readonly era: Era;
  readonly protocolVersion: Revision;
  readonly server: Implementation | undefined;
  readonly capabilities: ServerCapabilities;
  readonly instructions: string | undefined;
  readonly #channel: Channel;
  readonly #profile: ClientProfile;
  readonly #options: ClientOptions;
  readonly #registry = new Registry();
  /** For each tool that was listed, the parameters that go into headers. */
  #mirrored: Map<string, MirroredParam[]> | undefined;
  #renewal: Promise<void> | undefined;

  constructor(channel: Channel, greeting: Greeting, identity: Identity, options: ClientOptions) {
    this.era = eraOf(greeting.revision);
    this.protocolVersion = greeting.revision;
    this.server = greeting.server;
    this.capabilities = greeting.capabilities;
    this.instructions = greeting.instructions;
    this.#channel = channel;
    this.#profile = { ...identity, revision: greeting.revision };
    this.#options = options;
    channel.onNotification = ({ method, params }) => options.onNotification?.(method, params);
  }

  get transport(): TransportName {
    return this.#channel.link.transport;
  }

  get #usesHeaders(): boolean {
    return this.transport === 'http' && hasTrait(this.protocolVersion, 'mirroredHeaders');
  }

  /** Tells a new legacy session what a modern request would say each time. */
  async ready(): Promise<void> {
    const { logLevel: level } = this.#profile;
    if (
      !level ||
      !this.capabilities.logging ||
      !this.#registry.find('logging/setLevel', this.protocolVersion, 'client')
    )
      return;
    await this.#send('logging/setLevel', { level }, {}).catch((error) => this.#options.onWarning(error.message));
  }

  /** Every page of a list. Over modern HTTP, a tool with invalid header marks is left out, as the specification demands. */
  async list<L extends ListName>(list: L, options: RequestOptions = {}): Promise<ItemOf<L>[]> {
    const items = await readAllPages(
      list,
      (params) => this.send(LISTS[list], params, options),
      this.#options.onWarning,
    );
    return list === 'tools' && this.#usesHeaders ? (this.#learnHeaders(items as Tool[]) as ItemOf<L>[]) : items;
  }

  /** A tool's own failure is a result with `isError`, not an exception. */
  async callTool(name: string, args: JsonObject = {}, options: RequestOptions = {}): Promise<ToolResult> {
    if (this.#usesHeaders && !this.#mirrored) await this.#relist(options);
    // Progress is always asked for, because it keeps a long call from timing out.
    const call = (): Promise<ToolResult> =>
      this.request(
        'tools/call',
        { name, arguments: args },
        { ...options, onProgress: options.onProgress ?? (() => {}) },
      );
    try {
      return await call().catch(async (error) => {
        if (!(error instanceof RemoteError) || error.rpc.code !== -32020) throw error;
        await this.#relist(options);
        return call();
      });
    } catch (error) {
      throw mayHaveRun(error) ? outcomeUnknown(name, error) : error;
    }
  }

  readResource(uri: string, options?: RequestOptions): Promise<ResultOf<'resources/read'>> {
    return this.request('resources/read', { uri }, options);
  }

  getPrompt(
    name: string,
    args: Record<string, string> = {},
    options?: RequestOptions,
  ): Promise<ResultOf<'prompts/get'>> {
    return this.request('prompts/get', { name, arguments: args }, options);
  }

  /** Any core method, with its result checked and otherwise unchanged. */
  async request<M extends RequestName>(
    method: M,
    params: ParamsOf<M>,
    options: RequestOptions = {},
  ): Promise<ResultOf<M>> {
    const shapes = METHODS[method];
    const result = await this.send(method, fitTo(this.protocolVersion, shapes.params, params), options);
    // The newest shapes accept all that the older ones do, and a server that sends too much is still understood.
    const issue = shapes.result.at(MODERN).check(withoutNulls(result));
    if (issue) throw badReply(method, describeIssue(issue, 'result'), result);
    return result as ResultOf<M>;
  }

  /** Any method at all, unchecked. A request that is safe to repeat survives one broken stream. */
  async send(method: string, params: JsonObject = {}, options: RequestOptions = {}): Promise<JsonObject> {
    const mayRepeat = this.#registry.find(method, this.protocolVersion, 'client')?.repeatable ?? this.#options.resend;
    const result = await this.#sendInSession(method, params, options).catch((error) => {
      if (!mayRepeat || !hasCode(error, CONNECTION_LOST)) throw error;
      return this.#sendInSession(method, params, options);
    });
    const { resultType = 'complete' } = result;
    if (resultType !== 'complete')
      throw badReply(
        method,
        `its resultType is ${quote(String(resultType))}, which this client did not ask for`,
        result,
      );
    return result;
  }

  async close(): Promise<void> {
    const { link, headers } = this.#channel;
    const farewell = this.#channel
      .flushed()
      .then(() => (headers[HEADER.session] ? link.fetch?.('DELETE', { headers }) : undefined));
    await settlesWithin(FAREWELL_MS, farewell);
    await this.#channel.close();
  }

  /** A server that has lost our session has not run the request, so a new session can send it again. */
  async #sendInSession(method: string, params: JsonObject, options: RequestOptions): Promise<JsonObject> {
    await this.#renewal;
    const session = this.#channel.headers[HEADER.session];
    try {
      return await this.#send(method, params, options);
    } catch (error) {
      if (session === undefined || !isSessionLost(error)) throw error;
      if (this.#channel.headers[HEADER.session] === session) this.#renewal ??= this.#renewSession();
      await this.#renewal;
      return this.#send(method, params, options);
    }
  }

  async #renewSession(): Promise<void> {
    const { headers } = this.#channel;
    try {
      await initialize(this.#channel, this.#profile, {
        timeoutMs: this.#options.timeoutMs,
        revision: this.protocolVersion,
      });
      await this.ready();
    } catch (error) {
      // With the old id back, the next request finds the session lost and tries again.
      this.#channel.headers = headers;
      throw error;
    } finally {
      this.#renewal = undefined;
    }
  }

  #send(
    method: string,
    params: JsonObject,
    { signal, onProgress, timeoutMs = this.#options.timeoutMs }: RequestOptions,
  ): Promise<JsonObject> {
    const revision = this.protocolVersion;
    const meta = adapterOf(revision).requestMeta(this.#profile);
    const mirrored = (method === 'tools/call' && this.#mirrored?.get(String(params.name))) || [];
    const closingCancels = this.transport === 'http' && hasTrait(revision, 'disconnectCancels');
    return this.#channel.request(
      method,
      meta ? { ...params, _meta: { ...(params._meta as JsonObject), ...meta } } : params,
      {
        headers: this.#usesHeaders
          ? {
              [HEADER.version]: revision,
              ...mirrorHeaders(method, this.#registry.find(method, revision, 'client'), params, mirrored),
            }
          : {},
        timeoutMs,
        maxTimeMs: this.#options.maxTimeMs ?? Math.min(10 * timeoutMs, LONGEST_TIMER_MS),
        signal,
        onProgress,
        announcesCancel: !closingCancels,
        resumes: !closingCancels,
      },
    );
  }

  /** A server that will not list its tools may still run them. */
  async #relist({ signal }: RequestOptions): Promise<void> {
    await this.list('tools', { signal }).catch((error) => {
      if (!(error instanceof RemoteError)) throw error;
      this.#mirrored ??= new Map();
    });
  }

  #learnHeaders(tools: Tool[]): Tool[] {
    const mirrored = new Map<string, MirroredParam[]>();
    for (const { name, inputSchema } of tools) {
      const { params, problem } = mirroredParams(isObject(inputSchema) ? inputSchema : {});
      const secret = params.find((param) => param.secret);
      if (secret)
        this.#options.onWarning(
          `The tool ${quote(name)} wants the secret ${quote(secret.path.join('.'))} in a header. It is sent only in the body.`,
        );
      if (problem) this.#options.onWarning(`The tool ${quote(name)} is left out: ${problem}.`);
      else mirrored.set(name, params);
    }
    this.#mirrored = mirrored;
    return tools.filter(({ name }) => mirrored.has(name));
  }
}

/** Many servers write an absent field as null, which no reader can mistake. */
function withoutNulls(value: unknown, depth = 5): unknown {
  if (depth === 0 || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, depth - 1));
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => (item === null ? [] : [[key, withoutNulls(item, depth - 1)]])),
  );
}
