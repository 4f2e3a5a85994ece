import { join, resolve } from 'node:path';
import { ToolkitError } from '../../src/common/errors.ts';
import { printable } from '../../src/common/text.ts';
import { variablesToSet } from '../../src/features/serve/required-variables.ts';
import type { HostId } from '../../src/hosts/hosts.ts';
import { discover } from '../../src/modules/discover.ts';
import { type PackedManifest, SERVER_FILE } from '../../src/modules/packed.ts';
import { serveCommandFor } from '../../src/targets/target.ts';
import type { Output } from '../command.ts';
import { type Launch, printEntry } from '../terminal/print-config.ts';
import type { ServeFlags } from './flags.ts';

/** npx runs a package from a cache, whose path is neither lasting nor the same on another machine. */
const packedCommand = (path: string, { npmPackage }: PackedManifest) =>
  npmPackage
    ? { command: 'npx', args: ['-y', npmPackage] }
    : { command: process.execPath, args: [join(path, SERVER_FILE)] };

function commandFor(path: string, flags: ServeFlags): Omit<Launch, 'variables'> {
  const { command, args } = flags.packed ? packedCommand(path, flags.packed) : serveCommandFor(path);
  const ms = (duration: number | undefined) => duration && `${duration}ms`;
  const forwarded = Object.entries({
    '--watch': flags.watch,
    '--prefix': flags.prefix,
    '--skills': flags.skills && resolve(flags.skills),
    '--no-install': !flags.install,
    '--schedule': flags.schedule,
    '--era': flags.era,
    '--name': flags.name,
    '--store': flags.store && (flags.store.includes('://') ? flags.store : resolve(flags.store)),
    '--call-timeout': ms(flags.callTimeout),
    '--answer-timeout': ms(flags.answerTimeout),
    '--task-ttl': ms(flags.taskTtl),
  }).flatMap(([flag, value]) => (value === true ? [flag] : value ? [flag, value] : []));
  return {
    command,
    args: [...args, ...forwarded, ...(flags.allowWebhook ?? []).flatMap((origin) => ['--allow-webhook', origin])],
  };
}

const variablesFor = (path: string, flags: ServeFlags): Promise<string[]> =>
  variablesToSet({ path, skills: flags.skills, packed: flags.packed, noInstall: !flags.install }).catch((error) => {
    if (!(error instanceof ToolkitError)) throw error;
    process.stderr.write(
      `The entry may lack variables, since the modules do not compile. ${printable(`${error.message} ${error.fix}`)}\n`,
    );
    return [];
  });

/** The entry with which a host starts or reaches `serve` with these flags. No module is run. */
export function printConfig(id: HostId, path: string, flags: ServeFlags): Promise<Output> {
  const { name } = flags.packed ?? discover(path, flags.skills);
  return printEntry(id, flags.name ?? name, flags, async () => ({
    ...commandFor(path, flags),
    variables: await variablesFor(path, flags),
  }));
}
