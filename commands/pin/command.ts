import { type Command, InvalidArgumentError } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import { DRIFT_CLASSES, type DriftClass } from '../../src/contract/drift-classes.ts';
import type { CommandDefinition } from '../command.ts';
import { type ConnectionFlags, withConnectionFlags } from '../flags/connection.ts';
import { type ReportFlags, withReportFlags } from '../flags/report.ts';

export interface LockFlags {
  lock?: string;
  failOn?: DriftClass[];
}

export interface PinFlags extends ConnectionFlags, ReportFlags, LockFlags {
  check?: boolean;
}

function driftClasses(text: string, earlier: DriftClass[] = []): DriftClass[] {
  const named = text.split(',').map((word) => DRIFT_CLASSES.find((kind) => kind === word.trim()));
  if (named.every((kind) => kind !== undefined)) return [...earlier, ...named];
  throw new InvalidArgumentError(`Write one or more of ${DRIFT_CLASSES.join(', ')}, with commas between them.`);
}

export const withLockFlags = (command: Command): Command =>
  command
    .option('--lock <file>', 'the lock (default: mcprig.lock.json)')
    .option('--fail-on <classes>', `which drift fails: ${DRIFT_CLASSES.join(', ')} (default: all)`, driftClasses);

export const pinCommand: CommandDefinition<PinFlags> = {
  name: 'pin',
  description: 'write down what a server offers, or check that it has not changed',

  declare(command) {
    command
      .usage('[options] <target | -- command…>')
      .option('--check', 'compare the server with the lock, and write nothing');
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
