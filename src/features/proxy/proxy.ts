import { settlesWithin } from '../../common/eventually.ts';
import { limits } from '../../common/limits.ts';
import { isRegistryName } from '../../protocol/server-card.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { Dispatcher } from '../../server/dispatch/dispatcher.ts';
import type { CardSource } from '../../server/http/card.ts';
import { ServerLog } from '../../server/log.ts';
import { serveStdio } from '../../server/stdio.ts';
import { recordedEndpoint } from '../recording/record/endpoint.ts';
import type { Recorder } from '../recording/record/recorder.ts';
import type { HttpSettings } from '../serve/http-settings.ts';
import { SERVER_INFO } from './aggregate/description.ts';
import { ProxyProvider, type ProxyTimes } from './provider.ts';
import type { OpenUpstream } from './upstream.ts';

export interface ProxySettings extends ProxyTimes {
  /** stdio is served without it. */
  http: HttpSettings | undefined;
  /** What is served, for the line that names the URL. */
  title: string;
  maxSessions?: number | undefined;
  /** Knows the servers' credentials, which the log must not repeat. */
  secrets: Redactor;
  /** Gets the messages between hosts and the proxy. */
  recorder?: Recorder | undefined;
}

const LAST_WRITES_MS = 1_000;
/** A host that closes our input sends SIGTERM, and then SIGKILL, within seconds. */
const CALL_GRACE_AFTER_EOF_MS = 5_000;

/** A server's own card is never passed on, since it has that server's address. Its name may have that too. */
const cardOf = ({ provider: { info }, revisions }: Dispatcher): CardSource => ({
  info: {
    name: isRegistryName(String(info.name)) ? info.name : SERVER_INFO.name,
    version: String(info.version ?? '0.0.0'),
  },
  revisions,
  description: 'An MCP proxy.',
});

/** Serves `open` until `stopped` or, on stdio, until the host closes stdin. */
export async function proxy(open: OpenUpstream, settings: ProxySettings, stopped: Promise<void>): Promise<void> {
  const {
    http,
    secrets,
    recorder,
    maxSessions: most = limits.upstreamConnections,
    idleMs = limits.upstreamIdleMs,
  } = settings;
  const policy = http && new (await import('../../auth/resource-server/auth-policy.ts')).AuthPolicy(http);
  const log = new ServerLog(undefined, secrets);
  log.readSettings();
  // Few clients end their sessions. Where nobody signs in, the oldest makes room, so that they lock nobody out.
  const sessions = policy?.isEnabled ? { most, idleMs } : { most: most + 1, idleMs, evictAt: most };
  const dispatcher = new Dispatcher({ log, sessions }, (services) => new ProxyProvider(open, services, settings));
  try {
    if (http && policy) {
      const [{ listenUntilStopped }, { mcpEndpoint }] = await Promise.all([
        import('../serve/listener.ts'),
        import('../../server/http/mcp-endpoint.ts'),
      ]);
      const banner = `Proxying ${settings.title}${policy.isEnabled ? '' : ', without authentication, so callers may share state,'}`;
      const drain = () => dispatcher.drain({ callMs: limits.drainMs, taskMs: 0 });
      const served = mcpEndpoint(dispatcher, { card: () => cardOf(dispatcher) });
      const endpoint = recorder ? recordedEndpoint(served, recorder) : served;
      return await listenUntilStopped(endpoint, { settings: http, policy, log, banner, stopped, drain });
    }
    const { disconnected, drained } = serveStdio(
      dispatcher,
      process.stdin,
      process.stdout,
      recorder?.conversation('stdio'),
    );
    await Promise.race([
      stopped,
      disconnected.then(() => dispatcher.drain({ callMs: CALL_GRACE_AFTER_EOF_MS, taskMs: 0 })),
    ]);
    await dispatcher.drain({ callMs: 0, taskMs: 0 });
    await settlesWithin(LAST_WRITES_MS, drained());
  } finally {
    await Promise.all([dispatcher.provider.close(), dispatcher.close()]);
  }
}
