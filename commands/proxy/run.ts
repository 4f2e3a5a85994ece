import { plural } from '../../src/common/text.ts';
import { compose } from '../../src/features/proxy/compose.ts';
import { proxy } from '../../src/features/proxy/proxy.ts';
import { serverUpstream } from '../../src/features/proxy/server/upstream.ts';
import { type ProxiedTarget, proxiedTargets } from '../../src/features/proxy/targets.ts';
import { readableLog } from '../../src/telemetry/log-format.ts';
import type { Tap } from '../../src/transport/transport.ts';
import type { Invocation, Output } from '../command.ts';
import { connectOptionsOf, signInUnderHost } from '../flags/connection.ts';
import { httpSettingsOf } from '../flags/listener.ts';
import { recorderFor } from '../flags/record.ts';
import { LiveView } from '../terminal/render/live.ts';
import type { ProxyFlags } from './flags.ts';

/** Shows a command's stderr, under its name if there are several. */
const stderrOf = ({ name, target }: ProxiedTarget, view: LiveView): Tap | undefined =>
  'command' in target
    ? (event) => event.kind === 'stderr' && view.note(`${name ? `${name}: ` : ''}${readableLog(event.text)}`)
    : undefined;

export async function runProxy(
  words: string[],
  flags: ProxyFlags,
  invocation: Invocation,
): Promise<Output | undefined> {
  const { command, secrets, stopRequested } = invocation;
  const { maxSessions, sessionTimeout: idleMs, answerTimeout: answerMs } = flags;
  const http = httpSettingsOf(flags, maxSessions, idleMs);
  const view = new LiveView(secrets);
  // On HTTP, --issuer is the listener's, and no caller may open a browser on this machine.
  const targetFlags = { ...flags, ...(http ? { issuer: undefined } : signInUnderHost(flags)), command };
  const servers = proxiedTargets(words, targetFlags, { secrets, http, warn: view.warning });
  if (flags.printConfig)
    return (await import('./print-config.ts')).printConfig(flags.printConfig, words, servers, flags, invocation);

  const upstreamOf = (server: ProxiedTarget) =>
    serverUpstream(server.target, {
      ...connectOptionsOf(flags, view),
      onWire: flags.trace ? view.wire : stderrOf(server, view),
    });
  const open = await compose(servers, upstreamOf, flags, view.warning);
  const recorder = await recorderFor(flags, secrets, view.warning);
  const title = plural(servers.length, 'server');
  await proxy(open, { http, title, secrets, recorder, maxSessions, idleMs, answerMs }, stopRequested());
  recorder?.close();
  return undefined;
}
