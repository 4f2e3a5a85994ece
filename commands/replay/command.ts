import { usageError } from '../../src/common/errors.ts';
import type { CommandDefinition } from '../command.ts';
import { each, withConnectionFlags } from '../flags/connection.ts';
import { httpOption, withListenerFlags } from '../flags/listener.ts';
import { withRedactFlag } from '../flags/record.ts';
import { withReportFlags } from '../flags/report.ts';
import type { ReplayFlags } from './flags.ts';

type Flag = keyof ReplayFlags;

const LIVE: Flag[] = [
  'allowCalls',
  'ignore',
  'learn',
  'saveRules',
  'update',
  'redact',
  'header',
  'env',
  'cwd',
  'timeout',
  'maxTime',
  'protocol',
  'trace',
];
const SERVING: Flag[] = ['timing', 'http', 'publicUrl', 'allowHost', 'allowOrigin', 'audience', 'localIssuer'];
const REPORTING: Flag[] = ['report', 'strict', 'verbose'];

function checkCombination(flags: ReplayFlags): void {
  if (flags.follow && !flags.show) throw usageError('usage', '--follow does nothing without --show.', 'Add --show.');
  const [mode, idle]: [string, Flag[]] = flags.serve
    ? ['with --serve', [...LIVE, ...REPORTING, 'show']]
    : flags.follow
      ? ['with --follow', [...LIVE, ...SERVING, ...REPORTING]]
      : flags.show
        ? ['with --show', [...LIVE, ...SERVING]]
        : ['without --serve', SERVING];
  const stray = idle
    .find((flag) => flags[flag] !== undefined)
    ?.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  if (stray) throw usageError('usage', `--${stray} does nothing ${mode}.`, 'Leave it out.');
  if (flags.learn && flags.update)
    throw usageError(
      'usage',
      '--learn and --update cannot be used together.',
      'Run --learn --save-rules first, and then --update.',
    );
  if (flags.saveRules && !flags.learn && !flags.ignore)
    throw usageError('usage', '--save-rules has no rules to save.', 'Add --ignore or --learn.');
}

export const replayCommand: CommandDefinition<ReplayFlags, string[]> = {
  name: 'replay',
  description: 'test a server against recordings, serve one as a mock, or show them',

  declare(command) {
    command
      .usage('[options] <file…> <target | -- command… | --serve | --show>')
      .optionsGroup('Against a server:')
      .option('--allow-calls <read-only|all|tool>', 'also call this tool, even if not read-only', each(String))
      .option('--ignore <[scope#]path>', 'let this part of an answer differ', each(String))
      .option('--learn', 'run twice, and propose rules for what varies by itself')
      .option('--save-rules', 'keep the rules of --ignore and --learn in the file')
      .option('--update', 'accept the differences into the file');
    withRedactFlag(command)
      .optionsGroup('Without a server:')
      .option('--show', 'print the timeline and the passive conformance findings')
      .option('--follow', 'with --show, print each frame as it is added to the file, until Ctrl-C')
      .option('--serve', 'answer any client from the recording')
      .option('--timing', 'with --serve, take as long as the recorded server took')
      .addOption(httpOption())
      .optionsGroup('Report and connection:');
    return withListenerFlags(withConnectionFlags(withReportFlags(command), '[files-and-target...]'));
  },

  async run(words, flags, invocation) {
    checkCombination(flags);
    return (await import('./run.ts')).runReplay(words, flags, invocation);
  },
};
