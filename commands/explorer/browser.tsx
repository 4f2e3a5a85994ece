// A list that can be searched, over a preview of what is selected.
import chalk from 'chalk';
import { printable } from '../../src/common/text.ts';
import { asMove, letterOf, type Stroke } from './keys.ts';
import { firstRows } from './page.ts';
import { Reader } from './reader.tsx';
import { hintOf, Rows, type Screen, type Shell, type Shortcut, type Size, windowStart } from './screen.tsx';

export interface Tab<Item> {
  title: string;
  empty: string;
  /** Whether it grows at its end, where the selection then stays. */
  follows: boolean;
  items(): readonly Item[];
  /** What a search looks at first. In a list that is fetched, it also tells an item when it comes again. */
  name(item: Item): string;
  /** What else a search looks at. */
  words?(item: Item): unknown;
  /** `nameWidth` lines up what follows the names. */
  row(item: Item, nameWidth: number): string;
  detail(item: Item): string;
  /** Shown under the list in place of the detail's first lines. */
  preview?(item: Item): string;
  /** What Enter does, if it does more than show the detail. */
  use?: { hint: string; act(item: Item): void };
  shortcuts?(item: Item): Shortcut[];
}

const LONGEST_NAME_COLUMN = 32;

/** Items that have every word. In a catalog, those that have them in their name come first. */
function search<Item>(tab: Pick<Tab<Item>, 'items' | 'name' | 'words' | 'follows'>, query: string): readonly Item[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return tab.items();
  const patterns = words.map((word) => new RegExp(word.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i'));
  const ranks: Item[][] = [[], [], []];
  for (const item of tab.items()) {
    const name = tab.name(item);
    const other = tab.words?.(item);
    const missing = patterns.filter((pattern) => !pattern.test(name));
    if (!missing.every((pattern) => typeof other === 'string' && pattern.test(other))) continue;
    const isExact = name.length === query.length && name.toLowerCase() === query.toLowerCase();
    ranks[tab.follows || isExact ? 0 : missing.length === 0 ? 1 : 2]?.push(item);
  }
  return ranks.flat();
}

export class Browser<Item> implements Screen {
  readonly tab: Tab<Item>;
  /** Whether a search is being typed. */
  takesText = false;
  readonly #shell: Shell;
  #query = '';
  #selected: Item | undefined;
  #listHeight = 1;

  constructor(tab: Tab<Item>, shell: Shell) {
    this.tab = tab;
    this.#shell = shell;
  }

  press(given: Stroke): boolean {
    if (this.takesText && this.#edit(given)) return true;
    const stroke = asMove(given);
    const { items, cursor, item } = this.#look();
    const page = this.#listHeight;
    const steps: Partial<Record<string, number>> = {
      up: -1,
      down: 1,
      'page-up': -page,
      'page-down': page,
      home: -cursor,
      end: items.length,
    };
    const step = typeof stroke === 'string' ? steps[stroke] : undefined;
    const shortcut = item && this.tab.shortcuts?.(item).find(({ letter }) => letter === letterOf(stroke));
    if (step !== undefined) {
      const isAtEnd = this.tab.follows && cursor + step >= items.length - 1;
      this.#selected = isAtEnd ? undefined : items[Math.max(0, Math.min(cursor + step, items.length - 1))];
    } else if (letterOf(stroke) === '/') {
      this.takesText = true;
      this.#find('');
    } else if (stroke === 'escape' && this.takesText) this.takesText = false;
    else if (stroke === 'escape') {
      this.#query = '';
      this.#selected = item;
    } else if (item && (stroke === 'enter' || stroke === 'right')) {
      this.takesText = false;
      if (stroke === 'enter' && this.tab.use) this.tab.use.act(item);
      else this.#shell.open(readerOf(this.tab, item, this.#shell));
    } else if (shortcut) shortcut.act();
    else return false;
    return true;
  }

  hints(): string[] {
    const { item } = this.#look();
    const { use, shortcuts } = this.tab;
    const open = item ? (use ? [`Enter ${use.hint}`, '→ details'] : ['Enter open']) : [];
    if (this.takesText) return ['↑↓ choose', ...open, 'Esc stop typing'];
    return [...open, ...(item ? (shortcuts?.(item).map(hintOf) ?? []) : []), this.#query ? 'Esc show all' : '/ search'];
  }

  draw({ width, height }: Size) {
    const { tab } = this;
    const { items, cursor, item } = this.#look();
    const isFiltered = this.takesText || this.#query !== '';
    // A short list leaves its room to the preview, but the rule does not move while one types.
    this.#listHeight = Math.max(1, Math.min(tab.items().length, Math.floor(height / 2) - (isFiltered ? 1 : 0)));
    const first = windowStart(cursor, items.length, this.#listHeight);
    const shown = items.slice(first, first + this.#listHeight);
    const nameWidth = Math.min(LONGEST_NAME_COLUMN, Math.max(...shown.map((each) => tab.name(each).length)));
    const list = shown.map((each, index) =>
      first + index === cursor
        ? `${chalk.cyan('❯')} ${chalk.bold(tab.row(each, nameWidth))}`
        : `  ${tab.row(each, nameWidth)}`,
    );
    const empty = this.#shell.session.isListing && !tab.follows ? 'Loading…' : tab.empty;
    if (!item) list.push(chalk.dim(`  ${this.#query ? 'Nothing matches.' : empty}`));
    const top = [
      ...(isFiltered ? [`${chalk.cyan('/')} ${printable(this.#query)}${this.takesText ? '▏' : ''}`] : []),
      ...Array.from({ length: this.#listHeight }, (_, index) => list[index] ?? ''),
      chalk.dim((item ? ` ${cursor + 1}/${items.length} ─` : '').padStart(width, '─')),
    ];
    const preview = item ? firstRows((tab.preview ?? tab.detail)(item), width, height - top.length) : [];
    return <Rows rows={[...top, ...preview]} />;
  }

  #look(): { items: readonly Item[]; cursor: number; item: Item | undefined } {
    const { name, follows } = this.tab;
    const items = search(this.tab, this.#query);
    const selected = this.#selected;
    let cursor = selected === undefined ? -1 : items.indexOf(selected);
    if (cursor === -1 && selected && !follows) cursor = items.findIndex((item) => name(item) === name(selected));
    if (cursor === -1) cursor = follows ? items.length - 1 : 0;
    return { items, cursor, item: items[cursor] };
  }

  #edit(stroke: Stroke): boolean {
    if (typeof stroke === 'object')
      this.#find(this.#query + ('typed' in stroke ? stroke.typed : stroke.pasted.replace(/\s+/g, ' ').slice(0, 200)));
    else if (stroke === 'erase') this.#find([...this.#query].slice(0, -1).join(''));
    else if (stroke === 'clear') this.#find('');
    else return false;
    return true;
  }

  #find(query: string): void {
    this.#query = query;
    this.#selected = undefined;
  }
}

export const readerOf = <Item,>(tab: Tab<Item>, item: Item, shell: Shell): Reader =>
  new Reader(shell, {
    text: () => tab.detail(item),
    shortcuts: () => tab.shortcuts?.(item) ?? [],
    use: tab.use && { hint: tab.use.hint, act: () => tab.use?.act(item) },
  });
