// Parsers for flag values, and the flags shared by every command that connects to a server.
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Browser } from '../../src/auth/client/options.ts';
import { isScope } from '../../src/auth/scopes.ts';
import type { EraMode } from '../../src/client/connection/detect.ts';
import { DURATION_HINT, parseDuration } from '../../src/common/duration.ts';
import {
  HOSTNAME,
  ISSUER,
  ORIGIN,
  type SettingParser,
  WEB_URL,
  WEBHOOK_ORIGIN,
} from '../../src/common/setting-parsers.ts';
import { HOST_IDS, type HostId } from '../../src/hosts/hosts.ts';
import { REVISIONS, type Revision } from '../../src/protocol/revisions.ts';
import type { SignInFlags } from '../../src/targets/credentials.ts';
import type { Address } from '../../src/transport/http-listener.ts';
import type { LiveView } from '../terminal/render/live.ts';

function invalid(hint: string): never {
  throw new InvalidArgumentError(hint);
}

export const duration = (text: string): number => parseDuration(text) ?? invalid(DURATION_HINT);

export const count = (text: string): number =>
  /^[1-9]\d{0,8}$/.test(text) ? Number(text) : invalid('Write a whole number above 0.');

export function perSecond(text: string): number {
  const rate = Number(/^(\d{1,7}(?:\.\d+)?)(?:\/s)?$/.exec(text)?.[1]);
  return rate > 0 ? rate : invalid('Write a number of calls a second, such as 200 or 0.5.');
}

const reader =
  <T>({ read, hint }: SettingParser<T>) =>
  (text: string): T =>
    read(text) ?? invalid(hint);

export const webUrl = reader(WEB_URL);
export const issuer = reader(ISSUER);
export const origin = reader(ORIGIN);
export const webhookOrigin = reader(WEBHOOK_ORIGIN);
export const hostname = reader(HOSTNAME);

export const DEFAULT_ADDRESS = '127.0.0.1:3000';

export function address(text: string): Address {
  const [, host, port] = /^(?:(.+):)?(\d{1,5})$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) invalid('Write PORT or HOST:PORT. A path goes before --http.');
  return { hostname: hostname(host ?? '127.0.0.1'), port: Number(port) };
}

/** For a flag that may be given several times. */
export const each =
  <T>(read: (text: string) => T) =>
  (text: string, earlier: T[] = []): T[] => [...earlier, read(text)];

/** For a flag whose second use would silently replace the first. */
export const once = (text: string, earlier?: string): string =>
  earlier === undefined ? text : invalid('This flag can be given only once.');

const hostId = (text: string): HostId =>
  HOST_IDS.find((id) => id === text) ??
  invalid(`Write one of ${HOST_IDS.join(', ')}. To listen on an address, proxy takes --http HOST:PORT.`);

export interface ConfigFlags {
  config?: string;
  host?: HostId;
}

/** For a command that can take every server of a config. */
export const withConfigFlags = (command: Command): Command =>
  command
    .option('--config <file>', 'look up names in this host config; with no target, take all its servers', once)
    .addOption(
      new Option('--host <name>', 'whose format the config has, if its path does not tell')
        .choices(HOST_IDS)
        .argParser(hostId),
    );

export interface ConnectionFlags extends SignInFlags {
  browser: boolean;
  header?: string[];
  env?: string[];
  cwd?: string;
  timeout?: number;
  maxTime?: number;
  era: EraMode;
  protocol?: Revision;
  trace?: boolean;
  json?: boolean;
}

/** What the flags ask of a connection, with its warnings and its trace shown in `view`. */
export const connectOptionsOf = ({ era, protocol, timeout, maxTime, trace }: ConnectionFlags, view: LiveView) => ({
  era,
  protocol,
  timeoutMs: timeout,
  maxTimeMs: maxTime,
  onWarning: view.warning,
  onWire: trace ? view.wire : undefined,
});

const ERA_MODES = ['auto', 'modern', 'legacy', 'prefer-legacy'] satisfies EraMode[];

const ANY_TARGET = "a URL, a module file or folder, an .mcpb file, a name in a host's config, or a command after --";

const withTargetFlags = (command: Command): Command =>
  command
    .option('-H, --header <"name: value">', `send a header; \${NAME} in it comes from the environment`, each(String))
    .option('-e, --env <name=value>', 'set an environment variable for a server that mcprig starts', each(String))
    .option('--cwd <folder>', 'start the server in this folder')
    .option('--timeout <duration>', 'how long to wait for a reply or for progress (default: 60s)', duration)
    .option('--max-time <duration>', 'the total time allowed for a call (default: 10 × timeout)', duration)
    .addOption(new Option('--era <mode>', 'which protocol era to use').choices(ERA_MODES).default('auto'))
    .addOption(new Option('--protocol <revision>', 'use this protocol revision or fail').choices(REVISIONS))
    .option('--trace', 'print every message and HTTP header to stderr')
    .option('--json', 'print one JSON document');

const scopeList = (text: string): string =>
  text.trim().split(/\s+/).every(isScope)
    ? text
    : invalid('Write scopes with spaces between them, and no quotes inside.');

const documentUrl = (text: string): string =>
  /^https:\/\/[^/]+\/./.test(text) && URL.canParse(text) ? text : invalid('Write an https:// URL with a path.');

function parameter(text: string): [name: string, value: string] {
  const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  return name ? [name, value] : invalid('Write name=value, such as access_type=offline.');
}

const resourceName = (text: string): string =>
  /^\S+$/.test(text) ? text : invalid('Write a URI, such as api://my-api. To send none, use --no-oauth-resource.');

const GRANTS = ['client-credentials', 'jwt-bearer', 'enterprise'] satisfies SignInFlags['grant'][];

const withSignInFlags = (command: Command): Command =>
  command
    .optionsGroup('To sign in to a URL:')
    .option('--scope <scopes>', 'ask for these scopes in place of those that the server suggests', each(scopeList))
    .option('--no-browser', 'print the sign-in link but do not open it')
    .option('--callback <url>', 'the loopback redirect URL (default: a free port)')
    .option('--issuer <url>', 'sign in only at this issuer, even if it does not list PKCE', issuer)
    .option('--allow-issuer-alias', "accept an issuer's metadata that differs by a final slash or an Entra tenant")
    .option('--oauth-param <name=value>', 'add a parameter to the authorization request', each(parameter))
    .option('--oauth-resource <uri>', "send this as the resource parameter in place of the server's own", resourceName)
    .option('--no-oauth-resource', 'send no resource parameter')
    .option('--client-id <id>', 'a pre-registered client; its secret is $MCPRIG_CLIENT_SECRET')
    .option('--client-key <file>', "that client's private key, as PEM or a JWK")
    .option('--client-metadata <url>', 'the URL of a client metadata document', documentUrl)
    .addOption(new Option('--grant <type>', 'get a token with no browser').choices(GRANTS))
    .option('--assertion <file>', 'the JWT or ID token for that grant (default: $MCPRIG_ASSERTION)')
    .option('--idp <url>', 'the identity provider of --grant enterprise', issuer)
    .option('--idp-client-id <id>', 'the client at that provider; its secret is $MCPRIG_IDP_CLIENT_SECRET')
    .option('--dpop', 'use DPoP-bound tokens, even if the server does not require them')
    .optionsGroup('Options:');

export const withConnectionFlags = (command: Command, argument = '[target]', meaning = ANY_TARGET): Command =>
  withSignInFlags(withTargetFlags(command.argument(argument, meaning)));

export const browserFor =
  ({ browser }: ConnectionFlags): Browser =>
  async (page, signal) =>
    (await import('../terminal/browser.ts')).visit(page, signal, browser);

/** For `parseTarget`. Commands other than `login` start a browser sign-in only on a terminal. */
export const browserIfInteractive = (flags: ConnectionFlags): Browser | undefined =>
  process.stdin.isTTY && process.stderr.isTTY ? browserFor(flags) : undefined;

/** For `parseTarget`, in a process that a host starts. The host may start several, and they share one sign-in. */
export const signInUnderHost = ({ browser }: ConnectionFlags): Pick<SignInFlags, 'visit' | 'onSharedSignIn'> => ({
  visit: async (page) => (await import('../terminal/browser.ts')).showPage(page, browser),
  onSharedSignIn: async (page) => (await import('../terminal/browser.ts')).showSharedPage(page),
});
