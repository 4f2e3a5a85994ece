import { InvalidArgumentError, Option } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import { FORMATS } from '../../src/features/pack/formats/all.ts';
import { PARTS, type Part } from '../../src/modules/left-out.ts';
import type { CommandDefinition } from '../command.ts';
import { each } from '../flags/connection.ts';
import type { PackFlags } from './run.ts';

const ALL_PARTS = Object.keys(PARTS) as Part[];

function parts(text: string, earlier: Part[] = []): Part[] {
  const names = text.split(',').flatMap((name) => (name === 'all' ? ALL_PARTS : name));
  const known = ALL_PARTS.filter((part) => names.includes(part));
  if (names.every((name) => Object.hasOwn(PARTS, name))) return [...earlier, ...known];
  throw new InvalidArgumentError(`Write all, or some of ${ALL_PARTS.join(', ')}.`);
}

export const packCommand: CommandDefinition<PackFlags> = {
  name: 'pack',
  description: 'bundle modules into a server that runs without mcprig',

  declare: (command) =>
    command
      .argument('[path]', 'a folder of *.mcp.ts files, or one file (default: this folder)')
      .requiredOption('-o, --out <path>', 'where to write it')
      .addOption(new Option('--format <format>', 'what to write').choices(Object.keys(FORMATS)).default('node'))
      .option('--with <parts>', `also pack these parts of the runtime: ${ALL_PARTS.join(', ')}, or all`, parts)
      .option('--include <path>', 'also pack this file or folder, which the code reads', each(String))
      .option(
        '--external <package>',
        'leave this package out, to be installed where the server runs (mcpb: copy it in whole)',
        each(String),
      )
      .option('--allow-missing', 'only warn of an addon, import or file that cannot be packed')
      .option('--allow-secret <path>', 'pack this file or folder although it seems to hold a secret', each(String))
      .option('--name <name>', "the server's name (default: the folder's, or for npm and mcpb the package's)")
      .option('--prefix', 'name tools and prompts module_method')
      .option('--skills <folder>', 'also pack the skills in this folder (default: mcprig.skills in package.json)')
      .option('--no-check', 'do not start the source and the output to compare them')
      .option('--no-install', 'refuse to pack if a package that a module declares is missing')
      .option('--json', 'print one JSON document'),

  async run(path, flags, { command, secrets }) {
    if (command) throw usageError('usage', 'pack takes no command after --.', 'Name a folder of modules, or one file.');
    return (await import('./run.ts')).runPack(path ?? '.', flags, secrets);
  },
};
