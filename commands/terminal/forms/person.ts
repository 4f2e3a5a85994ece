import { chalkStderr as chalk } from 'chalk';
import type { Asking } from '../../../src/client/index.ts';
import type { Person } from '../../../src/features/probe/answers.ts';
import type { Filled, FormSpec } from '../../../src/features/probe/form-fields.ts';
import { personWith } from '../../../src/features/probe/form-prompter.ts';
import type { LiveView } from '../render/live.ts';
import { isCi, withInk } from '../with-ink.ts';

export const canAsk = (): boolean => process.stdin.isTTY && process.stderr.isTTY && !isCi();

/** The user, if there is a terminal to ask on. Ink loads only when a form is shown. */
export function personAtTerminal(view: LiveView): Person | undefined {
  if (!canAsk()) return undefined;
  let turn: Promise<unknown> = Promise.resolve();

  // A legacy server can ask several things at once.
  function show(spec: FormSpec, { signal }: Asking): Promise<Filled> {
    const filled = turn.then(async () => {
      const { fillIn } = await withInk(() => import('./form.tsx'));
      signal.throwIfAborted();
      return view.aside(() => fillIn({ ...spec, title: chalk.bold(spec.title) }, signal));
    });
    turn = filled.catch(() => {});
    return filled;
  }

  return personWith(show);
}
