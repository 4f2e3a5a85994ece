import { settlesWithin } from '../../../common/eventually.ts';
import { limits } from '../../../common/limits.ts';
import { plural } from '../../../common/text.ts';
import type { Era } from '../../../protocol/revisions.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import { Dispatcher } from '../../../server/dispatch/dispatcher.ts';
import { serveStdio } from '../../../server/stdio.ts';
import type { HttpSettings } from '../../serve/http-settings.ts';
import { Script } from '../script/script.ts';
import { Masker } from '../secrets/masker.ts';
import { givenValues } from '../secrets/placeholders.ts';
import { type MockOptions, RecordingProvider } from './provider.ts';
import { RequestIndex } from './request-index.ts';

interface MockSettings extends Omit<MockOptions, 'given'> {
  /** Both eras are served without one. */
  era: Era | undefined;
  secrets: Redactor;
  /** stdio is served without it. */
  http: HttpSettings | undefined;
}

const LAST_WRITES_MS = 1_000;

/** Serves a recording until `stopped` or, on stdio, until the client closes stdin. */
export async function serveRecording(path: string, settings: MockSettings, stopped: Promise<void>): Promise<void> {
  const index = new RequestIndex(new Script(path), new Masker(settings.secrets));
  const dispatcher = new Dispatcher(
    { era: settings.era, sessions: { evictAt: limits.bridgedSessions } },
    ({ streams }) => new RecordingProvider(index, { ...settings, given: givenValues() }, streams),
  );
  const drain = () => dispatcher.drain({ callMs: 0, taskMs: 0 });
  try {
    if (settings.http) {
      const [{ listenUntilStopped }, { mcpEndpoint }] = await Promise.all([
        import('../../serve/listener.ts'),
        import('../../../server/http/mcp-endpoint.ts'),
      ]);
      const banner = `Serving ${plural(index.script.conversations.size, 'recorded conversation')}`;
      return await listenUntilStopped(mcpEndpoint(dispatcher), { settings: settings.http, banner, stopped, drain });
    }
    const { disconnected, drained } = serveStdio(dispatcher, process.stdin, process.stdout);
    // After stdin closes every call is still answered, unless a signal arrives too.
    await Promise.race([stopped, disconnected.then(() => dispatcher.drain({ taskMs: 0 })).then(drained)]);
    await drain();
    await settlesWithin(LAST_WRITES_MS, drained());
  } finally {
    await dispatcher.close();
  }
}
