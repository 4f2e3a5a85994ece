import type { Key } from 'ink';
import { own } from '../../src/common/json.ts';
import { pressesOf } from '../terminal/forms/form.tsx';
import type { Press } from '../terminal/forms/state.ts';

type ExplorerKey = 'tab' | 'page-up' | 'page-down' | 'as-json' | 'interrupt';
/** Pasted text is never read as keys, so its letters trigger no shortcut and its newlines submit nothing. */
export type Keystroke = Press | ExplorerKey | { pasted: string };

const CONTROLS: Record<string, ExplorerKey> = { '\t': 'tab', '\x03': 'interrupt', '\x05': 'as-json' };
const PASTE_STARTS = '[200~';
const PASTE_ENDS = '[201~';

/** Turns Ink's input events into keystrokes. */
export class Keyboard {
  #pasted: string | undefined;

  read(input: string, key: Key): Keystroke[] {
    const isInterrupt = key.ctrl && input === 'c';
    if (input === PASTE_STARTS) this.#pasted = '';
    else if (this.#pasted === undefined || isInterrupt) return strokesOf(input, key);
    else if (input !== PASTE_ENDS) this.#pasted += key.tab ? '\t' : input;
    else {
      const pasted = this.#pasted.replace(/\r\n?/g, '\n');
      this.#pasted = undefined;
      return [{ pasted }];
    }
    return [];
  }
}

function strokesOf(input: string, key: Key): Keystroke[] {
  if (key.pageUp || key.pageDown) return [key.pageUp ? 'page-up' : 'page-down'];
  if (key.tab && !key.shift) return ['tab'];
  if (key.ctrl && (input === 'c' || input === 'e')) return [input === 'c' ? 'interrupt' : 'as-json'];
  if (key.ctrl || input.length < 2) return pressesOf(input, key);
  // Keys typed quickly arrive as one string.
  return [...input].flatMap((each): Keystroke | Keystroke[] => own(CONTROLS, each) ?? pressesOf(each, key));
}

export const letterOf = (stroke: Keystroke): string | undefined =>
  typeof stroke === 'object' && 'typed' in stroke ? stroke.typed : undefined;

const LETTER_MOVES: Record<string, Keystroke> = { j: 'down', k: 'up', g: 'home', G: 'end', ' ': 'page-down' };

/** Maps pager keys, such as `j` and `k`, to movement. For screens that take no text. */
export const asMove = (stroke: Keystroke): Keystroke => own(LETTER_MOVES, letterOf(stroke) ?? '') ?? stroke;

/** How many rows a key moves by, if it is a movement key. */
export function rowsMovedBy(stroke: Keystroke, page: number, home = 0, end = 0): number | undefined {
  const rows = { up: -1, down: 1, 'page-up': -page, 'page-down': page, home, end };
  return typeof stroke === 'string' ? own(rows, stroke) : undefined;
}
