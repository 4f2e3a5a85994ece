// Shows `probe`'s form inside the explorer.
import chalk from 'chalk';
import { Box } from 'ink';
import { own } from '../../src/common/json.ts';
import { clip, oneLine } from '../../src/common/text.ts';
import { displayValue, Step } from '../terminal/forms/form.tsx';
import { aroundCaret, choicesAt, type FormState, press } from '../terminal/forms/state.ts';
import type { Keystroke } from './keys.ts';
import { Rows, type Size, windowStart } from './screen.tsx';

export function applyKey(state: FormState, stroke: Keystroke): FormState {
  if (typeof stroke === 'object') {
    if ('typed' in stroke) return press(state, stroke);
    // Text copied as whole lines ends in a newline, which is not part of the value.
    return choicesAt(state).length > 0 ? state : press(state, { typed: stroke.pasted.replace(/\n$/, '') });
  }
  // Tab moves between fields, and never submits the form.
  if (stroke === 'tab') return state.step < state.fields.length ? press(state, 'enter') : state;
  const isNotFormKey = stroke === 'page-up' || stroke === 'page-down' || stroke === 'as-json' || stroke === 'interrupt';
  return isNotFormKey ? state : press(state, stroke);
}

/** At most `height` fields, centred on the current one. */
export function fieldRows({ fields, values, step }: FormState, height: number): string[] {
  const first = windowStart(step, fields.length, height);
  const width = Math.min(24, Math.max(...fields.map(({ label }) => label.length)));
  return fields.slice(first, first + height).map((field, index) => {
    const text = displayValue(field, own(values, field.name)).slice(0, 400);
    const label = oneLine(field.label.slice(0, 200)).padEnd(width);
    return first + index === step ? chalk.cyan(`› ${label}`) : `  ${chalk.dim(label)}  ${text}`;
  });
}

/** The state, with its text clipped to fit the screen. */
function visible(state: FormState, { width, height }: Size): FormState {
  const field = state.fields[state.step];
  const room = (width - 4) * Math.floor(height / 6);
  const flat = (character: string): string => character.replace('\n', '↵').replace('\t', ' ');
  const [before, after] = aroundCaret(state);
  const ahead = after.slice(0, Math.max(room / 2, room - before.length)).map(flat);
  const behind = before.slice(-(room - ahead.length)).map(flat);
  if (ahead.length < after.length) ahead.push('…');
  if (behind.length < before.length) behind.unshift('…');
  const fields = state.fields.map((each) =>
    each === field ? { ...each, description: clip(each.description, room - 10) } : each,
  );
  return { ...state, fields, text: [...behind, ...ahead].join(''), behindCaret: ahead.length };
}

export const Fixed = ({ rows }: { rows: string[] }) => (
  <Box flexDirection="column" flexShrink={0}>
    <Rows rows={rows} />
  </Box>
);

export const CurrentField = ({ state, size }: { state: FormState; size: Size }) => (
  <Box flexDirection="column" flexShrink={0}>
    <Step state={visible(state, size)} choiceRows={2 * Math.floor(size.height / 5)} showsKeys={false} />
  </Box>
);
