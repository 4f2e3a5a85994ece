// A scrollable view of text. Only the visible lines are wrapped, so a result of many megabytes opens at once.
import wrapAnsi from 'wrap-ansi';
import { memoize } from '../../src/common/memoize.ts';
import { type Keystroke, rowsMovedBy } from './keys.ts';

/** A long line is wrapped in pieces, cut at a space where there is one, and never inside a colour code. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: the colour codes are our own
const PIECE = /(?:\x1b\[[\d;]*m|[^\x1b]){1,2000}(?: |$)|(?:\x1b\[[\d;]*m|[^\x1b]){1,2000}/gu;

export function wrap(line: string, width: number): string[] {
  return wrapAnsi(line.replaceAll('\t', '  '), width, { hard: true, trim: false })
    .split('\n')
    .map((row, index) => (index > 0 ? row.replace(/^ (?! )/, '') : row));
}

const piecesOf = (text: string): string[] =>
  text
    .trimEnd()
    .split('\n')
    .flatMap((line) => (line.length > 2000 ? (line.match(PIECE) ?? []) : line));

/** The first rows of a text, found without reading the rest. */
export function firstRows(text: string, width: number, height: number): string[] {
  const start = text.slice(0, 4 * width * height);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: half a colour code would show as text
  return new Pager().view(start.replace(/\x1b\[?[\d;]*$/, ''), width, height);
}

export class Pager {
  #text = '';
  #pieces: string[] = [];
  readonly #rows = new Map<number, string[]>();
  #width = 80;
  #height = 1;
  /** The first row in view. */
  #top = { piece: 0, row: 0 };

  /** The text may differ between calls, as it does for a running tool call. */
  view(text: string, width: number, height: number): string[] {
    if (text !== this.#text || width !== this.#width) this.#rows.clear();
    if (text !== this.#text) this.#pieces = piecesOf(text);
    this.#text = text;
    this.#width = width;
    this.#height = height;
    const { piece } = this.#top;
    if (piece >= this.#pieces.length) this.#top = { piece: 0, row: 0 };
    this.#move(0);
    return this.#take(height);
  }

  /** The scroll position, or an empty string if all the text is visible. */
  get position(): string {
    const { piece, row } = this.#top;
    const hasMore = this.#take(this.#height + 1).length > this.#height;
    if (piece === 0 && row === 0) return hasMore ? 'more ↓' : '';
    return hasMore ? `${Math.floor((100 * piece) / this.#pieces.length)}% ↓` : 'end';
  }

  /** Returns whether the key was a scroll key. */
  scroll(stroke: Keystroke): boolean {
    const step = rowsMovedBy(stroke, Math.max(1, this.#height - 1));
    if (step === undefined) return false;
    if (stroke === 'home') this.#top = { piece: 0, row: 0 };
    if (stroke === 'end') this.#top = { piece: this.#pieces.length, row: 0 };
    this.#move(step);
    return true;
  }

  #rowsOf(piece: number): string[] {
    const text = this.#pieces[piece];
    return text === undefined ? [] : memoize(this.#rows, piece, () => wrap(text, this.#width));
  }

  #take(count: number): string[] {
    const rows = this.#rowsOf(this.#top.piece).slice(this.#top.row);
    for (let piece = this.#top.piece + 1; rows.length < count && piece < this.#pieces.length; piece++)
      rows.push(...this.#rowsOf(piece));
    return rows.slice(0, count);
  }

  /** Scrolls no further than the end of the text. */
  #move(rows: number): void {
    this.#step(rows);
    this.#step(this.#take(this.#height).length - this.#height);
  }

  #step(rows: number): void {
    let { piece, row } = this.#top;
    for (row += rows; row < 0 && piece > 0; ) row += this.#rowsOf(--piece).length;
    while (piece < this.#pieces.length && row >= this.#rowsOf(piece).length) row -= this.#rowsOf(piece++).length;
    this.#top = { piece, row: piece < this.#pieces.length ? Math.max(0, row) : 0 };
  }
}
