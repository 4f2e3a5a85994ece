import { usageError } from '../../src/common/errors.ts';
import type { CommandDefinition } from '../command.ts';
import { withConnectionFlags } from '../flags/connection.ts';
import { withReportFlags } from '../flags/report.ts';
import { type PinFlags, withLockFlags } from './options.ts';

export const pinCommand: CommandDefinition<PinFlags> = {
  name: 'pin',
  description: 'save what a server offers to a lock file, or check that it has not changed',

  declare(command) {
    command
      .usage('[options] <target | -- command…>')
      .option('--check', 'compare the server with the lock file, and write nothing');
    return withConnectionFlags(withReportFlags(withLockFlags(command)).optionsGroup('Connection:'));
  },

  async run(target, flags, invocation) {
    // Without this, a forgotten --check in CI would accept every change and pass.
    if (!flags.check && (flags.failOn ?? flags.report ?? flags.strict))
      throw usageError(
        'usage',
        '--fail-on, --report and --strict do nothing when the lock is written.',
        'Add --check.',
      );
    return (await import('./run.ts')).runPin(target, flags, invocation);
  },
};
