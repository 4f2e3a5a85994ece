import { usageError } from '../common/errors.ts';
import { VERSION } from '../common/installation.ts';
import { limits } from '../common/limits.ts';
import { APPS, APPS_CLIENT_SETTINGS } from '../protocol/apps.ts';
import type { LogLevel } from '../protocol/log-levels.ts';
import { eraOf, type Revision } from '../protocol/revisions.ts';
import type { ClientCapabilities, Implementation } from '../protocol/shapes/base.ts';
import { TASKS } from '../protocol/tasks.ts';
import { joinTelemetry } from '../telemetry/telemetry.ts';
import type { Endpoint } from '../transport/http-client.ts';
import type { Target } from '../transport/target.ts';
import type { Tap, Transport, TransportName } from '../transport/transport.ts';
import { Client } from './client.ts';
import { Channel } from './connection/channel.ts';
import { Connection } from './connection/connection.ts';
import { type Detection, detect, type EraMode } from './connection/detect.ts';
import { withSignIn } from './connection/sign-in.ts';
import { capabilitiesOf } from './input-handlers.ts';
import { type ClientOptions, timeLimit } from './options.ts';
import type { AnyTools } from './tool-types.ts';

export type { Target };

export interface ConnectOptions extends Partial<Omit<ClientOptions, 'exactBounds'>> {
  era?: EraMode | undefined;
  /** Use this revision or fail. */
  protocol?: Revision | undefined;
  info?: Implementation;
  /** Declared exactly as given, in place of those that the other options imply. */
  capabilities?: ClientCapabilities | undefined;
  /** Asks the server for log messages of this level and above. */
  logLevel?: LogLevel | undefined;
  onWire?: Tap | undefined;
  /** Returns a tap for each transport that is opened. Detecting the era can take more than one. */
  onTransport?: ((transport: TransportName) => Tap) | undefined;
  /** Aborts connecting. It has no effect afterwards. */
  signal?: AbortSignal | undefined;
}

/** Adds the options that only mcprig's own commands set. */
export type CommandConnectOptions = ConnectOptions & Pick<ClientOptions, 'exactBounds'>;

export const DEFAULT_TIMEOUT_MS = 60_000;
const MOST_WARNINGS_KEPT = 1_000;

// Each transport's libraries load only when it is used.
export async function openTransport(
  target: Target,
  transport: TransportName,
  tap: Tap | undefined,
): Promise<Transport> {
  if ('command' in target) return new (await import('../transport/stdio.ts')).StdioTransport(target, tap);
  if (transport === 'sse') return new (await import('../transport/http-sse.ts')).HttpSseTransport(target, tap);
  return new (await import('../transport/streamable-http.ts')).StreamableHttpTransport(target, tap);
}

export function bothTaps<T extends Tap | undefined>(first: T, second: Tap | undefined): T | Tap {
  if (!first || !second) return second ?? first;
  const both: Tap = (event) => {
    first(event);
    second(event);
  };
  both.onEnd = (ending) => {
    first.onEnd?.(ending);
    second.onEnd?.(ending);
  };
  return both;
}

/**
 * Connects to a server of any era, over any transport. Close the client when you are done with it.
 * A string is a server's name in a host's config, or `FILE:name`.
 */
export function connect<Tools = AnyTools>(target: Target | string, options?: ConnectOptions): Promise<Client<Tools>>;
export function connect(target: Target | string, options: ConnectOptions = {}): Promise<Client> {
  if (typeof target === 'string')
    return import('./named-target.ts').then(({ targetNamed }) => connect(targetNamed(target, options), options));
  const newTransport = (transport: TransportName) =>
    openTransport(target, transport, bothTaps(options.onWire, options.onTransport?.(transport)));
  const route: Route =
    'command' in target
      ? { first: 'stdio', newTransport }
      : { first: target.transport ?? 'http', url: target.url, newTransport };
  return connectOver(route, options);
}

/** How to reach a server. Detecting its era may take more than one transport. */
export interface Route {
  first: TransportName;
  url?: Endpoint['url'];
  newTransport(transport: TransportName): Promise<Transport>;
}

export async function connectOver({ first, url, newTransport }: Route, options: ConnectOptions): Promise<Client> {
  const { era = 'auto', protocol, info = { name: 'mcprig', version: VERSION }, logLevel, signal } = options;
  if (protocol && (era === 'modern' || era === 'legacy') && eraOf(protocol) !== era) {
    throw usageError('usage', `${protocol} is not a ${era} revision.`, 'Leave out --era: the revision implies it.');
  }
  const timeoutMs = timeLimit('timeoutMs', options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
  const maxSilenceMs = timeLimit('maxSilenceMs', options.maxSilenceMs ?? limits.silentStreamMs);
  joinTelemetry();
  const warned = new Set<string>();
  const onWarning = (message: string): void => {
    if (warned.size >= MOST_WARNINGS_KEPT) warned.clear();
    if (!warned.has(message)) options.onWarning?.(message);
    warned.add(message);
  };
  const tasks = options.tasks === false ? undefined : { [TASKS.id]: TASKS.settings };
  const extensions = options.apps ? { ...tasks, [APPS.id]: APPS_CLIENT_SETTINGS } : tasks;
  const capabilities = options.capabilities ?? { ...capabilitiesOf(options.answer), extensions };
  const identity = { info, logLevel, capabilities, isVerbatim: options.capabilities !== undefined };
  const opened: Channel[] = [];
  const abort = (): unknown => Promise.all(opened.map((channel) => channel.close()));
  signal?.addEventListener('abort', abort);
  try {
    const plan: Detection = {
      transport: first,
      async open(transport) {
        const channel = new Channel(await newTransport(transport), onWarning);
        if (url) channel.peer.url = url;
        opened.push(channel);
        signal?.throwIfAborted();
        return channel;
      },
      identity,
      mode: era,
      revision: protocol,
      timeoutMs,
    };
    const { channel, description } = await withSignIn(() => detect(plan), signal);
    const connection = new Connection(channel, description, identity, {
      ...options,
      timeoutMs,
      maxSilenceMs,
      onWarning,
    });
    const client = new Client(connection, description);
    await connection.ready();
    if (options.onNotification) await connection.stream?.tryOpen();
    signal?.throwIfAborted();
    return client;
  } catch (error) {
    await abort();
    throw signal?.aborted ? signal.reason : error;
  } finally {
    signal?.removeEventListener('abort', abort);
  }
}
