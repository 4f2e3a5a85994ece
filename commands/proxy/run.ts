import { messageOf, usageError } from '../../src/common/errors.ts';
import { absoluteAsGiven } from '../../src/common/given-path.ts';
import { plural } from '../../src/common/text.ts';
import { compose } from '../../src/features/proxy/compose.ts';
import { proxy } from '../../src/features/proxy/proxy.ts';
import { serverUpstream } from '../../src/features/proxy/server/upstream.ts';
import { type ProxiedTarget, proxiedTargets } from '../../src/features/proxy/targets.ts';
import { readableLog } from '../../src/telemetry/log-format.ts';
import { missingCommand } from '../../src/transport/find-program.ts';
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

function enter(folder: string): void {
  const path = absoluteAsGiven(folder);
  try {
    process.chdir(path);
  } catch (error) {
    throw usageError('target.cwd', `The folder ${path} cannot be used: ${messageOf(error)}`, 'Correct --directory.');
  }
  process.env.PWD = path;
}

export async function runProxy(
  words: string[],
  flags: ProxyFlags,
  invocation: Invocation,
): Promise<Output | undefined> {
  const { command, secrets, stopRequested } = invocation;
  const { maxSessions, sessionTimeout: idleMs, answerTimeout: answerMs } = flags;
  if (flags.directory !== undefined) enter(flags.directory);
  const http = httpSettingsOf(flags, maxSessions, idleMs);
  const view = new LiveView(secrets);
  // On HTTP, --issuer is the listener's, and no caller may open a browser on this machine.
  const targetFlags = { ...flags, ...(http ? { issuer: undefined } : signInUnderHost(flags)), command };
  const servers = proxiedTargets(words, targetFlags, { secrets, http, warn: view.warning });
  const upstreamOf = (server: ProxiedTarget) => {
    const { name, target } = server;
    const onWarning = (message: string) => view.warning(name ? `${name}: ${message}` : message);
    const onWire = flags.trace ? view.wire : stderrOf(server, view);
    return serverUpstream(target, { ...connectOptionsOf(flags, view), onWarning, onWire }, name);
  };
  // It starts nothing, and refuses a policy that a printed entry could not start with.
  const open = await compose(servers, upstreamOf, flags, view.warning);
  if (flags.printConfig) {
    const { printConfig } = await import('./print-config.ts');
    return printConfig(flags.printConfig, words, servers, flags, invocation, view.warning);
  }
  const missing = servers.flatMap(({ target }) => ('command' in target && missingCommand(target)) || []);
  if (missing.length === servers.length) throw missing[0];
  for (const { message, fix } of missing) view.warning(`${message} ${fix}`);

  const recorder = await recorderFor(flags, secrets, view.warning);
  const title = plural(servers.length, 'server');
  await proxy(open, { http, title, secrets, recorder, maxSessions, idleMs, answerMs }, stopRequested());
  recorder?.close();
  return undefined;
}
