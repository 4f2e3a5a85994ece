import { usageError } from '../../src/common/errors.ts';
import type { CommandDefinition } from '../command.ts';
import { withConfigFlags, withConnectionFlags } from '../flags/connection.ts';
import { withReportFlags } from '../flags/report.ts';
import { DECLARABLE, type PinFlags, someOf, withLockFlags } from './options.ts';

export const pinCommand: CommandDefinition<PinFlags> = {
  name: 'pin',
  description: 'save what a server offers to a lock file, or check that it has not changed',

  declare(command) {
    withConfigFlags(command)
      .usage('[options] <target | --config file | -- command…>')
      .option('--check', 'compare the server with the lock file, and write nothing')
      .option('--types <file>', "also write TypeScript types for the server's tools; with no target, from the lock")
      .option('--server <name>', 'with --types and no target: which server in the lock')
      .option(
        '--declare <capabilities>',
        `list as a host with these would: ${DECLARABLE.join(', ')} (default: apps)`,
        someOf(DECLARABLE),
      );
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
    const hasTarget = target !== undefined || Boolean(invocation.command?.length);
    const isFromLock = flags.types !== undefined && !hasTarget;
    if (isFromLock && flags.config !== undefined)
      throw usageError('usage', '--types is for one server, and --config takes them all.', 'Name one of them.');
    if (flags.server !== undefined && !isFromLock)
      throw usageError('usage', '--server applies only to --types with no target.', 'Leave it out.');
    const run = await import('./run.ts');
    if (!hasTarget && flags.config !== undefined) return run.runPinAll(flags, invocation);
    return isFromLock ? run.runTypes(String(flags.types), flags, invocation) : run.runPin(target, flags, invocation);
  },
};
