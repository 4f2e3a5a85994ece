import { Option } from 'commander';
import { usageError } from '../../src/common/errors.ts';
import { HOST_IDS } from '../../src/hosts/hosts.ts';
import type { CommandDefinition } from '../command.ts';
import { count, duration, each, webhookOrigin } from '../flags/connection.ts';
import { httpOption, httpSettingsOf, withListenerFlags } from '../flags/listener.ts';
import type { ServeFlags } from './flags.ts';

export const serveCommand: CommandDefinition<ServeFlags> = {
  name: 'serve',
  description: 'serve a folder of modules, on stdio or HTTP',

  declare: (command) =>
    withListenerFlags(
      command
        .argument('[path]', 'a folder of *.mcp.ts files, or one file (default: this folder)')
        .addOption(httpOption())
        .option('--watch', 'reload when a module, one of its imports or a skill changes')
        .option('--prefix', 'name tools and prompts module_method')
        .option('--skills <folder>', 'serve the skills in this folder (default: mcprig.skills in package.json)')
        .option('--no-install', 'refuse to start if a package that a module declares is missing')
        .addOption(
          new Option('--install-only', 'install those packages and exit, without running a module').conflicts([
            'install',
            'watch',
          ]),
        )
        .option('--schedule', 'run @scheduled methods, once across the instances on a store')
        .option(
          '--allow-webhook <origin>',
          'deliver webhooks to this private origin, on any port unless it has one',
          each(webhookOrigin),
        )
        .addOption(new Option('--era <era>', 'speak only this era').choices(['modern', 'legacy']))
        .option('--name <name>', "the server's name (default: the folder's)")
        .option('--store <file|redis://…>', 'where shared state is kept (default: $MCPRIG_STORE, or a file of our own)')
        .option('--call-timeout <duration>', 'the deadline of a call without @timeout (default: 55s)', duration)
        .option('--answer-timeout <duration>', 'how long to wait for input from a client (default: 15m)', duration)
        .option('--task-ttl <duration>', 'how long a task and its result last (default: 24h)', duration)
        .addOption(
          new Option('--print-config <host>', "print this server's entry for a host, and exit").choices(HOST_IDS),
        ),
    )
      .addOption(
        new Option('--workers <count|auto>', 'serve on this many processes, or on one for each core')
          .argParser((text) => (text === 'auto' ? text : count(text)))
          .conflicts('installOnly'),
      )
      .option('--max-sessions <count>', 'the most legacy sessions (default: 50000)', count)
      .option('--session-timeout <duration>', 'end a legacy session that is idle this long (default: 1h)', duration),

  async run(path, flags, { command, stopRequested }) {
    const { maxSessions, sessionTimeout } = flags;
    if (command)
      throw usageError('usage', 'serve takes no command after --.', 'Name a folder of modules, or one file.');
    const http = httpSettingsOf(flags, maxSessions, sessionTimeout);
    if (flags.printConfig)
      return (await import('./print-config.ts')).printConfig(flags.printConfig, path ?? '.', flags);
    const { serve } = await import('../../src/features/serve/serve.ts');
    const run = flags.workers
      ? (await import('../../src/features/serve/workers/workers.ts')).withWorkers(flags.workers, serve)
      : serve;
    await run(
      {
        ...flags,
        path: path ?? '.',
        noInstall: !flags.install,
        callTimeoutMs: flags.callTimeout,
        answerTimeoutMs: flags.answerTimeout,
        taskLifetimeMs: flags.taskTtl,
        sessions: { most: maxSessions, idleMs: sessionTimeout },
        http,
      },
      stopRequested,
    );
    return undefined;
  },
};
