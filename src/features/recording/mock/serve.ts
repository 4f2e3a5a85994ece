import { plural } from '../../../common/text.ts';
import type { Redactor } from '../../../secrets/redactor.ts';
import type { HttpSettings } from '../../serve/http-settings.ts';
import { bridgeToStdio } from '../bridge/stdio.ts';
import { Script } from '../script/script.ts';
import { Masker } from '../secrets/masker.ts';
import { givenValues } from '../secrets/placeholders.ts';
import { Library } from './library.ts';
import { Mock, type MockOptions } from './mock.ts';

export interface MockSettings extends Omit<MockOptions, 'given'> {
  secrets: Redactor;
  /** stdio is served without it. */
  http: HttpSettings | undefined;
}

/** Serves a recording until `stopped` or, on stdio, until the client hangs up. */
export async function serveRecording(path: string, settings: MockSettings, stopped: Promise<void>): Promise<void> {
  const library = new Library(new Script(path), new Masker(settings.secrets));
  const open = (): Mock => new Mock(library, { ...settings, given: givenValues() });
  if (!settings.http) return bridgeToStdio(open(), { stopped });
  const [{ listenUntilStopped }, { HttpBridge }] = await Promise.all([
    import('../../serve/listener.ts'),
    import('../bridge/http-bridge.ts'),
  ]);
  const banner = `Serving ${plural(library.script.conversations.size, 'recorded conversation')}`;
  const bridge = new HttpBridge(open);
  const drain = () => bridge.close();
  return listenUntilStopped(bridge, { settings: settings.http, banner, stopped, drain }).finally(drain);
}
