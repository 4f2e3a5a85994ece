import { Option } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import { TEMPLATES, type TemplateName } from '../../src/features/new/templates.ts';
import type { CommandDefinition } from '../command.ts';

export interface NewFlags {
  template?: TemplateName;
  name?: string;
  json?: boolean;
}

const templateList = Object.entries(TEMPLATES).map(([name, about]) => `  ${name.padEnd(13)}${about}`);

export const newCommand: CommandDefinition<NewFlags> = {
  name: 'new',
  description: 'start a project, with tests, a lock, a Dockerfile and a workflow',

  declare: (command) =>
    command
      .argument('[dir]', 'its folder, which is made if need be')
      .addOption(new Option('--template <name>', 'what to start from (default: basic)').choices(Object.keys(TEMPLATES)))
      .option('--name <name>', "the package's and the server's name (default: from the folder's)")
      .option('--json', 'print one JSON document')
      .addHelpText('after', `\nTemplates:\n${templateList.join('\n')}`),

  async run(folder, flags, { command }) {
    if (command) throw usageError('usage', 'new takes no command after --.', 'Name a folder.');
    return (await import('./run.ts')).runNew(folder, flags);
  },
};
