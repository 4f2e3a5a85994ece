import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import { absoluteAsGiven } from '../../src/common/given-path.ts';
import { installedFile } from '../../src/common/installation.ts';
import { parseWebUrl } from '../../src/common/network.ts';
import { defaultName } from '../../src/features/proxy/aggregate/names.ts';
import { type ProxiedTarget, splitName } from '../../src/features/proxy/targets.ts';
import type { HostId } from '../../src/hosts/hosts.ts';
import { entryLabel } from '../../src/hosts/named.ts';
import { credentialsOf } from '../../src/targets/target.ts';
import type { Invocation, Output } from '../command.ts';
import type { ListenerFlags } from '../flags/listener.ts';
import { type Launch, printEntry } from '../terminal/print-config.ts';

const NOT_FORWARDED = ['--print-config', '--json'];

type Flag = [name: string, ...value: string[]];

/** The flags as they were typed, with absolute paths. Their parsed values could not be written back. */
function typedFlags(program: Command): Flag[] {
  const flags: Flag[] = [];
  const reader = new Command().argument('[targets...]');
  for (const { flags: usage, long = '' } of program.commands.find((each) => each.name() === 'proxy')?.options ?? []) {
    const isPath = /<(file|folder)>/.test(usage);
    const keep = (value?: string) =>
      flags.push(typeof value === 'string' ? [long, isPath ? resolve(value) : value] : [long]);
    reader.addOption(new Option(usage).argParser(keep));
  }
  reader.parse(program.args.slice(1), { from: 'user' });
  return flags;
}

function launchOf(words: readonly string[], servers: readonly ProxiedTarget[], invocation: Invocation): Launch {
  const { command = [], program } = invocation;
  const credentials = servers.map(({ target }) => credentialsOf(target));
  const hasSecret = (text: string): boolean => credentials.some((each) => each.text(text) !== text);
  const variables = servers
    .flatMap(({ target }) => Object.keys(target.entry?.filled ?? {}))
    .filter((name) => name in process.env);
  const hasTarget = words.length + command.length > 0;

  const flags = typedFlags(program).flatMap((flag): string[] => {
    const [name, value = ''] = flag;
    if (NOT_FORWARDED.includes(name) || (hasTarget && name === '--config')) return [];
    if (name === '--header')
      variables.push(...Array.from(value.matchAll(/\$\{(?:env:)?(\w+)\}/g), ([, variable = '']) => variable));
    if (name !== '--env' || (value.includes('=') && !hasSecret(value))) return flag;
    const [variable = ''] = value.split('=');
    variables.push(variable);
    return [name, variable];
  });
  // The host starts the proxy in a folder of its own choice.
  if (command.length > 0 && !flags.includes('--cwd')) flags.push('--cwd', absoluteAsGiven('.'));

  const targets = words.map((word, at) => {
    const [name, given] = splitName(word);
    const entry = servers[at]?.target.entry;
    const target = entry ? entryLabel(entry) : given === '' || parseWebUrl(given) ? given : absoluteAsGiven(given);
    return name === undefined ? target : `${name}=${target}`;
  });
  const args = [...targets, ...flags, ...(command.length > 0 ? ['--', ...command] : [])];
  if (hasSecret(args.join(' ')))
    throw usageError(
      'usage',
      'The entry would hold a secret, and people commit and share these files.',
      `Take it from a variable: -H 'Authorization: Bearer \${TOKEN}', or -e NAME for a command.`,
    );
  const mcprig = [installedFile('bin/mcprig.js'), 'proxy'];
  return { command: process.execPath, args: [...mcprig, ...args], variables: [...new Set(variables)] };
}

/** The entry with which a host starts or reaches `proxy` with these flags. No server is started. */
export function printConfig(
  id: HostId,
  words: readonly string[],
  servers: readonly ProxiedTarget[],
  flags: ListenerFlags,
  invocation: Invocation,
): Promise<Output> {
  const [{ name, target } = {}] = servers;
  // Under an entry's own name, it would replace the entry that it needs.
  const key = target && name === undefined ? `${defaultName(target)}${target.entry ? '-proxy' : ''}` : 'proxy';
  return printEntry(id, key, flags, () => launchOf(words, servers, invocation));
}
