import chalk from 'chalk';
import { oneLine, printable } from '../../src/common/text.ts';
import type { Filled, FormSpec } from '../../src/features/probe/form-fields.ts';
import { keysAt } from '../terminal/forms/form.tsx';
import { atStep, type FormState } from '../terminal/forms/state.ts';
import { CurrentField, Fixed, fieldRows, fill } from './filling.tsx';
import type { Stroke } from './keys.ts';
import { firstRows, Page } from './page.ts';
import { type Screen, type Size, Yielding } from './screen.tsx';

const BODY_ROWS = 3;

/** A form that the server, or the explorer itself, wants filled in. */
export class Question implements Screen {
  readonly takesText = true;
  readonly #spec: FormSpec;
  readonly #body: string;
  readonly #onDone: (filled: Filled) => void;
  readonly #page = new Page();
  #form: FormState;

  constructor(spec: FormSpec, onDone: (filled: Filled) => void) {
    this.#spec = spec;
    this.#body = printable(spec.body);
    this.#onDone = onDone;
    this.#form = atStep(spec.fields, spec.known ?? {}, 0);
  }

  press(stroke: Stroke): boolean {
    if (stroke === 'page-up' || stroke === 'page-down') return this.#page.scroll(stroke);
    this.#form = fill(this.#form, stroke);
    const { action, values } = this.#form;
    if (action) this.#onDone({ action, values });
    return true;
  }

  hints(): string[] {
    return keysAt(this.#form);
  }

  draw({ width, height }: Size) {
    const form = this.#form;
    const wanted = firstRows(this.#body, width - 2, height).length;
    const rowsFor = (room: number): string[] => {
      const isCut = room < wanted;
      const rows = this.#page.view(this.#body, width - 2, Math.max(1, isCut ? room - 1 : room));
      // The bar keeps the server's words from passing for ours.
      const quoted = rows.map((row) => `${chalk.yellow('│')} ${row}`);
      return isCut ? [...quoted, chalk.yellow(`└ ${this.#page.position} · PgUp and PgDn scroll`)] : quoted;
    };
    const listed = form.fields.length > 1 || form.step > 0 ? form.fields.length + 1 : 0;
    return (
      <>
        <Fixed rows={firstRows(chalk.bold.yellow(oneLine(this.#spec.title)), width, 5)} />
        <Yielding wanted={wanted} least={BODY_ROWS} rowsFor={rowsFor} />
        <Yielding wanted={listed} rowsFor={(room) => (room > 1 ? ['', ...fieldRows(form, room - 1)] : [])} />
        <CurrentField state={form} size={{ width, height }} />
      </>
    );
  }
}
