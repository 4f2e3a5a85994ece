// Where a server's questions wait for the user.

import { unlessAborted } from '../../client/connection/waiting.ts';
import type { Asking } from '../../client/index.ts';
import { textOf } from '../../common/text.ts';
import type { Person } from '../probe/answers.ts';
import { learnSecrets } from '../probe/arguments.ts';
import type { Filled, FormSpec } from '../probe/form-fields.ts';
import { personWith } from '../probe/form-prompter.ts';
import type { ExplorerSession } from './session.ts';

export interface Waiting {
  spec: FormSpec;
  answer(filled: Filled): void;
}

/** The `--answer` values that say the same, or nothing if only a person can. */
function answersFor({ kind = 'form' }: FormSpec, { action, values }: Filled, { key }: Asking): string[] | undefined {
  if (kind === 'url') return [`${key ?? kind}=${action}`];
  if (action !== 'accept') return undefined;
  if (kind === 'sampling') return [`${key ?? kind}=${values.reply}`];
  const answers = Object.entries(values).map(
    ([name, value]) => `${key && key !== name ? `${key}.` : ''}${name}=${textOf(value)}`,
  );
  return answers.length > 0 ? answers : [`${key ?? kind}={}`];
}

export class Desk {
  readonly waiting: Waiting[] = [];
  readonly person: Person = personWith((spec, asking) => this.#show(spec, asking));
  session: ExplorerSession | undefined;

  async #show(spec: FormSpec, asking: Asking): Promise<Filled> {
    // A question does not say which call it belongs to, unless it comes from a task.
    const running = this.session?.runs.filter((run) => run.isRunning && run.task?.taskId === asking.taskId) ?? [];
    const run = running.length === 1 ? running[0] : undefined;
    const title = run ? `${spec.title.replace(/:$/, '')}, during ${run.request.action.name}:` : spec.title;
    const waiting: Waiting = { spec: spec.kind === 'form' ? { ...spec, title } : spec, answer: () => {} };
    const answered = new Promise<Filled>((resolve) => {
      waiting.answer = resolve;
    });
    this.waiting.push(waiting);
    this.session?.onChange();
    try {
      const filled = await unlessAborted(asking.signal, answered);
      for (const { name, schema } of spec.fields)
        if (this.session) learnSecrets(filled.values[name], schema, this.session.credentials, name);
      run?.answered.push({ question: spec.body, action: filled.action, answers: answersFor(spec, filled, asking) });
      return filled;
    } finally {
      this.waiting.splice(this.waiting.indexOf(waiting), 1);
      this.session?.onChange();
    }
  }
}
