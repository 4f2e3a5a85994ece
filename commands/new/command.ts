import { Option } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import { TEMPLATES } from '../../src/features/new/templates.ts';
import type { CommandDefinition } from '../command.ts';
import type { NewFlags } from './run.ts';

const templateList = Object.entries(TEMPLATES).map(([name, about]) => `  ${name.padEnd(13)}${about}`);

export const newCommand: CommandDefinition<NewFlags> = {
  name: 'new',
  description: 'create a server project with tests, a lock file, a Dockerfile and a CI workflow',

  declare: (command) =>
    command
      .argument('[dir]', "the project's folder, created if it does not exist")
      .addOption(
        new Option('--template <name>', 'the template to use (default: basic)').choices(Object.keys(TEMPLATES)),
      )
      .option('--name <name>', 'the name of the package and the server (default: from the folder name)')
      .option('--json', 'print one JSON document')
      .addHelpText('after', `\nTemplates:\n${templateList.join('\n')}`),

  async run(folder, flags, { command }) {
    if (command) throw usageError('usage', 'new takes no command after --.', 'Name a folder.');
    return (await import('./run.ts')).runNew(folder, flags);
  },
};
