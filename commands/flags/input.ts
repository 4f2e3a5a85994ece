// The flags for what a server sends during a call: its log messages and its input requests.
import { type Command, Option } from 'commander';
import { LOG_LEVELS, type LogLevel } from '../../src/protocol/log-levels.ts';
import { count, each } from './connection.ts';

export interface InputFlags {
  logLevel?: LogLevel;
  answer?: string[];
  decline?: boolean;
  sample?: boolean;
  root?: string[];
  maxRounds?: number;
}

export const withInputFlags = (command: Command): Command =>
  command
    .addOption(
      new Option('--log-level <level>', "show the server's log messages from this level up").choices(LOG_LEVELS),
    )
    .optionsGroup('Input requests (elicitation, sampling and roots):')
    .option('--answer <name=value>', 'answer by field name, request key or key.field', each(String))
    .option('--decline', 'decline every input request that has no --answer')
    .option('--sample', 'answer sampling requests with the provider in $MCPRIG_SAMPLING_*, at your expense')
    .option('--root <folder>', 'offer this folder as a root', each(String))
    .option('--max-rounds <count>', 'the maximum rounds of input requests in a call (default: 20)', count);
