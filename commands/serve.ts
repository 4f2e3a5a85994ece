import { Option } from 'commander';
import { usageError } from '../src/common/errors.ts';
import type { Era } from '../src/protocol/revisions.ts';
import { HOST_IDS, type HostId } from '../src/targets/host-ids.ts';
import type { Address } from '../src/transport/http-listener.ts';
import type { CommandDefinition } from './command.ts';
import { address, count, DEFAULT_ADDRESS, duration, each, hostname, issuer, origin, webUrl } from './flags.ts';

export interface ServeFlags {
  printConfig?: HostId;
  http?: Address;
  watch?: boolean;
  prefix?: boolean;
  era?: Era;
  name?: string;
  store?: string;
  callTimeout?: number;
  answerTimeout?: number;
  taskTtl?: number;
  publicUrl?: URL;
  allowHost?: string[];
  allowOrigin?: string[];
  auth: boolean;
  issuer?: string[];
  audience?: string[];
  localIssuer?: boolean;
  maxSessions?: number;
  sessionTimeout?: number;
}

export const serveCommand: CommandDefinition<ServeFlags> = {
  name: 'serve',

  declare: (command) =>
    command
      .description('serve a folder of modules, on stdio or HTTP')
      .argument('[path]', 'a folder of *.mcp.ts files, or one file (default: this folder)')
      .addOption(
        new Option('--http [[host:]port]', 'listen on HTTP instead of stdio')
          .preset(DEFAULT_ADDRESS)
          .argParser(address),
      )
      .option('--watch', 'reload when a module or one of its imports changes')
      .option('--prefix', 'name tools and prompts module_method')
      .addOption(new Option('--era <era>', 'speak only this era').choices(['modern', 'legacy']))
      .option('--name <name>', "the server's name (default: the folder's)")
      .option('--store <file|redis://…>', 'where shared state is kept (default: $MCPRIG_STORE, or a file of our own)')
      .option('--call-timeout <duration>', 'the deadline of a call without @timeout (default: 55s)', duration)
      .option('--answer-timeout <duration>', 'how long a question waits for its answer (default: 15m)', duration)
      .option('--task-ttl <duration>', 'how long a task and its result last (default: 24h)', duration)
      .addOption(
        new Option('--print-config <host>', "print this server's entry for a host, and exit").choices(HOST_IDS),
      )
      .optionsGroup('With --http:')
      .option('--public-url <url>', 'the URL at which clients reach the server through a proxy', webUrl)
      .option('--allow-host <host>', 'also answer to this host name', each(hostname))
      .option('--allow-origin <origin>', 'let pages of this origin call the server', each(origin))
      .option('--issuer <url>', 'take only callers with a token from this OAuth issuer', each(issuer))
      .option('--audience <value>', "also take tokens for this audience, besides the server's URL", each(String))
      .addOption(new Option('--local-issuer', 'start an issuer on loopback, to try signing in').conflicts('issuer'))
      .addOption(
        new Option('--no-auth', 'check no caller, on any address and whatever the modules ask for').conflicts([
          'issuer',
          'localIssuer',
        ]),
      )
      .option('--max-sessions <count>', 'the most legacy sessions (default: 50000)', count)
      .option('--session-timeout <duration>', 'end a legacy session that is idle this long (default: 1h)', duration),

  async run(path, flags, { command, stopRequested }) {
    const { http, publicUrl, allowHost, allowOrigin, maxSessions, sessionTimeout } = flags;
    if (command)
      throw usageError('usage', 'serve takes no command after --.', 'Name a folder of modules, or one file.');
    if (
      !http &&
      (flags.issuer ?? flags.localIssuer ?? publicUrl ?? allowHost ?? allowOrigin ?? maxSessions ?? sessionTimeout)
    ) {
      throw usageError('usage', 'An HTTP flag was given, but the server would speak stdio.', 'Add --http.');
    }
    if (flags.audience && !flags.issuer)
      throw usageError('usage', '--audience applies only to tokens from an issuer.', 'Add --issuer.');
    if (flags.printConfig)
      return (await import('./print-config.ts')).printConfig(flags.printConfig, path ?? '.', flags);
    const { serve } = await import('../src/serve/serve.ts');
    await serve(
      {
        ...flags,
        path: path ?? '.',
        callTimeoutMs: flags.callTimeout,
        answerTimeoutMs: flags.answerTimeout,
        taskLifetimeMs: flags.taskTtl,
        sessions: { most: maxSessions, idleMs: sessionTimeout },
        http: http && {
          address: http,
          publicUrl,
          allowHosts: allowHost ?? [],
          allowOrigins: allowOrigin ?? [],
          open: !flags.auth,
          issuers: [...new Set(flags.issuer)],
          audiences: flags.audience ?? [],
          localIssuer: flags.localIssuer ?? false,
        },
      },
      stopRequested,
    );
    return undefined;
  },
};
