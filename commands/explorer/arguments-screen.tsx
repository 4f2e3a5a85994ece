// The form for the arguments of a tool, prompt or resource template. It shows the request before sending it.
import chalk from 'chalk';
import { isObject, type JsonObject, own } from '../../src/common/json.ts';
import { learnSecrets } from '../../src/features/probe/arguments.ts';
import { type Action, argumentFields, type Callable, isDestructive } from '../../src/features/probe/callables.ts';
import type { Field } from '../../src/features/probe/form-fields.ts';
import { propertiesOf } from '../../src/schema/from-text.ts';
import { safe, summary } from '../probe/render-overview.ts';
import { keyHintsAt } from '../terminal/forms/form.tsx';
import { atStep, type FormState } from '../terminal/forms/state.ts';
import { typeName } from '../terminal/render/signature.ts';
import { applyKey, CurrentField, Fixed, fieldRows } from './form-parts.tsx';
import { type Keystroke, letterOf } from './keys.ts';
import { firstRows } from './pager.ts';
import { type ExplorerApi, type Screen, Shrinkable, type Size } from './screen.tsx';

const AS_JSON: Field = {
  name: 'json',
  label: 'All arguments as JSON',
  description: 'Sent without validation, so you can see how the server handles invalid arguments.',
  required: true,
  choices: [],
  multiple: false,
  schema: { type: 'object' },
  root: {},
};

const VERBS: Record<Action['kind'], string> = { call: 'call', read: 'read', prompt: 'get' };

function fieldsFor({ schema }: Callable): Field[] {
  const properties = propertiesOf(schema);
  return argumentFields(schema).map((field) => {
    const type = field.choices.length > 0 ? '' : typeName(own(properties, field.name));
    const how = field.multiple ? ', as a,b or JSON' : /[{[]|object/.test(type) ? ', as JSON' : '';
    return { ...field, description: [type && type + how, field.description].filter(Boolean).join(' · ') };
  });
}

export class ArgumentsScreen implements Screen {
  readonly takesText = true;
  readonly #shell: ExplorerApi;
  readonly #callable: Callable;
  readonly #onSend: (values: JsonObject) => void;
  #form: FormState;
  /** Set while the arguments are edited as one JSON text. */
  #json: FormState | undefined;

  constructor(shell: ExplorerApi, callable: Callable, values: JsonObject, onSend: (values: JsonObject) => void) {
    this.#shell = shell;
    this.#callable = callable;
    this.#onSend = onSend;
    this.#form = atStep(fieldsFor(callable), values, 0);
  }

  get #isFilled(): boolean {
    return !this.#json && this.#form.step === this.#form.fields.length;
  }

  get #action(): Action {
    return this.#callable.actionFor(this.#form.values);
  }

  /** A destructive tool needs `y`, so that an extra Enter cannot call it. */
  get #needsConfirmation(): boolean {
    return isDestructive(this.#action);
  }

  press(stroke: Keystroke): boolean {
    const { fields, values } = this.#form;
    if (this.#json) {
      const edited = applyKey(this.#json, stroke);
      const { json } = edited.values;
      if (edited.step > 0 && isObject(json)) this.#form = atStep(fields, json, fields.length);
      this.#json = edited.step > 0 || edited.action ? undefined : edited;
    } else if (stroke === 'escape') this.#shell.back();
    else if (stroke === 'as-json') this.#json = { ...atStep([AS_JSON], { json: values }, 0), behindCaret: 1 };
    else if (!this.#isFilled || stroke === 'back') this.#form = applyKey(this.#form, stroke);
    else if (this.#needsConfirmation ? letterOf(stroke) === 'y' : stroke === 'enter') this.#onSend(values);
    else if (letterOf(stroke) === 'c') this.#shell.copyCommand(this.#action);
    if (this.#isFilled) learnSecrets(this.#form.values, this.#callable.schema, this.#shell.session.credentials);
    return true;
  }

  hints(): string[] {
    if (this.#json) return ['Enter use these', '←→ move', 'Ctrl-U clear', 'Esc back to the form'];
    if (!this.#isFilled) return [...keyHintsAt(this.#form), 'Ctrl-E JSON'];
    const send = this.#needsConfirmation ? 'y call' : `Enter ${VERBS[this.#action.kind]}`;
    return [send, 'c copy command', this.#form.step > 0 ? 'Shift-Tab back' : '', 'Esc cancel', 'Ctrl-E JSON'];
  }

  draw(size: Size) {
    const form = this.#form;
    const { name, description } = this.#callable;
    return (
      <>
        <Fixed rows={[`${chalk.bold(safe(name))}  ${chalk.dim(summary(description))}`, '']} />
        <Shrinkable wanted={form.fields.length} rowsFor={(height) => fieldRows(form, height)} />
        {this.#isFilled ? <Fixed rows={this.#review(size)} /> : <CurrentField state={this.#json ?? form} size={size} />}
      </>
    );
  }

  #review({ width, height }: Size): string[] {
    const room = Math.floor(height / 3);
    const rows = firstRows(`$ ${this.#shell.commandFor(this.#action)}`, width, room + 1);
    return [
      this.#form.step === 0 ? 'It takes no arguments.' : '',
      ...rows.slice(0, room).map((row) => chalk.dim(row)),
      rows.length > room ? chalk.dim('…') : '',
      this.#needsConfirmation
        ? chalk.red('The server marks this tool as destructive. Press y to call it.')
        : chalk.cyan(`❯ Press Enter to ${VERBS[this.#action.kind]} it.`),
    ];
  }
}
