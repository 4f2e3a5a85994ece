// Runs `probe -i`: connects, shows the explorer, and closes.
import type { Browser } from '../../src/auth/client/options.ts';
import type { ConnectOptions } from '../../src/client/index.ts';
import { usageError } from '../../src/common/errors.ts';
import { InputRequestQueue } from '../../src/features/explorer/input-request-queue.ts';
import { ExplorerSession } from '../../src/features/explorer/session.ts';
import type { Prompter } from '../../src/features/probe/answers.ts';
import type { Redactor } from '../../src/secrets/redactor.ts';
import type { ParsedTarget } from '../../src/targets/target.ts';
import type { Output } from '../command.ts';
import type { RecordFlags } from '../flags/record.ts';
import { withInk } from '../terminal/with-ink.ts';
import type { ScreenControl } from './terminal.tsx';

export interface ExplorerLauncher {
  /** Shows input requests inside the explorer. */
  prompter: Prompter;
  /** Suspends the explorer during a sign-in, which prints a link and reads a URL on the normal screen. */
  suspendDuring(visit: Browser): Browser;
  run(target: ParsedTarget, options: ConnectOptions & { signal: AbortSignal }, secrets: Redactor): Promise<Output>;
}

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

export function prepareExplorer({ record }: RecordFlags): ExplorerLauncher {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb')
    throw usageError(
      'explorer.no-terminal',
      'The explorer needs a terminal for both its input and its output.',
      'Run it with no pipe or redirection. In a script, leave out -i and use --call, --read or --prompt.',
    );
  const inputRequests = new InputRequestQueue();
  const screen: ScreenControl = { suspend: (work) => work() };
  return {
    prompter: inputRequests.prompter,
    suspendDuring: (visit) => (page, signal) => screen.suspend(async () => visit(page, signal)),
    async run(target, options, secrets) {
      const session = new ExplorerSession(target, options, secrets);
      inputRequests.session = session;
      session.wire.path = record;
      // Connect first, so that a failure is reported as usual, on the normal screen.
      await session.connect();
      try {
        const copied = await (await loadScreens()).show(session, inputRequests, screen, options.signal);
        return { json: copied, render: () => copied.map((command) => `${command}\n`).join('') };
      } finally {
        await session.close();
      }
    },
  };
}
