import chalk from 'chalk';
import { oneLine, printable } from '../../src/common/text.ts';
import type { Filled, FormSpec } from '../../src/features/probe/form-fields.ts';
import { keyHintsAt } from '../terminal/forms/form.tsx';
import { atStep, type FormState } from '../terminal/forms/state.ts';
import { applyKey, CurrentField, Fixed, fieldRows } from './form-parts.tsx';
import type { Keystroke } from './keys.ts';
import { firstRows, Pager } from './pager.ts';
import { type Screen, Shrinkable, type Size } from './screen.tsx';

const BODY_ROWS = 3;

/** A form: a server's input request, or one of the explorer's own. */
export class FormScreen implements Screen {
  readonly takesText = true;
  readonly #spec: FormSpec;
  readonly #body: string;
  readonly #onDone: (filled: Filled) => void;
  readonly #pager = new Pager();
  #form: FormState;

  constructor(spec: FormSpec, onDone: (filled: Filled) => void) {
    this.#spec = spec;
    this.#body = printable(spec.body);
    this.#onDone = onDone;
    this.#form = atStep(spec.fields, spec.known ?? {}, 0);
  }

  press(stroke: Keystroke): boolean {
    if (stroke === 'page-up' || stroke === 'page-down') return this.#pager.scroll(stroke);
    this.#form = applyKey(this.#form, stroke);
    const { action, values } = this.#form;
    if (action) this.#onDone({ action, values });
    return true;
  }

  hints(): string[] {
    return keyHintsAt(this.#form);
  }

  draw({ width, height }: Size) {
    const form = this.#form;
    const wanted = firstRows(this.#body, width - 2, height).length;
    const rowsFor = (room: number): string[] => {
      const isCut = room < wanted;
      const rows = this.#pager.view(this.#body, width - 2, Math.max(1, isCut ? room - 1 : room));
      // The bar marks the server's text, so that it cannot be mistaken for ours.
      const quoted = rows.map((row) => `${chalk.yellow('│')} ${row}`);
      return isCut ? [...quoted, chalk.yellow(`└ ${this.#pager.position} · PgUp and PgDn scroll`)] : quoted;
    };
    const listed = form.fields.length > 1 || form.step > 0 ? form.fields.length + 1 : 0;
    return (
      <>
        <Fixed rows={firstRows(chalk.bold.yellow(oneLine(this.#spec.title)), width, 5)} />
        <Shrinkable wanted={wanted} minimum={BODY_ROWS} rowsFor={rowsFor} />
        <Shrinkable wanted={listed} rowsFor={(room) => (room > 1 ? ['', ...fieldRows(form, room - 1)] : [])} />
        <CurrentField state={form} size={{ width, height }} />
      </>
    );
  }
}
