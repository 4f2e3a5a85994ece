import { Option } from 'commander';
import { usageError } from '../src/common/errors.ts';
import { LOG_LEVELS, type LogLevel } from '../src/protocol/log-levels.ts';
import type { CommandDefinition } from './command.ts';
import { type ConnectionFlags, each, withConnectionFlags } from './flags.ts';

export interface ProbeFlags extends ConnectionFlags {
  call?: string;
  read?: string;
  prompt?: string;
  arg?: string[];
  args?: string;
  logLevel?: LogLevel;
  resend?: boolean;
}

export const probeCommand: CommandDefinition<ProbeFlags> = {
  name: 'probe',

  declare: (command) =>
    withConnectionFlags(
      command
        .description('show what a server offers, or use one of its tools, resources or prompts')
        .usage('[options] <target | -- command…>')
        .addOption(new Option('--call <tool>', 'call a tool').conflicts(['read', 'prompt']))
        .addOption(new Option('--read <uri>', 'read a resource').conflicts('prompt'))
        .option('--prompt <name>', 'get a prompt')
        .option('--arg <name=value>', "an argument, typed by the tool's schema", each(String))
        .option('--args <json|@file|->', 'all arguments, as one JSON object')
        .addOption(
          new Option('--log-level <level>', "show the server's log messages from this level up").choices(LOG_LEVELS),
        )
        .option('--resend', 'send a tool call once more if its stream breaks, although it may run twice'),
    ),

  async run(target, flags, invocation) {
    if ((flags.arg ?? flags.args) !== undefined && (flags.call ?? flags.prompt) === undefined) {
      throw usageError('usage', 'Arguments were given, but nothing takes them.', 'Add --call or --prompt.');
    }
    return (await import('./probe-run.ts')).runProbe(target, flags, invocation);
  },
};
