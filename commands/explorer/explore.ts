// `probe -i`, from its first connection to its last.
import type { Browser } from '../../src/auth/client/options.ts';
import type { ConnectOptions } from '../../src/client/index.ts';
import { usageError } from '../../src/common/errors.ts';
import { Desk } from '../../src/features/explorer/input-request-queue.ts';
import { ExplorerSession } from '../../src/features/explorer/session.ts';
import type { Person } from '../../src/features/probe/answers.ts';
import type { Redactor } from '../../src/secrets/redactor.ts';
import type { ParsedTarget } from '../../src/targets/target.ts';
import type { Output } from '../command.ts';
import type { RecordFlags } from '../flags/record.ts';
import { withInk } from '../terminal/with-ink.ts';
import type { ScreenControl } from './terminal.tsx';

export interface Exploration {
  /** Answers in the explorer's own screen. */
  person: Person;
  /** A sign-in has a link to show and an address to read, so the explorer makes way for it. */
  makingWayFor(visit: Browser): Browser;
  run(target: ParsedTarget, options: ConnectOptions & { signal: AbortSignal }, secrets: Redactor): Promise<Output>;
}

/** React picks its fast build by this variable as it loads. A server that we start must not inherit it. */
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

export function exploration({ record }: RecordFlags): Exploration {
  if (!process.stdin.isTTY || !process.stdout.isTTY || process.env.TERM === 'dumb')
    throw usageError(
      'explorer.no-terminal',
      'The explorer needs a terminal for both its input and its output.',
      'Run it with no pipe or redirection. In a script, leave out -i and use --call, --read or --prompt.',
    );
  const desk = new Desk();
  const screen: ScreenControl = { suspend: (work) => work() };
  return {
    person: desk.person,
    makingWayFor: (visit) => (page, signal) => screen.suspend(async () => visit(page, signal)),
    async run(target, options, secrets) {
      const session = new ExplorerSession(target, options, secrets);
      desk.session = session;
      session.wire.path = record;
      // A server that cannot be reached is an ordinary failure, on the ordinary screen.
      await session.connect();
      try {
        const copied = await (await loadScreens()).show(session, desk, screen, options.signal);
        return { json: copied, render: () => copied.map((command) => `${command}\n`).join('') };
      } finally {
        await session.close();
      }
    },
  };
}
