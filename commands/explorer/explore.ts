// Runs `probe -i`: connects, shows the explorer, and closes.
import type { Browser } from '../../src/auth/client/options.ts';
import { usageError } from '../../src/common/errors.ts';
import { installFirst } from '../../src/targets/install-first.ts';
import type { Invocation, Output } from '../command.ts';
import { browserIfInteractive } from '../flags/connection.ts';
import { recorderFor } from '../flags/record.ts';
import { LiveView } from '../terminal/render/live.ts';
import { withInk } from '../terminal/with-ink.ts';
import { type ExplorerFlags, sessionOpener } from './open-session.ts';
import type { ScreenControl } from './terminal.tsx';

/** React reads NODE_ENV as it loads, to pick its production build. A server that we start must not inherit it. */
async function loadScreens(): Promise<typeof import('./terminal.tsx')> {
  const { NODE_ENV } = process.env;
  process.env.NODE_ENV = 'production';
  try {
    return await withInk(() => import('./terminal.tsx'));
  } finally {
    if (NODE_ENV === undefined) delete process.env.NODE_ENV;
    else process.env.NODE_ENV = NODE_ENV;
  }
}

export async function explore(
  target: string | undefined,
  flags: ExplorerFlags,
  invocation: Invocation,
  signal: AbortSignal,
): Promise<Output | undefined> {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb')
    throw usageError(
      'explorer.no-terminal',
      'The explorer needs a terminal for both its input and its output.',
      'Run it with no pipe or redirection. In a script, leave out -i and use --call, --read or --prompt.',
    );
  const view = new LiveView(invocation.secrets);
  const screen: ScreenControl = { suspend: (work) => work() };
  const browser = browserIfInteractive(flags);
  // A sign-in prints a link and reads a URL on the normal screen.
  const visit: Browser | undefined = browser && ((page, over) => screen.suspend(async () => browser(page, over)));
  const hasTarget = target !== undefined || invocation.command !== undefined;
  const recorder = await recorderFor(flags, invocation.secrets, view.warning);
  const open = sessionOpener(target, flags, invocation, { view, visit, recorder, signal });
  try {
    const chosen = hasTarget ? undefined : await (await import('./choose-server.ts')).chooseServer(view, signal);
    if (!hasTarget && chosen === undefined) return undefined;
    const { session, inputRequests } = open(chosen);
    await installFirst(session.target, view.note);
    return await view.suspend(async () => {
      // Connect first, so that a failure is reported as usual, on the normal screen.
      await session.connect();
      try {
        const copied = await (await loadScreens()).show(session, inputRequests, screen, signal);
        return { json: copied, render: () => copied.map((command) => `${command}\n`).join('') };
      } finally {
        await session.close();
      }
    });
  } finally {
    recorder?.close();
  }
}
