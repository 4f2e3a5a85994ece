// The servers that a `proxy` command names: its targets, or all those of a config.
import { existsSync } from 'node:fs';
import { parse } from 'node:path';
import { ToolkitError, usageError } from '../../common/errors.ts';
import { groupBy } from '../../common/group-by.ts';
import { limits } from '../../common/limits.ts';
import { quote } from '../../common/text.ts';
import { readConfig } from '../../hosts/config.ts';
import { entriesIn, targetOfEntry, variableWarningsOf } from '../../hosts/named.ts';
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
import { defaultName, serverName } from './aggregate/names.ts';

export interface ProxiedTarget {
  /** The prefix of its tools and prompts. Absent if they keep their names. */
  name: string | undefined;
  target: ParsedTarget;
}

interface Context {
  secrets: Redactor;
  http: HttpSettings | undefined;
  warn(message: string): void;
}

interface Found {
  name: string;
  /** Without the flags. */
  base: ParsedTarget;
}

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
    const base = baseTarget(word ? { ...flags, target: word, command: undefined } : flags, secrets);
    return { name: name ?? (base.bundled ? parse(word).name : defaultName(base)), base };
  });
}

/** An entry that cannot be used is left out, as a server that is down would be. */
function inConfig(file: string, { host, env = [] }: TargetFlags, { secrets, http, warn }: Context): Found[] {
  const entries = entriesIn(readConfig(file, { host, variables: { ...process.env, ...parseEnv(env, secrets) } }));
  refuseConfigCycle(file);
  const names = entries.map(({ name }) => name);
  // Claude Code has a project's own entry first, and it hides the user's of that name.
  const active = [...groupBy(entries, ({ name }) => name).values()].map(([entry]) => entry).filter(({ idle }) => !idle);
  const found = active.flatMap((entry): Found[] => {
    learnEntry(entry, secrets);
    try {
      const base = { ...targetOfEntry(entry), entry };
      if (!proxiesOwnConfig(entry, names) && !isSelfReference(base, http)) return [{ name: entry.name, base }];
      warn(`${quote(entry.name)} is left out, because it is this proxy.`);
    } catch (error) {
      if (!(error instanceof ToolkitError)) throw error;
      warn(`${quote(entry.name)} is left out. ${error.message} ${error.fix}`);
    }
    return [];
  });
  if (found.length > 0) return found;
  throw usageError('target.not-found', `${file} has no server that can be started.`, 'Add one, or turn one on.');
}

function checkNames(found: readonly Found[]): void {
  if (found.length > limits.proxiedServers)
    throw usageError('usage', `The limit is ${limits.proxiedServers} servers.`, 'Name the ones that you need.');
  for (const [prefix, same] of groupBy(found, ({ name }) => serverName(name))) {
    if (prefix !== '' && same.length === 1) continue;
    const problem = prefix
      ? `${same.length} servers would have the prefix ${quote(prefix)}.`
      : `${quote(same[0].name)} has no ASCII letter or digit to make a prefix from.`;
    throw usageError('usage', problem, 'Rename one, or write it as NAME=target.');
  }
}

/** Each flag goes to the servers that can take it. A credential is for one server, so it is never sent to several. */
function withSharedFlags(found: readonly Found[], flags: TargetFlags, secrets: Redactor): ParsedTarget[] {
  const urls = found.filter(({ base }) => !('command' in base)).length;
  if (urls > 1) {
    const fix = "Put each server's headers in a config, or sign in to each with mcprig login.";
    if (flags.header?.length) throw usageError('usage', `--header would go to ${urls} servers.`, fix);
    refuseSignInFlags(flags, `would apply to ${urls} servers`, fix);
  }
  const forCommand = urls > 0 ? { ...withoutSignInFlags(flags), header: undefined } : { ...flags };
  // A bundle's settings, which may be secret, go only to the bundles that declare them.
  forCommand.env = flags.env?.filter((flag) => !found.some(({ base }) => base.bundled?.usedFlags.includes(flag)));
  const forUrl = urls < found.length ? { ...flags, env: undefined, cwd: undefined } : flags;
  return found.map(({ base }) => {
    if (!('command' in base)) return withFlags(base, forUrl, secrets);
    // Among several servers, an entry keeps its own folder.
    return withFlags(base, found.length > 1 && base.cwd ? { ...forCommand, cwd: undefined } : forCommand, secrets);
  });
}

export function proxiedTargets(words: readonly string[], flags: TargetFlags, context: Context): ProxiedTarget[] {
  const { secrets, http, warn } = context;
  const hasTarget = words.length > 0 || Boolean(flags.command?.length);
  const found =
    !hasTarget && flags.config !== undefined
      ? inConfig(flags.config, flags, context)
      : named(hasTarget ? words : [''], flags, context);
  // A config's servers always get a prefix, or turning one off could rename another's tools out of a policy.
  const isPrefixed = !hasTarget || found.length > 1 || words.some((word) => splitName(word)[0] !== undefined);
  if (isPrefixed) checkNames(found);
  for (const { base } of found) for (const warning of base.entry ? variableWarningsOf(base.entry) : []) warn(warning);
  return withSharedFlags(found, flags, secrets).map((target, at) => ({
    name: isPrefixed ? serverName(found[at]?.name ?? '') : undefined,
    target: refuseSelfReference(target, http, hasTarget ? undefined : flags.config),
  }));
}
