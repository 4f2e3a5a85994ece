// A proxy or recorder whose target leads back to itself would start copy after copy, or call itself without end.
import { realpathSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { crypto } from '../common/crypto.ts';
import { ToolkitError, usageError } from '../common/errors.ts';
import { limits } from '../common/limits.ts';
import { isLoopback } from '../common/network.ts';
import { quote } from '../common/text.ts';
import type { Entry } from '../hosts/entry.ts';
import { isFile } from '../hosts/files.ts';
import { entryLabel } from '../hosts/named.ts';
import type { Address } from '../transport/http-listener.ts';
import type { Command } from '../transport/start-command.ts';
import { MCPRIG } from './env-files.ts';
import type { ParsedTarget } from './target.ts';

/**
 * A link for each proxy or recorder above this process: a hash of the command that it started, and after a `+` one of
 * the config whose servers it all took.
 */
const CHAIN = 'MCPRIG_CHAIN';

/** The words that may come before `mcprig` in a command that runs it on this machine, unlike `ssh` or `docker`. */
const LAUNCHER = /^(-.*|\/c|cmd|node|npx|npm|pnpm|yarn|exec)(\.exe|\.cmd)?$/i;

/** Where this process listens, if it does. */
interface Listening {
  address: Address;
  publicUrl?: URL | undefined;
}

/** The arguments that a command gives to mcprig, if it plainly runs it. */
function mcprigArgumentsOf({ command, args = [] }: Command): string[] | undefined {
  const words = [command, ...args];
  const at = words.findIndex((word) => !LAUNCHER.test(word) && !LAUNCHER.test(basename(word)));
  return MCPRIG.test(basename(words[at] ?? '')) ? words.slice(at + 1) : undefined;
}

const LEADS_BACK = 'leads back to itself, and would start copy after copy.';

const digest = (text: string): string => crypto().hash('sha256', text).slice(0, 16);

const hashOf = ({ command, args = [], cwd = '.', env = {} }: Command): string =>
  digest(JSON.stringify([command, args, resolve(cwd), env]));

const hashOfConfig = (file: string): string => digest(realpathSync(file));

const chain = (): string[] => process.env[CHAIN]?.split(',') ?? [];

const isInChain = (hash: string): boolean => chain().some((link) => link.split('+').includes(hash));

function marked<T extends Command>(target: T, config: string | undefined): T {
  const link = config === undefined ? hashOf(target) : `${hashOf(target)}+${hashOfConfig(config)}`;
  return { ...target, env: { ...target.env, [CHAIN]: [...chain(), link].join() } };
}

const isThisProcess = (target: Command): boolean =>
  mcprigArgumentsOf(target)?.join('\0') === process.argv.slice(2).join('\0') &&
  resolve(target.cwd ?? '.') === process.cwd() &&
  Object.entries(target.env ?? {}).every(([name, value]) => value === undefined || process.env[name] === value);

function isThisListener(url: URL, { address, publicUrl }: Listening): boolean {
  const reachesLoopback = ['0.0.0.0', '[::]'].includes(address.hostname) || isLoopback(address.hostname);
  const isOurHost =
    url.hostname === address.hostname || (reachesLoopback && /^(localhost|127\.0\.0\.1)$/.test(url.hostname));
  const isOurAddress = isOurHost && Number(url.port || 80) === address.port;
  return isOurAddress || url.href === publicUrl?.href;
}

/** Whether connecting to the target would lead back to this process, or to a proxy or recorder above it. */
export function isSelfReference(target: ParsedTarget, listening?: Listening): boolean {
  if (!('command' in target)) return listening !== undefined && isThisListener(new URL(target.url), listening);
  // An entry that extends a variable at each step never repeats exactly.
  return isThisProcess(target) || isInChain(hashOf(target)) || chain().length >= limits.nestedProxies;
}

/** Whether an entry is a proxy of every server in its own config, whatever its other flags. */
export function proxiesOwnConfig({ target, file }: Entry, names: readonly string[]): boolean {
  if (!target || !('command' in target)) return false;
  const [command, ...args] = mcprigArgumentsOf(target)?.flatMap((word) => word.split(/(?<=^--config)=/)) ?? [];
  if (command !== 'proxy' || !args.includes('--config') || args.some((word) => names.includes(word))) return false;
  const config = resolve(target.cwd ?? '.', args[args.indexOf('--config') + 1] ?? '');
  return isFile(config) && realpathSync(config) === realpathSync(file);
}

/** Refuses to take every server of a config, if a proxy above this process has done so. Each would run twice. */
export function refuseConfigCycle(config: string): void {
  if (isInChain(hashOfConfig(config)))
    throw usageError('target.self-reference', `${config} ${LEADS_BACK}`, "Keep the proxy's entry in another file.");
}

/** Whether a command exited because mcprig, somewhere in it, found that it leads back here. */
export const refusedAsCycle = (error: unknown): boolean =>
  error instanceof ToolkitError && String(error.details?.stderr).includes(LEADS_BACK);

/**
 * Refuses a target that leads back here. A command is returned with a mark, by which a cycle is found further down.
 * `config` is the file whose servers are all taken, if they are.
 */
export function refuseSelfReference(target: ParsedTarget, listening?: Listening, config?: string): ParsedTarget {
  if (!isSelfReference(target, listening)) return 'command' in target ? marked(target, config) : target;
  const name = target.entry ? `The entry ${quote(entryLabel(target.entry))}` : 'The target';
  throw 'command' in target
    ? usageError(
        'target.self-reference',
        `${name} ${LEADS_BACK}`,
        "Give the server's own command after --, or keep the server in an entry of another name.",
      )
    : usageError(
        'target.self-reference',
        `${name} is the address that this command listens on.`,
        "Give the server's own URL, or give --http another port.",
      );
}
