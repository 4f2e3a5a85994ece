import { setImmediate } from 'node:timers/promises';
import { usageError } from '../../src/common/errors.ts';
import { Workspace } from '../../src/features/explorer/workspace.ts';
import { isRecording } from '../../src/features/ui/is-recording.ts';
import { serveUi } from '../../src/features/ui/serve.ts';
import { SignInPrompt } from '../../src/features/ui/sign-in-prompt.ts';
import type { Invocation } from '../command.ts';
import { type ExplorerFlags, sessionOpener } from '../explorer/open-session.ts';
import { recorderFor } from '../flags/record.ts';
import { launch } from '../terminal/browser.ts';
import { LiveView } from '../terminal/render/live.ts';

export interface UiFlags extends ExplorerFlags {
  port?: number;
}

export async function runUi(target: string | undefined, flags: UiFlags, invocation: Invocation): Promise<undefined> {
  const { secrets, command } = invocation;
  const recording = target !== undefined && isRecording(target) ? target : undefined;
  if (recording && (command || flags.record !== undefined))
    throw usageError('usage', 'A recording has no server to start or record.', 'Give the recording alone.');
  const view = new LiveView(secrets);
  const stop = new AbortController();
  const stopped = invocation.stopRequested();
  const signIn = new SignInPrompt();
  const recorder = await recorderFor(flags, secrets, view.warning);
  const open = sessionOpener(target, flags, invocation, { view, visit: signIn.visit, recorder, signal: stop.signal });
  const openInPage: typeof open = (chosen) => {
    const opened = open(chosen);
    opened.session.howToReconnect = `Press "${'command' in opened.session.target ? 'Start it again' : 'Reconnect'}" above.`;
    return opened;
  };
  const workspace = new Workspace(openInPage, target === undefined && command === undefined, view.note);
  try {
    // Connecting loads much code, so it waits a turn: the link goes out first, and the browser starts meanwhile.
    if (!workspace.canChoose && !recording) await workspace.start(undefined, setImmediate());
    const connection = { era: flags.era, protocol: flags.protocol, timeoutMs: flags.timeout, maxTimeMs: flags.maxTime };
    const settings = { workspace, recording, signIn, secrets, connection, signal: stop.signal, warn: view.warning };
    const ui = await serveUi(flags.port ?? 0, settings);
    invocation.emit({ json: { url: ui.url }, render: () => `${ui.url}\n` });
    view.note('Whoever has this link can use the server as you. Press Ctrl-C to stop.');
    if (flags.browser) launch(ui.oneTimeUrl()).catch(() => {});
    await stopped;
    await ui.close();
  } finally {
    await workspace.close();
    stop.abort();
    recorder?.close();
  }
}
