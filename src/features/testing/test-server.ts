import { type TokenRequest, tokenExchanges } from '../../auth/resource-server/delegation.ts';
import type { Client } from '../../client/client.ts';
import {
  bothTaps,
  type ConnectOptions,
  connect as connectClient,
  connectOver,
  type Target,
} from '../../client/connect.ts';
import type { AnyTools } from '../../client/tool-types.ts';
import { usageError } from '../../common/errors.ts';
import { pathOf } from '../../common/files.ts';
import { refuseStrayOptions } from '../../common/known-keys.ts';
import { limits } from '../../common/limits.ts';
import { quote } from '../../common/text.ts';
import { discover } from '../../modules/discover.ts';
import { ProjectVariables } from '../../modules/settings/variables.ts';
import { enableSourceMaps } from '../../patches/source-maps.ts';
import { type Era, REVISIONS } from '../../protocol/revisions.ts';
import { ANONYMOUS, type Caller, LOCAL_USER } from '../../server/caller.ts';
import { Access } from '../../server/catalog/access.ts';
import type { CallContext } from '../../server/catalog/definitions.ts';
import { ServerLog } from '../../server/log.ts';
import { Server, type ServerOptions } from '../../server/server.ts';
import { IN_MEMORY } from '../../store/store.ts';
import { rootOf } from '../probe/answers.ts';
import { type CloseServer, startEmbeddedServer } from '../serve/embedded-server.ts';
import { locateStore } from '../serve/store-location.ts';
import { InMemoryTransport } from './in-memory-transport.ts';
import { type Answer, type AskedQuestion, scriptedHandlers } from './script.ts';
import { externalTarget, type TestTarget } from './target.ts';

export interface TestServerOptions extends Pick<ServerOptions, 'callTimeoutMs' | 'answerTimeoutMs' | 'taskLifetimeMs'> {
  /** Environment variables for the modules, which override the process's own. No `.env` file is read. */
  env?: Record<string, string | undefined> | undefined;
  name?: string | undefined;
  prefix?: boolean | undefined;
  /** The path of a folder of skills. */
  skills?: string | undefined;
  /** Fails if a package that a module declares is missing, instead of installing it. */
  noInstall?: boolean | undefined;
  /**
   * A file or a Redis URL, for state that should outlast the server. By default the store is in memory and starts
   * empty.
   */
  store?: string | undefined;
}

/** Stands in for a verified token. */
export interface FakeCaller {
  id: string;
  scopes?: readonly string[] | undefined;
  issuer?: string | undefined;
  claims?: Record<string, unknown> | undefined;
  /** Stands in for the issuer when a tool calls `this.exchangeToken()`. Throw a `ToolError` to refuse. */
  exchangeToken?: ((request: TokenRequest) => string | Promise<string>) | undefined;
}

export interface TestClientOptions
  extends Omit<
    ConnectOptions,
    'answer' | 'resend' | 'maxSilenceMs' | 'era' | 'capabilities' | 'onTransport' | 'wrapLink'
  > {
  /** By default modern, or legacy for a server that has only that. */
  era?: Era | undefined;
  /** Only for modules. By default the local user, who may use everything, as on stdio. */
  caller?: FakeCaller | 'anonymous' | undefined;
  /** One for each elicitation or sampling request, in order. Without it, the client declares neither capability. */
  answers?: readonly Answer[] | undefined;
  /** The folders to offer as roots. */
  roots?: readonly (string | URL)[] | undefined;
}

export interface TestClient<Tools = AnyTools> extends Client<Tools>, AsyncDisposable {
  /** Every elicitation and sampling request so far. */
  readonly asked: readonly AskedQuestion[];
  /** The lines of the server's stderr. A URL has none. */
  readonly serverLog: readonly string[];
}

export interface TestServer<Tools = AnyTools> extends AsyncDisposable {
  /** What it would have written to stderr. */
  readonly log: readonly string[];
  connect(options?: TestClientOptions): Promise<TestClient<Tools>>;
  /** Publishes an event, as `this.publish` does in a module. */
  readonly publish: CallContext['publish'];
  /** Closes its clients, stops its calls and tasks, and runs each `onShutdown`. */
  close(): Promise<void>;
}

const SERVER_OPTIONS = Object.keys({
  env: true,
  name: true,
  prefix: true,
  skills: true,
  noInstall: true,
  store: true,
  callTimeoutMs: true,
  answerTimeoutMs: true,
  taskLifetimeMs: true,
} satisfies Record<keyof TestServerOptions, true>);

const CLIENT_OPTIONS = Object.keys({
  caller: true,
  answers: true,
  roots: true,
  era: true,
  protocol: true,
  info: true,
  logLevel: true,
  tasks: true,
  apps: true,
  timeoutMs: true,
  maxTimeMs: true,
  maxRounds: true,
  signal: true,
  onWire: true,
  onWarning: true,
  onNotification: true,
} satisfies Record<keyof TestClientOptions, true>);

function callerOf(fake: TestClientOptions['caller']): Caller {
  if (fake === undefined) return LOCAL_USER;
  if (fake === 'anonymous') return ANONYMOUS;
  if (typeof fake?.id !== 'string' || !Array.isArray(fake.scopes ?? []))
    throw usageError('usage', 'That is not a caller.', "Write { id: 'ann', scopes: ['orders:read'] } or 'anonymous'.");
  refuseStrayOptions('A caller', fake, ['id', 'scopes', 'issuer', 'claims', 'exchangeToken']);
  const { id, scopes = [], issuer = 'https://issuer.test', exchangeToken } = fake;
  const scope = scopes.join(' ');
  const caller = { id, anonymous: false, issuer, scope, claims: { iss: issuer, sub: id, scope, ...fake.claims } };
  if (exchangeToken) tokenExchanges.set(caller, async (request) => exchangeToken(request));
  return caller;
}

/** A typo here would otherwise silently test something else. */
function checkChoices({ era, protocol, answers = [] }: TestClientOptions): void {
  const oneOf = (name: string, value: string | undefined, known: readonly string[]): void => {
    if (value === undefined || known.includes(value)) return;
    throw usageError('usage', `There is no ${name} ${quote(String(value))}.`, `Use one of ${known.join(', ')}.`);
  };
  oneOf('era', era, ['modern', 'legacy']);
  oneOf('revision', protocol, REVISIONS);
  if (!Array.isArray(answers)) throw usageError('usage', 'answers is not an array.', 'Write answers: [true].');
}

/** `open` makes the connection, with the options that answer from the script. */
async function scriptedClient(
  options: TestClientOptions,
  serverLog: readonly string[],
  open: (options: ConnectOptions) => Promise<Client>,
): Promise<TestClient> {
  checkChoices(options);
  const roots = options.roots?.map((folder) => rootOf(pathOf(folder)));
  const asked: AskedQuestion[] = [];
  const answer = {
    ...(options.answers && scriptedHandlers(options.answers, asked)),
    roots: roots && (() => ({ roots })),
  };
  const client = await open({ apps: true, ...options, answer });
  return Object.assign(client, { asked, serverLog, [Symbol.asyncDispose]: () => client.close() });
}

function connectExternal(target: Target, options: TestServerOptions & TestClientOptions): Promise<TestClient> {
  const given = Object.entries(options).flatMap(([name, value]) => (value === undefined ? [] : name));
  const misplaced = given.find((name) => name === 'caller' || (name !== 'env' && SERVER_OPTIONS.includes(name)));
  if (misplaced)
    throw usageError('usage', `${misplaced} applies only to modules.`, 'Leave it out, or give a path of modules.');
  const log: string[] = [];
  const onWire = bothTaps(options.onWire, (event) => {
    if (event.kind === 'stderr' && log.push(event.text) > limits.testLogLines) log.shift();
  });
  return scriptedClient(options, log, (scripted) => connectClient(target, { ...scripted, onWire }));
}

function testServer(server: Server, closeServer: CloseServer, log: readonly string[]): TestServer {
  const clients = new Set<() => Promise<void>>();
  let closing: Promise<void> | undefined;

  async function connectInMemory(options: TestClientOptions = {}): Promise<TestClient> {
    refuseStrayOptions('connect', options, CLIENT_OPTIONS);
    if (closing) throw usageError('usage', 'The test server is closed.', 'Start another.');
    const caller = callerOf(options.caller);
    const newTransport = async () => new InMemoryTransport(server, caller, options.onWire);
    const client = await scriptedClient(options, log, (scripted) =>
      connectOver({ first: 'stdio', newTransport }, scripted),
    );
    clients.add(client.close.bind(client));
    return client;
  }

  const close = (): Promise<void> =>
    (closing ??= Promise.all([...clients].map((closeClient) => closeClient())).then(() => closeServer(0)));
  return { log, connect: connectInMemory, publish: server.publish, close, [Symbol.asyncDispose]: close };
}

/** Serves a folder of modules, or one file, in this process, to as many clients as you connect. */
export function startServer<Tools = AnyTools>(
  target: string | URL,
  options?: TestServerOptions,
): Promise<TestServer<Tools>>;
export async function startServer(target: string | URL, options: TestServerOptions = {}): Promise<TestServer> {
  refuseStrayOptions('startServer', options, SERVER_OPTIONS);
  const path = pathOf(target);
  const log: string[] = [];
  const server: Server = new Server({
    ...options,
    store: options.store ? locateStore({ ...options, path }) : { address: IN_MEMORY, name: path },
    // For a test's own receiver.
    allowWebhook: ['http://127.0.0.1'],
    log: new ServerLog((line) => log.push(line)),
    // Modules with access rules are tested as they would be served, with each caller checked.
    checkEntry({ access }) {
      if (access.auth || access.scopes?.length) server.access ??= new Access();
    },
  });
  const variables = new ProjectVariables(discover(path, options.skills), { MCPRIG_LOG_FORMAT: 'text', ...options.env });
  enableSourceMaps();
  return testServer(server, await startEmbeddedServer(server, { ...options, path }, variables), log);
}

/** Connects to any server. Modules run in this process. Closing the client also stops a server that it started. */
export function connect<Tools = AnyTools>(
  target: TestTarget,
  options?: TestServerOptions & TestClientOptions,
): Promise<TestClient<Tools>>;
export async function connect(
  target: TestTarget,
  options: TestServerOptions & TestClientOptions = {},
): Promise<TestClient> {
  refuseStrayOptions('connect', options, [...SERVER_OPTIONS, ...CLIENT_OPTIONS]);
  const external = externalTarget(target, options.env);
  if (external) return connectExternal(external, options);
  const only = (names: string[]) =>
    Object.fromEntries(Object.entries(options).filter(([name]) => names.includes(name)));
  const server = await startServer(target as string | URL, only(SERVER_OPTIONS));
  try {
    return Object.assign(await server.connect(only(CLIENT_OPTIONS)), { close: () => server.close() });
  } catch (error) {
    await server.close();
    throw error;
  }
}
