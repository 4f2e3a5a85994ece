import { chalkStderr as chalk } from 'chalk';
import type { Asking, ElicitationAnswer } from '../../../src/client/index.ts';
import type { Person } from '../../../src/features/probe/answers.ts';
import { fieldsOf } from '../../../src/features/probe/form-fields.ts';
import { samplingLines } from '../../../src/features/probe/unanswered.ts';
import type { LiveView } from '../render/live.ts';
import { isCi, withInk } from '../with-ink.ts';
import type { Filled, FormSpec } from './form.tsx';

const REPLY_FORM = { properties: { reply: { type: 'string', title: 'Reply as the model' } }, required: ['reply'] };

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

/** Puts each kind of question as a form. */
export function personWith(show: (spec: FormSpec, asking: Asking) => Promise<Filled>): Person {
  return {
    async form({ message, requestedSchema }, known, asking) {
      const { action, values } = await show(
        { kind: 'form', title: 'The server asks:', body: message, fields: fieldsOf(requestedSchema), known },
        asking,
      );
      return action === 'accept' ? { action, content: values as ElicitationAnswer['content'] } : { action };
    },
    async url({ message, url }, asking) {
      const { href, host } = new URL(url);
      const caution = host.includes('xn--') ? ' (its name has letters that may only look familiar)' : '';
      const title = `The server asks you to open a page on ${host}${caution}:`;
      const { action } = await show({ kind: 'url', title, body: `${message}\n${href}`, fields: [] }, asking);
      return { action };
    },
    async sampling(question, asking) {
      const body = samplingLines(question).join('\n');
      const { action, values } = await show(
        { kind: 'sampling', title: "The server asks for a model's reply to:", body, fields: fieldsOf(REPLY_FORM) },
        asking,
      );
      return action === 'accept' ? String(values.reply) : undefined;
    },
  };
}
