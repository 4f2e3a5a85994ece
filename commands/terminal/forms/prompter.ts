import { chalkStderr as chalk } from 'chalk';
import type { Prompter } from '../../../src/features/probe/answers.ts';
import type { LiveView } from '../render/live.ts';
import { isCi, withInk } from '../with-ink.ts';

export const canPrompt = (): boolean => process.stdin.isTTY && process.stderr.isTTY && !isCi();

/** Prompts on the terminal, or undefined if there is none. Ink loads only when a form is shown. */
export function terminalPrompter(view: LiveView): Prompter | undefined {
  if (!canPrompt()) return undefined;
  let queue: Promise<unknown> = Promise.resolve();

  // One form at a time: a legacy server can send several input requests at once.
  return (spec, { signal }) => {
    const filled = queue.then(async () => {
      const { fillIn } = await withInk(() => import('./form.tsx'));
      signal.throwIfAborted();
      return view.suspend(() => fillIn({ ...spec, title: chalk.bold(spec.title) }, signal));
    });
    queue = filled.catch(() => {});
    return filled;
  };
}
