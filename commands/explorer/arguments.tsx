// Fills in the arguments of a tool, prompt or template, and shows what will be sent before it is.
import chalk from 'chalk';
import { isObject, type JsonObject, own } from '../../src/common/json.ts';
import { learnSecrets } from '../../src/features/probe/arguments.ts';
import type { Field } from '../../src/features/probe/form-fields.ts';
import { type Action, argumentFields, isDestructive, type Use } from '../../src/features/probe/uses.ts';
import { propertiesOf } from '../../src/schema/from-text.ts';
import { safe, summary } from '../probe/render-overview.ts';
import { keysAt } from '../terminal/forms/form.tsx';
import { atStep, type FormState } from '../terminal/forms/state.ts';
import { typeName } from '../terminal/render/signature.ts';
import { CurrentField, Fixed, fieldRows, fill } from './filling.tsx';
import { letterOf, type Stroke } from './keys.ts';
import { firstRows } from './page.ts';
import { type Screen, type Shell, type Size, Yielding } from './screen.tsx';

const AS_JSON: Field = {
  name: 'json',
  label: 'All arguments as JSON',
  description: 'They are sent as they are, so you can see what the server makes of wrong ones.',
  required: true,
  choices: [],
  multiple: false,
  schema: { type: 'object' },
  root: {},
};

const VERBS: Record<Action['kind'], string> = { call: 'call', read: 'read', prompt: 'get' };

function fieldsFor({ schema }: Use): Field[] {
  const properties = propertiesOf(schema);
  return argumentFields(schema).map((field) => {
    const type = field.choices.length > 0 ? '' : typeName(own(properties, field.name));
    const how = field.multiple ? ', as a,b or JSON' : /[{[]|object/.test(type) ? ', as JSON' : '';
    return { ...field, description: [type && type + how, field.description].filter(Boolean).join(' · ') };
  });
}

export class Arguments implements Screen {
  readonly takesText = true;
  readonly #shell: Shell;
  readonly #use: Use;
  readonly #onSend: (values: JsonObject) => void;
  #form: FormState;
  /** Set while all the arguments are edited as one text. */
  #json: FormState | undefined;

  constructor(shell: Shell, use: Use, values: JsonObject, onSend: (values: JsonObject) => void) {
    this.#shell = shell;
    this.#use = use;
    this.#onSend = onSend;
    this.#form = atStep(fieldsFor(use), values, 0);
  }

  get #isFilled(): boolean {
    return !this.#json && this.#form.step === this.#form.fields.length;
  }

  get #action(): Action {
    return this.#use.actionFor(this.#form.values);
  }

  /** An Enter that is held down, or pressed once too often, destroys nothing. */
  get #needsYes(): boolean {
    return isDestructive(this.#action);
  }

  press(stroke: Stroke): boolean {
    const { fields, values } = this.#form;
    if (this.#json) {
      const edited = fill(this.#json, stroke);
      const { json } = edited.values;
      if (edited.step > 0 && isObject(json)) this.#form = atStep(fields, json, fields.length);
      this.#json = edited.step > 0 || edited.action ? undefined : edited;
    } else if (stroke === 'escape') this.#shell.back();
    else if (stroke === 'as-json') this.#json = { ...atStep([AS_JSON], { json: values }, 0), behindCaret: 1 };
    else if (!this.#isFilled || stroke === 'back') this.#form = fill(this.#form, stroke);
    else if (this.#needsYes ? letterOf(stroke) === 'y' : stroke === 'enter') this.#onSend(values);
    else if (letterOf(stroke) === 'c') this.#shell.copyCommand(this.#action);
    if (this.#isFilled) learnSecrets(this.#form.values, this.#use.schema, this.#shell.session.credentials);
    return true;
  }

  hints(): string[] {
    if (this.#json) return ['Enter use these', '←→ move', 'Ctrl-U clear', 'Esc back to the form'];
    if (!this.#isFilled) return [...keysAt(this.#form), 'Ctrl-E JSON'];
    const send = this.#needsYes ? 'y call' : `Enter ${VERBS[this.#action.kind]}`;
    return [send, 'c copy command', this.#form.step > 0 ? 'Shift-Tab back' : '', 'Esc cancel', 'Ctrl-E JSON'];
  }

  draw(size: Size) {
    const form = this.#form;
    const { name, description } = this.#use;
    return (
      <>
        <Fixed rows={[`${chalk.bold(safe(name))}  ${chalk.dim(summary(description))}`, '']} />
        <Yielding wanted={form.fields.length} rowsFor={(height) => fieldRows(form, height)} />
        {this.#isFilled ? <Fixed rows={this.#review(size)} /> : <CurrentField state={this.#json ?? form} size={size} />}
      </>
    );
  }

  #review({ width, height }: Size): string[] {
    const room = Math.floor(height / 3);
    const rows = firstRows(`$ ${this.#shell.commandFor(this.#action)}`, width, room + 1);
    return [
      this.#form.step === 0 ? 'It asks for no arguments.' : '',
      ...rows.slice(0, room).map((row) => chalk.dim(row)),
      rows.length > room ? chalk.dim('…') : '',
      this.#needsYes
        ? chalk.red('The server marks this tool as destructive. Press y to call it.')
        : chalk.cyan(`❯ Press Enter to ${VERBS[this.#action.kind]} it.`),
    ];
  }
}
