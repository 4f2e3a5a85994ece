import type { Key } from 'ink';
import { own } from '../../src/common/json.ts';
import { pressesOf } from '../terminal/forms/form.tsx';
import type { Press } from '../terminal/forms/state.ts';

type Extra = 'tab' | 'page-up' | 'page-down' | 'as-json' | 'interrupt';
/** Pasted text is only ever text: none of it is a command, and its line breaks send nothing. */
export type Stroke = Press | Extra | { pasted: string };

const CONTROLS: Record<string, Extra> = { '\t': 'tab', '\x03': 'interrupt', '\x05': 'as-json' };
const PASTE_STARTS = '[200~';
const PASTE_ENDS = '[201~';

/** Turns what Ink reads into strokes. */
export class Keyboard {
  #pasted: string | undefined;

  read(input: string, key: Key): Stroke[] {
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

function strokesOf(input: string, key: Key): Stroke[] {
  if (key.pageUp || key.pageDown) return [key.pageUp ? 'page-up' : 'page-down'];
  if (key.tab && !key.shift) return ['tab'];
  if (key.ctrl && (input === 'c' || input === 'e')) return [input === 'c' ? 'interrupt' : 'as-json'];
  if (key.ctrl || input.length < 2) return pressesOf(input, key);
  // Keys that were typed quickly come in one piece.
  return [...input].flatMap((each): Stroke | Stroke[] => own(CONTROLS, each) ?? pressesOf(each, key));
}

export const letterOf = (stroke: Stroke): string | undefined =>
  typeof stroke === 'object' && 'typed' in stroke ? stroke.typed : undefined;

const LETTER_MOVES: Record<string, Stroke> = { j: 'down', k: 'up', g: 'home', G: 'end', ' ': 'page-down' };

/** Where no text is being typed, the letters of a pager move too. */
export const asMove = (stroke: Stroke): Stroke => own(LETTER_MOVES, letterOf(stroke) ?? '') ?? stroke;
