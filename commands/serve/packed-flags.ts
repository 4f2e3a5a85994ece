// The flags of a packed server, which are those of `serve`.
import { relative } from 'node:path';
import { usageError } from '../../src/common/errors.ts';
import { shellWord } from '../../src/common/text.ts';
import type { PackedProject } from '../../src/modules/packed.ts';
import type { CommandDefinition, Run } from '../command.ts';
import { parserOf } from '../parse.ts';
import { serveCommand } from './command.ts';
import type { ServeFlags } from './flags.ts';

/** They need the source files, or a package that is never packed. */
const UNPACKED_FLAGS = ['--watch', '--skills', '--no-install', '--install-only', '--local-issuer'];

const commandFor = (packed: PackedProject): CommandDefinition<ServeFlags> => ({
  ...serveCommand,
  description: `serve ${packed.name}, on stdio or HTTP`,

  declare(command) {
    serveCommand.declare(command);
    for (const argument of command.registeredArguments) argument.description = '';
    for (const option of command.options.filter(({ long = '' }) => UNPACKED_FLAGS.includes(long))) {
      option.hideHelp();
      command.on(`option:${option.name()}`, () => {
        throw usageError('usage', `A packed server has no ${option.long}.`, 'Run the modules with mcprig serve.');
      });
    }
    return command;
  },

  run(path, flags, invocation) {
    if (path !== undefined)
      throw usageError('usage', 'A packed server takes no path: its modules are in it.', 'Give only flags.');
    return serveCommand.run(packed.root, { ...flags, packed }, invocation);
  },
});

const programOf = ({ npmPackage }: PackedProject): string =>
  npmPackage ? `npx ${npmPackage}` : `node ${shellWord(relative('.', process.argv[1] ?? ''))}`;

export const packedParser = (packed: PackedProject): Run => parserOf([commandFor(packed)], programOf(packed));
