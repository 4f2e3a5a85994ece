// The servers that a `proxy` command names: its targets, or all those of a config.
import { existsSync } from 'node:fs';
import { parse } from 'node:path';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { groupBy } from '../../common/group-by.ts';
import { limits } from '../../common/limits.ts';
import { listed, quote, shellWord } from '../../common/text.ts';
import { type ReadOptions, readConfig } from '../../hosts/config.ts';
import type { Entry } from '../../hosts/entry.ts';
import { entriesIn, entryLabel, refuseConfigAsTarget, targetOfEntry, variableWarningsOf } from '../../hosts/named.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { refuseSignInFlags, withoutSignInFlags } from '../../targets/credentials.ts';
import {
  isSelfReference,
  proxiesOwnConfig,
  refuseConfigCycle,
  refuseSelfReference,
} from '../../targets/self-reference.ts';
import { learnEntry, parseEnv } from '../../targets/settings.ts';
import { baseTarget, type ParsedTarget, type TargetFlags, withFlags } from '../../targets/target.ts';
import type { HttpSettings } from '../serve/http-settings.ts';
import { defaultName, prefixInConfig, serverName } from './aggregate/names.ts';
import { envFlagsFor, reservedVariables, withoutOthersVariables } from './environment.ts';

export interface ProxiedTarget {
  /** The prefix of its tools and prompts. Absent if they keep their names. */
  name: string | undefined;
  target: ParsedTarget;
  /** The arguments by which another command, such as `pin`, reaches the same server, quoted for a shell. */
  commandLine: string;
  /** The names of the other entries in its config. */
  otherNames: string[];
}

interface Context {
  secrets: Redactor;
  http: HttpSettings | undefined;
  warn(message: string): void;
}

interface Found {
  /** The one that the user gave it, if any. */
  name?: string | undefined;
  /** As it was typed, unless it is the command after `--` or is taken with its whole config. */
  word?: string;
  /** Without the flags. */
  base: ParsedTarget;
  /** Those of its config, whether or not they are used. */
  entries: Entry[];
}

const readOptionsOf = ({ host, env = [] }: TargetFlags, secrets: Redactor): ReadOptions => ({
  host,
  variables: { ...process.env, ...parseEnv(env, secrets) },
});

/** Splits `NAME=target`. */
export function splitName(word: string): [name: string | undefined, target: string] {
  const [, name, target = word] = (existsSync(word) ? undefined : /^([\w-]+)=(.*)$/s.exec(word)) ?? [];
  return [name, target];
}

function named(words: readonly string[], flags: TargetFlags, { secrets }: Context): Found[] {
  const given = words.map(splitName);
  // `NAME=` with nothing after it names the command.
  if (flags.command?.length && !given.some(([, target]) => target === '')) given.push([undefined, '']);
  return given.map(([name, word]) => {
    if (flags.config === undefined) refuseConfigAsTarget(word);
    const base = baseTarget(word ? { ...flags, target: word, command: undefined } : flags, secrets);
    const entries = base.entry ? readConfig(base.entry.file, readOptionsOf(flags, secrets)).entries : [];
    return { name, word, base, entries };
  });
}

/** An entry that cannot be used is left out, as a server that is down would be. */
function inConfig(file: string, flags: TargetFlags, { secrets, http, warn }: Context): Found[] {
  const all = entriesIn(readConfig(file, readOptionsOf(flags, secrets)));
  refuseConfigCycle(file);
  const names = all.map(({ name }) => name);
  const isThisProxy = (entry: Entry): boolean =>
    entry.target !== undefined && (proxiesOwnConfig(entry, names) || isSelfReference(entry.target, http));
  const entries = all.filter((entry) => !isThisProxy(entry));
  // Claude Code has a project's own entry first, and it hides the user's of that name.
  const visible = [...groupBy(all, ({ name }) => name).values()].map(([entry]) => entry);
  const found = visible.flatMap((entry): Found[] => {
    if (entry.idle || entry.asWritten.isOff) return [];
    learnEntry(entry, secrets);
    try {
      if (entries.includes(entry)) return [{ base: { ...targetOfEntry(entry), entry }, entries }];
      warn(`${quote(entry.name)} is left out, because it is this proxy.`);
    } catch (error) {
      if (!(error instanceof ToolkitError)) throw error;
      warn(`${quote(entry.name)} is left out. ${error.message} ${error.fix}`);
    }
    return [];
  });
  if (found.length > 0) return found;
  throw usageError(
    'target.not-found',
    `${file} has no server that can be started.`,
    'Add one, turn one on, or name a disabled one as a target.',
  );
}

function prefixOf({ name, word = '', base, entries }: Found): string {
  if (name !== undefined || !base.entry)
    return serverName(name ?? (base.bundled ? parse(word).name : defaultName(base)));
  return prefixInConfig(
    base.entry.name,
    entries.map((entry) => entry.name),
  );
}

function checkNames(found: readonly Found[]): void {
  if (found.length > limits.proxiedServers)
    throw usageError('usage', `The limit is ${limits.proxiedServers} servers.`, 'Name the ones that you need.');
  for (const [prefix, same] of groupBy(found, prefixOf)) {
    if (prefix !== '' && same.length === 1) continue;
    const which = listed(same.map(({ word, base }) => quote(word || defaultName(base))));
    const problem = prefix
      ? `${same.length} servers would have the prefix ${quote(prefix)}: ${which}.`
      : `${which} has no ASCII letter or digit to make a prefix from.`;
    throw usageError('usage', problem, 'Rename one, or write it as NAME=target.');
  }
}

/**
 * Each flag goes to the servers that can take it. A credential is for one server, so it is never sent to several.
 * `isWholeConfig` counts as several, or turning one entry off would change what another gets.
 */
function withSharedFlags(found: readonly Found[], flags: TargetFlags, isWholeConfig: boolean, secrets: Redactor) {
  const urls = found.filter(({ base }) => !('command' in base)).length;
  if (urls > 1) {
    const fix = "Put each server's headers in a config, or sign in to each with mcprig login.";
    if (flags.header?.length) throw usageError('usage', `--header would go to ${urls} servers.`, fix);
    refuseSignInFlags(flags, `would apply to ${urls} servers`, fix);
  }
  const forCommand = urls > 0 ? { ...withoutSignInFlags(flags), header: undefined } : flags;
  const forUrl = urls < found.length ? { ...flags, env: undefined, cwd: undefined } : flags;
  const bases = found.map(({ base }) => base);
  const used = bases.flatMap(({ entry }) => entry ?? []);
  const reserved = reservedVariables([...new Set(found.flatMap(({ entries }) => entries))], bases, flags);
  // An --env beside named servers is meant for those.
  const reservedFlags = isWholeConfig ? reserved : reservedVariables(used, bases, flags);
  return bases.map((base) => {
    if (!('command' in base)) return withFlags(base, forUrl, secrets);
    // Among several servers, an entry keeps its own folder and variables.
    const own = (isWholeConfig || found.length > 1) && {
      cwd: base.cwd ?? flags.cwd,
      env: envFlagsFor(base, flags.env ?? [], reservedFlags),
    };
    return withFlags(withoutOthersVariables(base, reserved), { ...forCommand, ...own }, secrets);
  });
}

function commandLineOf({ word, base: { entry } }: Found, { host, command = [] }: TargetFlags): string {
  if (entry) return `${shellWord(entryLabel(entry))}${host ? ` --host ${host}` : ''}`;
  return word ? shellWord(word) : `-- ${command.map(shellWord).join(' ')}`;
}

export function proxiedTargets(words: readonly string[], flags: TargetFlags, context: Context): ProxiedTarget[] {
  const { secrets, http, warn } = context;
  const hasTarget = words.length > 0 || Boolean(flags.command?.length);
  const config = hasTarget ? undefined : flags.config;
  if (!hasTarget && config === undefined)
    throw usageError(
      'usage',
      'No target was given.',
      "Give URLs, modules, names in a host's config, --config FILE, or a command, as in: mcprig proxy -- node server.js",
    );
  const found = config === undefined ? named(words, flags, context) : inConfig(config, flags, context);
  // A config's servers always get a prefix, or turning one off could rename another's tools out of a policy.
  const isPrefixed = !hasTarget || found.length > 1 || found.some(({ name }) => name !== undefined);
  if (isPrefixed) checkNames(found);
  for (const { base } of found) for (const warning of base.entry ? variableWarningsOf(base.entry) : []) warn(warning);
  const targets = withSharedFlags(found, flags, !hasTarget, secrets);
  return found.map((server, at) => ({
    name: isPrefixed ? prefixOf(server) : undefined,
    target: refuseSelfReference(targets[at] as ParsedTarget, http, config),
    commandLine: commandLineOf(server, flags),
    otherNames: server.entries.map(({ name }) => name).filter((name) => name !== server.base.entry?.name),
  }));
}
