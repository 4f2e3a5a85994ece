import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import { absoluteAsGiven } from '../../src/common/given-path.ts';
import { groupBy } from '../../src/common/group-by.ts';
import { installedFile } from '../../src/common/installation.ts';
import { parseWebUrl } from '../../src/common/network.ts';
import { listed, quote } from '../../src/common/text.ts';
import { defaultName } from '../../src/features/proxy/aggregate/names.ts';
import { type ProxiedTarget, splitName } from '../../src/features/proxy/targets.ts';
import { HOSTS, type HostId } from '../../src/hosts/hosts.ts';
import { locationsOn } from '../../src/hosts/locations.ts';
import { entryLabel } from '../../src/hosts/named.ts';
import { variablesNamedIn } from '../../src/hosts/placeholders.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { parseEnv } from '../../src/targets/settings.ts';
import { credentialsOf } from '../../src/targets/target.ts';
import { isBasicVariable } from '../../src/transport/start-command.ts';
import type { Invocation, Output } from '../command.ts';
import { type Launch, printEntry } from '../terminal/print-config.ts';
import type { ProxyFlags } from './flags.ts';

const NOT_FORWARDED = ['--print-config', '--json', '--directory'];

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

const entriesOf = (servers: readonly ProxiedTarget[]) => servers.flatMap(({ target }) => target.entry ?? []);

function launchOf(
  words: readonly string[],
  servers: readonly ProxiedTarget[],
  { env = [] }: ProxyFlags,
  invocation: Invocation,
): Launch {
  const { command = [], program, secrets } = invocation;
  // An --env may be for an entry that is turned off, and so in no target.
  const inFlags = new Redactor();
  const given = parseEnv(env, secrets);
  inFlags.addSecretsOf(given);
  const credentials = [inFlags, ...servers.map(({ target }) => credentialsOf(target))];
  const hasSecret = (text: string): boolean => credentials.some((each) => each.text(text) !== text);
  const entries = entriesOf(servers);
  const variables = entries
    .flatMap((entry) => entry.variables)
    .filter((name) => name in process.env && name !== 'PWD' && !isBasicVariable(name));
  const inputs = entries
    .flatMap((entry) => (entry.host.placeholders.includes('input') && entry.inputs) || [])
    .filter((id) => id in given || id in process.env);
  const hasTarget = words.length + command.length > 0;

  const flags = typedFlags(program).flatMap((flag): string[] => {
    const [name, value = ''] = flag;
    if (NOT_FORWARDED.includes(name) || (hasTarget && name === '--config')) return [];
    if (name === '--header') variables.push(...variablesNamedIn(value).filter((each) => each in process.env));
    const [variable = ''] = value.split('=');
    if (name !== '--env' || (value.includes('=') && !hasSecret(value) && !inputs.includes(variable))) return flag;
    variables.push(variable);
    return [name, variable];
  });
  // The host starts the proxy in a folder of its own choice.
  if (servers.some(({ target }) => 'command' in target || target.entry))
    flags.push('--directory', absoluteAsGiven('.'));
  // Variables that the host may not pass on can decide whose format a file has.
  const [format, ...others] = new Set(entries.map(({ host }) => host.id));
  if (format && others.length === 0 && !flags.includes('--host')) flags.push('--host', format);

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
  return {
    command: process.execPath,
    args: [...mcprig, ...args],
    variables: [...new Set(variables)],
    inputs: [...new Set(inputs)],
  };
}

/** The host would start these servers itself too, with none of the proxy's filters. */
function warnOfOwnFiles(id: HostId, servers: readonly ProxiedTarget[], warn: (message: string) => void): void {
  const own = locationsOn().filter(({ host, insteadOf }) => host === id && !insteadOf);
  const started = entriesOf(servers).filter(({ file, idle }) => !idle && own.some(({ path }) => path === file));
  for (const [file, entries] of groupBy(started, ({ file }) => file))
    warn(
      `${HOSTS[id].title} reads ${file} itself, so it would also start ${listed(entries.map(({ name }) => quote(name)))} without the proxy. Move those entries to another file, and print this again with --config THAT_FILE --host ${id}`,
    );
}

/** The entry with which a host starts or reaches `proxy` with these flags. No server is started. */
export function printConfig(
  id: HostId,
  words: readonly string[],
  servers: readonly ProxiedTarget[],
  flags: ProxyFlags,
  invocation: Invocation,
  warn: (message: string) => void,
): Promise<Output> {
  warnOfOwnFiles(id, servers, warn);
  const [{ name, target } = {}] = servers;
  // Under an entry's own name, it would replace the entry that it needs.
  const key = target && name === undefined ? `${defaultName(target)}${target.entry ? '-proxy' : ''}` : 'proxy';
  return printEntry(id, key, flags, () => launchOf(words, servers, flags, invocation));
}
