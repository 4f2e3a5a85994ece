// Builds a URL target's authorizer from the sign-in flags and environment variables.
import { OAuth } from '../auth/client/authorizer.ts';
import type { Browser, CommandLine, Grant, OAuthOptions, SessionOptions } from '../auth/client/options.ts';
import { OAuthSession } from '../auth/client/session.ts';
import { scopesIn } from '../auth/scopes.ts';
import { usageError } from '../common/errors.ts';
import { readTextFile } from '../common/files.ts';
import { isSecretName, snakeCase } from '../secrets/names.ts';
import type { Redactor } from '../secrets/redactor.ts';
import type { Endpoint } from '../transport/http-client.ts';
import { hasOwnCredentials } from '../transport/target.ts';

export interface SignInFlags {
  issuer?: string | undefined;
  allowIssuerAlias?: boolean | undefined;
  oauthResource?: string | false | undefined;
  oauthParam?: readonly (readonly [name: string, value: string])[] | undefined;
  scope?: readonly string[] | undefined;
  clientId?: string | undefined;
  /** A path. */
  clientKey?: string | undefined;
  clientMetadata?: string | undefined;
  callback?: string | undefined;
  grant?: Grant['type'] | undefined;
  /** A path. */
  assertion?: string | undefined;
  idp?: string | undefined;
  idpClientId?: string | undefined;
  dpop?: boolean | undefined;
  /** Opens the sign-in page when the server asks for a token. Without it, the error suggests the `login` command. */
  visit?: Browser | undefined;
  signInMs?: number | undefined;
  onSharedSignIn?: SessionOptions['onSharedSignIn'];
}

/** The other arguments that `login` takes too. */
interface ConnectionArguments {
  target?: string | undefined;
  config?: string | undefined;
  host?: string | undefined;
  header?: readonly string[] | undefined;
  env?: readonly string[] | undefined;
  browser?: boolean | undefined;
  era?: string | undefined;
  protocol?: string | undefined;
  timeout?: number | undefined;
}

const SIGN_IN_FLAGS = [
  'issuer',
  'allowIssuerAlias',
  'oauthResource',
  'oauthParam',
  'scope',
  'clientId',
  'clientKey',
  'clientMetadata',
  'callback',
  'grant',
  'assertion',
  'idp',
  'idpClientId',
  'dpop',
] as const satisfies (keyof SignInFlags)[];

export const withoutSignInFlags = <Flags extends SignInFlags>(flags: Flags): Flags => ({
  ...flags,
  ...Object.fromEntries(SIGN_IN_FLAGS.map((name) => [name, undefined])),
});

export function refuseSignInFlags(flags: SignInFlags, why: string, fix: string): void {
  if (SIGN_IN_FLAGS.some((name) => flags[name] !== undefined))
    throw usageError('usage', `The sign-in flags ${why}.`, fix);
}

const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

function need<T>(value: T | undefined, what: string, fix: string): T {
  if (value === undefined) throw usageError('usage', `${what}.`, fix);
  return value;
}

function grantOf({ grant: type, assertion: path, idp, idpClientId }: SignInFlags): Grant | undefined {
  if (type !== 'enterprise' && (idp ?? idpClientId) !== undefined)
    throw usageError('usage', 'An identity provider was named, but nothing uses it.', 'Add --grant enterprise.');
  if (type === undefined || type === 'client-credentials') {
    if (path === undefined) return type && { type };
    throw usageError('usage', 'Nothing uses the --assertion.', 'Add --grant jwt-bearer or --grant enterprise.');
  }
  // Platforms replace the file before its token expires, so it is read at each use.
  const assertion =
    path === undefined
      ? need(
          variable('MCPRIG_ASSERTION'),
          `--grant ${type} needs a JWT`,
          'Add --assertion FILE, or set MCPRIG_ASSERTION.',
        )
      : () => readTextFile(path).trim();
  if (type === 'jwt-bearer') return { type, assertion };
  const provider = need(idp, '--grant enterprise needs an identity provider', 'Add --idp URL.');
  return { type, assertion, idp: provider, idpClientId, idpClientSecret: variable('MCPRIG_IDP_CLIENT_SECRET') };
}

function signInOptionsOf(flags: SignInFlags): OAuthOptions {
  const {
    issuer,
    allowIssuerAlias,
    oauthResource: resource,
    clientId,
    clientMetadata: clientMetadataUrl,
    callback,
    dpop,
  } = flags;
  const grant = grantOf(flags);
  const clientKey = flags.clientKey === undefined ? undefined : readTextFile(flags.clientKey);
  const clientSecret = clientId === undefined || clientKey ? undefined : variable('MCPRIG_CLIENT_SECRET');
  if (grant || clientKey) need(clientId ?? clientMetadataUrl, 'No client is named', 'Add --client-id.');
  if (grant?.type === 'client-credentials')
    need(clientSecret ?? clientKey, 'The client has no secret', 'Set MCPRIG_CLIENT_SECRET, or add --client-key FILE.');
  // Otherwise they would go to whatever issuer the server chose to name.
  if (grant || clientSecret || clientKey)
    need(issuer, 'Credentials are sent only to an issuer that you name', 'Add --issuer URL.');
  const scopes = flags.scope?.flatMap(scopesIn);
  const parameters = flags.oauthParam && Object.fromEntries(flags.oauthParam);
  const client = { clientId, clientSecret, clientKey, clientMetadataUrl, callback };
  return { issuer, allowIssuerAlias, resource, parameters, scopes, ...client, grant, dpop };
}

/** A secret that was typed out is replaced by a variable, so that a suggested command does not repeat it. */
function headerToShow(header: string): string {
  const [name = '', ...value] = header.split(':');
  const isTypedOut = isSecretName(name) && !/^\s*(\w+ )?\$\{[\w:]+\}\s*$/.test(value.join(':'));
  return isTypedOut ? `${name}: \${${snakeCase(name).toUpperCase()}}` : header;
}

function variableToShow(setting: string): string {
  const [name = ''] = setting.split('=');
  return isSecretName(name) ? name : setting;
}

function commandLineOf(flags: SignInFlags & ConnectionArguments): CommandLine {
  const { header = [], env = [], era, timeout, signInMs } = flags;
  // `login` has no flag to choose a config, so there it is given the URL.
  const target = (flags.config ?? flags.host) === undefined ? flags.target : undefined;
  return {
    target,
    flags: [
      ...header.map((each) => ['-H', headerToShow(each)] as const),
      ...(target === undefined ? [] : env.map((each) => ['--env', variableToShow(each)] as const)),
      ['--era', era !== 'auto' && era],
      ['--protocol', flags.protocol],
      ['--timeout', timeout !== undefined && `${timeout}ms`],
      ['--max-time', signInMs !== undefined && `${signInMs}ms`],
      ['--no-browser', flags.browser === false],
      ['--client-key', flags.clientKey],
      ['--assertion', flags.assertion],
      ['--idp', flags.idp],
      ['--idp-client-id', flags.idpClientId],
    ],
  };
}

/**
 * Credentials in a header or the URL are sent as they are. Otherwise every connection to the endpoint uses its OAuth
 * sign-in.
 */
export function withAuthorizer<T extends Endpoint>(
  endpoint: T,
  flags: SignInFlags & ConnectionArguments,
  secrets: Redactor,
): T {
  const url = new URL(endpoint.url);
  if (hasOwnCredentials(endpoint)) {
    refuseSignInFlags(flags, 'cannot be used with credentials in a header or the URL', 'Use only one of the two.');
    return endpoint;
  }
  const tokens = new Set<string>();
  const onSecret = (name: string, value: string): void => {
    secrets.add(name, value);
    tokens.add(value);
  };
  const options = { ...signInOptionsOf(flags), browser: flags.visit, signInMs: flags.signInMs, onSecret };
  secrets.addSecretsOf(options.parameters ?? {});
  const session = new OAuthSession(url, {
    ...options,
    commandLine: commandLineOf(flags),
    onSharedSignIn: flags.onSharedSignIn,
  });
  return { ...endpoint, authorizer: new OAuth(session), tokens };
}
