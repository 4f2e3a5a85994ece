// A form's state, and how each key changes it. Rendering is in form.tsx.
import { messageOf } from '../../../src/common/errors.ts';
import { exactJson, type JsonObject, own } from '../../../src/common/json.ts';
import { type Choice, type Field, type Filled, readField } from '../../../src/features/probe/form-fields.ts';
import { compileExactValidator } from '../../../src/schema/exact-validator.ts';
import { standalone } from '../../../src/schema/resolve.ts';

type Move = 'left' | 'right' | 'home' | 'end';
export type Press = Move | 'enter' | 'up' | 'down' | 'back' | 'erase' | 'clear' | 'escape' | { typed: string };

export interface FormState {
  fields: Field[];
  values: JsonObject;
  /** The index of the current field. After the last field comes the choice to accept or decline. */
  step: number;
  text: string;
  /** How many characters of the text follow the caret. */
  behindCaret: number;
  cursor: number;
  picked: unknown[];
  problem?: string;
  action?: Filled['action'];
}

const FINAL_CHOICES: Choice[] = [
  { value: 'accept', label: 'Accept' },
  { value: 'decline', label: 'Decline' },
];

export function choicesAt({ fields, step }: Pick<FormState, 'fields' | 'step'>): Choice[] {
  const field = fields[step];
  if (!field) return FINAL_CHOICES;
  const canSkip = field.choices.length > 0 && !field.required && !field.multiple && !('default' in field.schema);
  return canSkip ? [{ value: undefined, label: '(leave out)' }, ...field.choices] : field.choices;
}

export function atStep(fields: Field[], values: JsonObject, step: number): FormState {
  const field = fields[step];
  const value = field && (own(values, field.name) ?? field.schema.default);
  // The preselected choice is never a "yes" that the user has not entered.
  const preset = field ? (value ?? (field.required ? false : undefined)) : fields.length > 0 ? 'accept' : 'decline';
  const cursor = Math.max(
    0,
    choicesAt({ fields, step }).findIndex((choice) => choice.value === preset),
  );
  const text = value === undefined ? '' : typeof value === 'string' ? value : exactJson(value);
  return { fields, values, step, text, behindCaret: 0, cursor, picked: Array.isArray(value) ? value : [] };
}

/** The characters before the caret, and those after it. */
export function aroundCaret({ text, behindCaret }: FormState): [before: string[], after: string[]] {
  const characters = [...text];
  const caret = characters.length - behindCaret;
  return [characters.slice(0, caret), characters.slice(caret)];
}

function entered(state: FormState, field: Field): unknown {
  if (field.choices.length === 0) return state.text === '' ? undefined : readField(field, state.text);
  if (!field.multiple) return choicesAt(state)[state.cursor]?.value;
  return state.picked.length > 0 || field.required || 'default' in field.schema ? state.picked : undefined;
}

function problemWith({ required, root, schema }: Field, value: unknown): string | undefined {
  if (value === undefined) return required ? 'This is required.' : undefined;
  try {
    const issue = compileExactValidator(standalone(root, schema))(value);
    return issue && `It ${issue.problem}.`;
  } catch (error) {
    return `The server's schema ${messageOf(error)}. Press Esc.`;
  }
}

function confirm(state: FormState): FormState {
  const { fields, values, step } = state;
  const field = fields[step];
  if (!field) return { ...state, action: FINAL_CHOICES[state.cursor]?.value as Filled['action'] };
  const value = entered(state, field);
  const problem = problemWith(field, value);
  if (problem) return { ...state, problem };
  const filled = Object.entries({ ...values, [field.name]: value }).filter(([, item]) => item !== undefined);
  return atStep(fields, Object.fromEntries(filled), step + 1);
}

function type(state: FormState, character: string): FormState {
  const choices = choicesAt(state);
  const [before, after] = aroundCaret(state);
  if (choices.length === 0) return { ...state, text: before.join('') + character + after.join('') };
  if (character === ' ') {
    const { value } = choices[state.cursor] ?? {};
    const isPicked = (choice: Choice): boolean => state.picked.includes(choice.value) !== (choice.value === value);
    return { ...state, picked: choices.filter(isPicked).map((choice) => choice.value) };
  }
  const cursor = choices.findIndex(({ label }) => label.toLowerCase().startsWith(character.toLowerCase()));
  return cursor === -1 ? state : { ...state, cursor };
}

export function press({ problem: _shown, ...state }: FormState, key: Press): FormState {
  if (state.action) return state;
  const count = choicesAt(state).length || 1;
  const [before, after] = aroundCaret(state);
  switch (key) {
    case 'enter':
      return confirm(state);
    case 'up':
    case 'down':
      return { ...state, cursor: (state.cursor + (key === 'up' ? count - 1 : 1)) % count };
    case 'back':
      return atStep(state.fields, state.values, Math.max(0, state.step - 1));
    case 'left':
    case 'home':
      return { ...state, behindCaret: after.length + (key === 'left' ? Math.min(1, before.length) : before.length) };
    case 'right':
    case 'end':
      return { ...state, behindCaret: key === 'right' ? Math.max(0, after.length - 1) : 0 };
    case 'erase':
      return { ...state, text: before.slice(0, -1).join('') + after.join('') };
    case 'clear':
      return { ...state, text: '', behindCaret: 0 };
    case 'escape':
      return { ...state, action: 'cancel' };
    default:
      return type(state, key.typed);
  }
}
