import { Option } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import { HOST_IDS } from '../../src/hosts/hosts.ts';
import type { CommandDefinition } from '../command.ts';
import { count, duration, each, once, withConfigFlags, withConnectionFlags } from '../flags/connection.ts';
import { httpOption, withListenerFlags } from '../flags/listener.ts';
import { withRecordFlags } from '../flags/record.ts';
import type { ProxyFlags } from './flags.ts';

const TARGETS = "URLs, module files or folders, or names in a host's config; NAME=target sets a server's prefix";

const URL_IS_ENOUGH = "Give only the server's URL. Its transport is detected.";

export const proxyCommand: CommandDefinition<ProxyFlags, string[]> = {
  name: 'proxy',
  description: 'put any server in front of any host',

  // The flags of other bridges.
  optionHints: {
    '--port': 'To listen on a port, write --http PORT.',
    '--host': 'To listen on an address, write --http HOST:PORT.',
    '--stdio': 'A command goes after --, as in: mcprig proxy --http 3000 -- node server.js',
    '--sse': URL_IS_ENOUGH,
    '--streamableHttp': URL_IS_ENOUGH,
    '--transport': URL_IS_ENOUGH,
    '--outputTransport': 'A host is served on stdio, or with --http PORT on Streamable HTTP.',
  },

  declare(command) {
    withConfigFlags(command.usage('[options] [target…] [-- command…]').addOption(httpOption()))
      .option('--directory <folder>', 'run as if started in this folder', once)
      .option('--include <glob>', 'offer only the tools whose names match', each(String))
      .option('--exclude <glob>', 'do not offer the tools whose names match', each(String))
      .option('--read-only', 'offer only the tools that are marked read-only')
      .option('--lock <file>', 'withhold what is new or has changed since mcprig pin wrote this lock', once)
      .option('--answer-timeout <duration>', 'how long to hold a call for input from a host (default: 15m)', duration)
      .addOption(
        new Option('--print-config <host>', "print this proxy's entry for a host, and exit").choices(HOST_IDS),
      );
    withListenerFlags(withConnectionFlags(withRecordFlags(command), '[targets...]', TARGETS))
      .option('--max-sessions <count>', 'the most legacy sessions (default: 200)', count)
      .option(
        '--session-timeout <duration>',
        'end a session or a caller that is idle this long (default: 30m)',
        duration,
      );
    for (const option of command.options) {
      if (option.long === '--timeout') option.description = 'how long a server may take to start (default: 60s)';
      if (option.long === '--era') {
        option.description = "which era to speak to a server (default: the host's, if the server has it)";
        option.default(undefined);
        command.setOptionValueWithSource('era', undefined, 'default');
      }
      // `run` refuses it, with the reason.
      if (option.long === '--max-time') option.hideHelp();
    }
    return command;
  },

  async run(words, flags, invocation) {
    if (flags.maxTime)
      throw usageError('usage', 'proxy leaves the deadline of a call to the host.', 'Leave out --max-time.');
    return (await import('./run.ts')).runProxy(words, flags, invocation);
  },
};
