import { Box, type Key, render, Text, useInput } from 'ink';
import { useEffect, useReducer } from 'react';
import { unlessAborted } from '../../../src/client/connection/waiting.ts';
import { own } from '../../../src/common/json.ts';
import { clip, oneLine, printable, textOf } from '../../../src/common/text.ts';
import type { Field, Filled, FormSpec } from '../../../src/features/probe/form-fields.ts';
import { isSecretName, isWriteOnly } from '../../../src/secrets/names.ts';
import { aroundCaret, atStep, choicesAt, type FormState, type Press, press } from './state.ts';

const VISIBLE_CHOICES = 8;

const CONTROLS: Record<string, Press> = {
  '\r': 'enter',
  '\n': 'enter',
  '\x7f': 'erase',
  '\b': 'erase',
  '\x15': 'clear',
};

export function pressesOf(input: string, key: Key): Press[] {
  if (key.escape) return ['escape'];
  if (key.tab) return [key.shift ? 'back' : 'enter'];
  if (key.upArrow || key.downArrow) return [key.upArrow ? 'up' : 'down'];
  if (key.leftArrow || key.rightArrow) return [key.leftArrow ? 'left' : 'right'];
  if (key.home || key.end) return [key.home ? 'home' : 'end'];
  if (key.backspace || key.delete) return ['erase'];
  if (key.ctrl) return input === 'u' ? ['clear'] : [];
  // Pasted or quickly typed text arrives as one string.
  return [...input].flatMap((typed) => own(CONTROLS, typed) ?? (typed < ' ' ? [] : { typed }));
}

const isSecret = ({ name, schema }: Field): boolean => isSecretName(name) || isWriteOnly(schema);

export function displayValue(field: Field, value: unknown): string {
  if (value !== undefined && isSecret(field)) return '••••••';
  const { choices } = field;
  const labels = [value ?? []]
    .flat()
    .map((item) => choices.find((choice) => choice.value === item)?.label ?? textOf(item));
  return oneLine(labels.join(', '));
}

function Choices({ state, height }: { state: FormState; height: number }) {
  const choices = choicesAt(state);
  const first = Math.max(0, Math.min(state.cursor - height / 2, choices.length - height));
  const rows = choices.map(({ value, label }, index) => {
    const box = state.fields[state.step]?.multiple ? `[${state.picked.includes(value) ? 'x' : ' '}] ` : '';
    return { index, text: `${index === state.cursor ? '❯' : ' '} ${box}${oneLine(label)}` };
  });
  return rows.slice(first, first + height).map(({ index, text }) => (
    <Text key={index} color={index === state.cursor ? 'cyan' : undefined} wrap="truncate">
      {text}
    </Text>
  ));
}

export function keyHintsAt(state: FormState): string[] {
  const isChosen = choicesAt(state).length > 0;
  return [
    isChosen && '↑↓ choose',
    isChosen && state.fields[state.step]?.multiple && 'Space mark',
    'Enter go on',
    state.step > 0 && 'Shift-Tab back',
    'Esc cancel',
  ].filter((key) => typeof key === 'string');
}

interface StepProps {
  state: FormState;
  choiceRows?: number;
  showsKeys?: boolean;
}

export function Step({ state, choiceRows = VISIBLE_CHOICES, showsKeys = true }: StepProps) {
  const { fields, step, problem } = state;
  const field = fields[step];
  const isTyped = choicesAt(state).length === 0;
  const text = aroundCaret(state).map((characters) =>
    field && isSecret(field) ? '•'.repeat(characters.length) : printable(characters.join('')),
  );
  return (
    <Box flexDirection="column" marginTop={1}>
      {field && (
        <Text>
          <Text bold>{clip(oneLine(field.label))}</Text>
          <Text dimColor>{` ${step + 1}/${fields.length}${field.required ? '' : ', optional'}`}</Text>
        </Text>
      )}
      {field?.description && <Text dimColor>{clip(oneLine(field.description), 300)}</Text>}
      {isTyped ? <Text>{`❯ ${text.join('▏')}`}</Text> : <Choices state={state} height={choiceRows} />}
      {problem && <Text color="red">{clip(oneLine(problem), 200)}</Text>}
      {showsKeys && <Text dimColor>{keyHintsAt(state).join(' · ')}</Text>}
    </Box>
  );
}

function Form({ spec, onDone }: { spec: FormSpec; onDone(filled: Filled): void }) {
  const [state, dispatch] = useReducer(press, atStep(spec.fields, spec.known ?? {}, 0));
  const { action, values } = state;
  useInput((input, key) => {
    // In raw mode the terminal sends no signal of its own.
    if (key.ctrl && input === 'c') process.emit('SIGINT');
    else for (const each of pressesOf(input, key)) dispatch(each);
  });
  useEffect(() => {
    if (action) onDone({ action, values });
  }, [action, values, onDone]);
  return (
    <Box flexDirection="column">
      {spec.fields.slice(0, state.step).map((field) => (
        <Text key={field.name} wrap="truncate">
          <Text dimColor>{`${oneLine(field.label)}: `}</Text>
          {displayValue(field, own(values, field.name))}
        </Text>
      ))}
      {action ? (
        <Text dimColor>{{ accept: 'Accepted.', decline: 'Declined.', cancel: 'Cancelled.' }[action]}</Text>
      ) : (
        <Step state={state} />
      )}
    </Box>
  );
}

/** Shows a form on stderr, so that stdout stays free for the result. */
export async function fillIn(spec: FormSpec, signal: AbortSignal): Promise<Filled> {
  // Written once and left to the terminal to wrap, so that a long URL can be copied whole.
  process.stderr.write(`${spec.title}\n${printable(spec.body).replace(/^/gm, '  ')}\n`);
  let unmount = (): void => {};
  const filled = new Promise<Filled>((onDone) => {
    ({ unmount } = render(<Form spec={spec} onDone={onDone} />, {
      stdout: process.stderr,
      exitOnCtrlC: false,
      patchConsole: false,
    }));
  });
  return unlessAborted(signal, filled).finally(() => unmount());
}
