import { type Command, InvalidArgumentError } from 'commander';
import { DRIFT_CLASSES, type DriftClass } from '../../src/contract/drift-classes.ts';
import type { ConfigFlags, ConnectionFlags } from '../flags/connection.ts';
import type { ReportFlags } from '../flags/report.ts';

export const DECLARABLE = ['apps', 'elicitation', 'sampling', 'roots', 'none'] as const;

export type Declared = (typeof DECLARABLE)[number];

export interface LockFlags {
  lock?: string;
  failOn?: DriftClass[];
}

export interface PinFlags extends ConnectionFlags, ConfigFlags, ReportFlags, LockFlags {
  check?: boolean;
  types?: string;
  server?: string;
  declare?: Declared[];
}

export const someOf =
  <Choice extends string>(choices: readonly Choice[]) =>
  (text: string, earlier: Choice[] = []): Choice[] => {
    const named = text.split(',').map((word) => choices.find((choice) => choice === word.trim()));
    if (named.every((choice) => choice !== undefined)) return [...earlier, ...named];
    throw new InvalidArgumentError(`Write one or more of ${choices.join(', ')}, with commas between them.`);
  };

export const withLockFlags = (command: Command): Command =>
  command
    .option('--lock <file>', 'the lock file (default: mcprig.lock.json)')
    .option(
      '--fail-on <classes>',
      `the classes of drift that fail: ${DRIFT_CLASSES.join(', ')} (default: all)`,
      someOf(DRIFT_CLASSES),
    );
