// Turns command-line arguments into a target to connect to.
import { existsSync } from 'node:fs';
import { type CommandConnectOptions, type ConnectOptions, connect, type Target } from '../client/connect.ts';
import type { Client } from '../client/index.ts';
import { ToolkitError, usageError } from '../common/errors.ts';
import { absoluteAsGiven } from '../common/given-path.ts';
import { installedFile } from '../common/installation.ts';
import { parseWebUrl } from '../common/network.ts';
import { quote } from '../common/text.ts';
import type { Entry } from '../hosts/entry.ts';
import type { HostId } from '../hosts/hosts.ts';
import { findEntry, isConfigFile, targetOfEntry } from '../hosts/named.ts';
import { isSecretName } from '../secrets/names.ts';
import { Redactor, WRITE_ONLY_PREFIX } from '../secrets/redactor.ts';
import { IN_MEMORY } from '../store/store.ts';
import { type Bundle, commandOf, isBundleFile, openBundle } from './bundle/bundle.ts';
import { readUserConfig, type UserConfig } from './bundle/user-config.ts';
import { systemVariables } from './bundle/variables.ts';
import { refuseSignInFlags, type SignInFlags, withAuthorizer } from './credentials.ts';
import { learnEnvFiles } from './env-files.ts';
import { TARGET_HINT } from './hint.ts';
import { learnArguments, learnEntry, learnHeader, learnUrl, parseEnv, parseHeaders } from './settings.ts';

export interface TargetFlags extends SignInFlags {
  /** The argument before `--`. */
  target?: string | undefined;
  /** The arguments after `--`. */
  command?: readonly string[] | undefined;
  header?: readonly string[] | undefined;
  env?: readonly string[] | undefined;
  cwd?: string | undefined;
  /** The config in which `target` is a name. */
  config?: string | undefined;
  /** Whose entry is meant, where several hosts have the name. */
  host?: HostId | undefined;
}

export type ParsedTarget = Target & {
  /** Modules that we serve ourselves. */
  hosted?: true;
  /** The entry in a host's config that it came from. */
  entry?: Entry;
  /** Set for a bundle. */
  bundled?: Omit<UserConfig, 'values'>;
  /** The tokens that its sign-in has used so far. */
  tokens?: ReadonlySet<string>;
};

/** The config entry that the target names, unless it is a URL or a path. */
export function entryNamedBy({ target, env = [], config, host }: TargetFlags, secrets: Redactor): Entry | undefined {
  if (target === undefined) return undefined;
  if (config === undefined && (parseWebUrl(target) || (existsSync(target) && !isConfigFile(target)))) return undefined;
  const found = findEntry(target, { config, host, variables: { ...process.env, ...parseEnv(env, secrets) } });
  if ('hint' in found) {
    if (/\.(mcpb|dxt)$/i.test(target))
      throw usageError('target.not-found', `There is no file ${quote(target)}.`, 'Check the path of the bundle.');
    const fix = /^[\w.-]+:\d+(\/|$)/.test(target) ? `For a URL, write http://${target}` : (found.hint ?? TARGET_HINT);
    const message = `${quote(target)} is neither an http(s) URL nor a file or folder, and no host's config has it.`;
    throw usageError('target.not-found', message, fix);
  }
  learnEntry(found, secrets);
  return found;
}

/** Applies the flags to a target. They override its own settings. */
export function withFlags(base: ParsedTarget, flags: TargetFlags, secrets: Redactor): ParsedTarget {
  const { header = [], env = [], cwd } = flags;
  secrets.addSecretsOf(process.env);
  if ('command' in base) {
    refuseSignInFlags(flags, 'apply only to a URL', 'Pass credentials to any other server with --env.');
    if (header.length > 0)
      throw usageError(
        'usage',
        '--header applies only to a URL.',
        'Use --env to pass something to a server that mcprig starts.',
      );
    learnArguments([base.command, ...(base.args ?? [])], secrets);
    const variables = env.filter((flag) => !base.bundled?.usedFlags.includes(flag));
    const target = {
      ...base,
      env: { ...base.entry?.hostEnv, ...base.env, ...parseEnv(variables, secrets) },
      cwd: cwd ?? base.cwd,
    };
    learnEnvFiles(target, secrets);
    return target;
  }
  // For an entry, --env fills in placeholders.
  if ((env.length > 0 && !base.entry) || cwd !== undefined)
    throw usageError(
      'usage',
      '--env and --cwd apply only to a server that mcprig starts.',
      'Use --header to pass something to a URL.',
    );
  learnUrl(new URL(base.url), secrets);
  return withAuthorizer({ ...base, headers: { ...base.headers, ...parseHeaders(header, secrets) } }, flags, secrets);
}

function learnSensitive({ bundled }: ParsedTarget, secrets: Redactor): void {
  for (const [key, value] of bundled?.sensitive ?? []) secrets.add(WRITE_ONLY_PREFIX + key, value);
}

/** Takes the bundle's settings from `--env`. */
function bundleTarget(bundle: Bundle, { env = [] }: TargetFlags, secrets: Redactor): ParsedTarget {
  const { values, ...bundled } = readUserConfig(bundle.manifest, env, systemVariables(bundle.folder));
  const target = { ...commandOf(bundle, values), bundled };
  learnSensitive(target, secrets);
  for (const [name, value] of values) if (typeof value === 'string') secrets.addSetting(name, value);
  return target;
}

/** The target alone, before `withFlags`. */
export function baseTarget(flags: TargetFlags, secrets: Redactor): ParsedTarget {
  const { target, command: [program, ...args] = [] } = flags;
  if (target !== undefined && program !== undefined)
    throw usageError('usage', 'There is both a target and a command after --.', TARGET_HINT);
  if (program) return { command: program, args };
  if (target === undefined) throw usageError('usage', 'No target was given.', TARGET_HINT);
  const entry = entryNamedBy(flags, secrets);
  if (entry) return { ...targetOfEntry(entry), entry };
  if (isBundleFile(target)) return bundleTarget(openBundle(target), flags, secrets);
  const url = parseWebUrl(target);
  return url ? { url } : { ...serveCommandFor(target), hosted: true };
}

/** Secrets among the settings are given to `secrets`, so that no output repeats them. */
export const parseTarget = (flags: TargetFlags, secrets: Redactor): ParsedTarget =>
  withFlags(baseTarget(flags, secrets), flags, secrets);

/** Modules under test, packed or not, start with no state, and leave the user's own alone, unless `--env` names a store. */
export const withEmptyStore = (target: ParsedTarget): ParsedTarget =>
  (target.hosted || target.bundled) && 'command' in target
    ? { ...target, env: { MCPRIG_STORE: IN_MEMORY, ...target.env } }
    : target;

/** Modules that we serve ourselves change only when they are edited, so this has their files watched. */
export const withWatch = (target: ParsedTarget): ParsedTarget =>
  target.hosted && 'command' in target ? { ...target, args: [...(target.args ?? []), '--watch'] } : target;

/** The command that serves these modules, from any folder. */
export const serveCommandFor = (path: string): { command: string; args: string[] } => ({
  command: process.execPath,
  args: [installedFile('bin/mcprig.js'), 'serve', absoluteAsGiven(path)],
});

/**
 * A redactor for values that are secret by their name or format. Other settings, such as a folder, may appear in a
 * result.
 */
export function credentialsOf(target: ParsedTarget): Redactor {
  const credentials = new Redactor();
  credentials.addSecretsOf(process.env);
  for (const token of target.tokens ?? []) credentials.addCredential('token', token);
  credentials.addSecretsOf(target.entry?.filled ?? {});
  learnSensitive(target, credentials);
  if ('command' in target) {
    credentials.addSecretsOf(target.env ?? {});
    learnArguments([target.command, ...(target.args ?? [])], credentials);
    learnEnvFiles(target, credentials);
    for (const [name, value] of Object.entries(target.entry?.hostEnv ?? {})) credentials.addSetting(name, value);
  } else {
    learnUrl(new URL(target.url), credentials);
    for (const [name, value] of Object.entries(target.headers ?? {}))
      if (isSecretName(name)) learnHeader(name, value, credentials);
  }
  return credentials;
}

export type Connector = (target: Target, options: ConnectOptions) => Promise<Client>;

export async function connectTo(
  target: ParsedTarget,
  given: ConnectOptions,
  open: Connector = connect,
): Promise<Client> {
  // Declare Apps, to see the tools that a server lists only for such clients.
  const options: CommandConnectOptions = { apps: true, exactBounds: true, ...given };
  if (!target.hosted) return open(target, options);
  // Our own server needs no era detection, which could time out during its first compile.
  const era = options.protocol
    ? options.era
    : options.era === 'legacy' || options.era === 'prefer-legacy'
      ? 'legacy'
      : 'modern';
  return open(target, { ...options, era }).catch((error) => {
    throw moduleErrorIn(error) ?? error;
  });
}

/** A module that fails to load is reported as a usage error, not as a server that exited. */
export function moduleErrorIn(error: unknown): ToolkitError | undefined {
  const { exitCode, stderr } = error instanceof ToolkitError ? (error.details ?? {}) : ({} as Record<string, unknown>);
  const [, message, fix] = /^error: (.*)\n\s*fix: (.*)/ms.exec(String(stderr)) ?? [];
  return exitCode === 2 && message && fix ? usageError('module.invalid', message, fix) : undefined;
}
