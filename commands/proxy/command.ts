import { usageError } from '../../src/common/errors.ts';
import type { WireEvent } from '../../src/transport/transport.ts';
import type { CommandDefinition } from '../command.ts';
import {
  type ConnectionFlags,
  connectOptionsOf,
  count,
  duration,
  signInUnderHost,
  withConnectionFlags,
} from '../flags/connection.ts';
import { httpOption, httpSettingsOf, type ListenerFlags, withListenerFlags } from '../flags/listener.ts';

type Flags = ConnectionFlags &
  ListenerFlags & { answerTimeout?: number; maxSessions?: number; sessionTimeout?: number };

export const proxyCommand: CommandDefinition<Flags> = {
  name: 'proxy',
  description: 'put any server in front of any host',

  declare(command) {
    withListenerFlags(
      withConnectionFlags(
        command
          .usage('[options] <target | -- command…>')
          .addOption(httpOption())
          .option(
            '--answer-timeout <duration>',
            'how long to hold a call for input from a host (default: 15m)',
            duration,
          ),
      ),
    )
      .option('--max-sessions <count>', 'the most legacy sessions (default: 200)', count)
      .option(
        '--session-timeout <duration>',
        'end a session or a caller that is idle this long (default: 30m)',
        duration,
      );
    for (const option of command.options) {
      if (option.long === '--timeout') option.description = 'how long a server may take to start (default: 60s)';
      // `run` refuses it, with the reason.
      if (option.long === '--max-time') option.hideHelp();
    }
    return command;
  },

  async run(word, flags, { command, secrets, stopRequested }) {
    if (flags.maxTime)
      throw usageError('usage', 'proxy leaves the deadline of a call to the host.', 'Leave out --max-time.');
    const { maxSessions, sessionTimeout: idleMs, answerTimeout: answerMs } = flags;
    const http = httpSettingsOf(flags, maxSessions, idleMs);
    const [{ parseTarget }, { refuseSelfReference }, { serverUpstream }, { proxy }, { LiveView }] = await Promise.all([
      import('../../src/targets/target.ts'),
      import('../../src/targets/self-reference.ts'),
      import('../../src/features/proxy/server/upstream.ts'),
      import('../../src/features/proxy/proxy.ts'),
      import('../terminal/render/live.ts'),
    ]);
    // On HTTP, --issuer is the listener's, and no caller may open a browser on this machine.
    const signIn = http ? { issuer: undefined } : signInUnderHost(flags);
    const target = refuseSelfReference(parseTarget({ ...flags, ...signIn, target: word, command }, secrets), http);
    const view = new LiveView(secrets);
    const onWire = flags.trace
      ? view.wire
      : 'command' in target
        ? (event: WireEvent) => view.serverLog(event)
        : undefined;
    const open = serverUpstream(target, { ...connectOptionsOf(flags, view), onWire });
    await proxy(open, { http, title: '1 server', secrets, maxSessions, idleMs, answerMs }, stopRequested());
    return undefined;
  },
};
