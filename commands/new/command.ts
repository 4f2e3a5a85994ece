import { usageError } from '../../src/common/errors.ts';
import type { CommandDefinition } from '../command.ts';
import { type NewFlags, withNewFlags } from './options.ts';

export const newCommand: CommandDefinition<NewFlags> = {
  name: 'new',
  description: 'create a server project with tests, a lock file, a Dockerfile and a CI workflow',

  declare: withNewFlags,
  async run(folder, flags, { command }) {
    if (command) throw usageError('usage', 'new takes no command after --.', 'Name a folder.');
    return (await import('./run.ts')).runNew(folder, flags);
  },
};
