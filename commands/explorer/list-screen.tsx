// A searchable list, above a preview of the selected item.
import chalk from 'chalk';
import { escapeRegExp, printable } from '../../src/common/text.ts';
import { DetailScreen } from './detail-screen.tsx';
import { asMove, type Keystroke, letterOf, rowsMovedBy } from './keys.ts';
import { firstRows } from './pager.ts';
import { type ExplorerApi, hintOf, Rows, type Screen, type Shortcut, type Size, windowStart } from './screen.tsx';

export interface Tab<Item> {
  title: string;
  empty: string;
  /** True for a log: items are appended, and the selection stays on the newest. */
  isLog: boolean;
  items(): readonly Item[];
  /** The main text for a search. In a server's list, it also identifies the item after a refresh. */
  name(item: Item): string;
  /** More text to search. */
  searchText?(item: Item): unknown;
  /** `nameWidth` is the width of the name column. */
  row(item: Item, nameWidth: number): string;
  detail(item: Item): string;
  /** Shown under the list in place of the detail's first lines. */
  preview?(item: Item): string;
  /** What Enter does, if it does more than show the detail. */
  onEnter?: { hint: string; act(item: Item): void };
  shortcuts?(item: Item): Shortcut[];
}

const LONGEST_NAME_COLUMN = 32;

/** The items that contain every word of the query. Except in a log, matches in the name come first. */
function search<Item>(tab: Tab<Item>, query: string): readonly Item[] {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (terms.length === 0) return tab.items();
  const patterns = terms.map((word) => new RegExp(escapeRegExp(word), 'i'));
  const ranks: Item[][] = [[], [], []];
  for (const item of tab.items()) {
    const name = tab.name(item);
    const other = tab.searchText?.(item);
    const missing = patterns.filter((pattern) => !pattern.test(name));
    if (!missing.every((pattern) => typeof other === 'string' && pattern.test(other))) continue;
    const isExact = name.length === query.length && name.toLowerCase() === query.toLowerCase();
    ranks[tab.isLog || isExact ? 0 : missing.length === 0 ? 1 : 2]?.push(item);
  }
  return ranks.flat();
}

export class ListScreen<Item> implements Screen {
  readonly tab: Tab<Item>;
  /** Whether a search is being typed. */
  takesText = false;
  readonly #shell: ExplorerApi;
  #query = '';
  #selected: Item | undefined;
  #listHeight = 1;

  constructor(tab: Tab<Item>, shell: ExplorerApi) {
    this.tab = tab;
    this.#shell = shell;
  }

  press(given: Keystroke): boolean {
    if (this.takesText && this.#edit(given)) return true;
    const stroke = asMove(given);
    const { items, cursor, item } = this.#selection();
    const step = rowsMovedBy(stroke, this.#listHeight, -cursor, items.length);
    const shortcut = item && this.tab.shortcuts?.(item).find(({ letter }) => letter === letterOf(stroke));
    if (step !== undefined) {
      const isAtEnd = this.tab.isLog && cursor + step >= items.length - 1;
      this.#selected = isAtEnd ? undefined : items[Math.max(0, Math.min(cursor + step, items.length - 1))];
    } else if (letterOf(stroke) === '/') {
      this.takesText = true;
      this.#setQuery('');
    } else if (stroke === 'escape' && this.takesText) this.takesText = false;
    else if (stroke === 'escape') {
      this.#query = '';
      this.#selected = item;
    } else if (item && (stroke === 'enter' || stroke === 'right')) {
      this.takesText = false;
      if (stroke === 'enter' && this.tab.onEnter) this.tab.onEnter.act(item);
      else this.#shell.open(detailScreenOf(this.tab, item, this.#shell));
    } else if (shortcut) shortcut.act();
    else return false;
    return true;
  }

  hints(): string[] {
    const { item } = this.#selection();
    const { onEnter, shortcuts } = this.tab;
    const open = item ? (onEnter ? [`Enter ${onEnter.hint}`, '→ details'] : ['Enter open']) : [];
    if (this.takesText) return ['↑↓ choose', ...open, 'Esc stop typing'];
    return [...open, ...(item ? (shortcuts?.(item).map(hintOf) ?? []) : []), this.#query ? 'Esc show all' : '/ search'];
  }

  draw({ width, height }: Size) {
    const { tab } = this;
    const { items, cursor, item } = this.#selection();
    const isFiltered = this.takesText || this.#query !== '';
    // A short list leaves more room for the preview. The divider stays in place while a search is typed.
    this.#listHeight = Math.max(1, Math.min(tab.items().length, Math.floor(height / 2) - (isFiltered ? 1 : 0)));
    const first = windowStart(cursor, items.length, this.#listHeight);
    const shown = items.slice(first, first + this.#listHeight);
    const nameWidth = Math.min(LONGEST_NAME_COLUMN, Math.max(...shown.map((each) => tab.name(each).length)));
    const list = shown.map((each, index) =>
      first + index === cursor
        ? `${chalk.cyan('❯')} ${chalk.bold(tab.row(each, nameWidth))}`
        : `  ${tab.row(each, nameWidth)}`,
    );
    const empty = this.#shell.session.isListing && !tab.isLog ? 'Loading…' : tab.empty;
    if (!item) list.push(chalk.dim(`  ${this.#query ? 'Nothing matches.' : empty}`));
    const top = [
      ...(isFiltered ? [`${chalk.cyan('/')} ${printable(this.#query)}${this.takesText ? '▏' : ''}`] : []),
      ...Array.from({ length: this.#listHeight }, (_, index) => list[index] ?? ''),
      chalk.dim((item ? ` ${cursor + 1}/${items.length} ─` : '').padStart(width, '─')),
    ];
    const preview = item ? firstRows((tab.preview ?? tab.detail)(item), width, height - top.length) : [];
    return <Rows rows={[...top, ...preview]} />;
  }

  #selection(): { items: readonly Item[]; cursor: number; item: Item | undefined } {
    const { name, isLog } = this.tab;
    const items = search(this.tab, this.#query);
    const selected = this.#selected;
    let cursor = selected === undefined ? -1 : items.indexOf(selected);
    if (cursor === -1 && selected && !isLog) cursor = items.findIndex((item) => name(item) === name(selected));
    if (cursor === -1) cursor = isLog ? items.length - 1 : 0;
    return { items, cursor, item: items[cursor] };
  }

  #edit(stroke: Keystroke): boolean {
    if (typeof stroke === 'object')
      this.#setQuery(
        this.#query + ('typed' in stroke ? stroke.typed : stroke.pasted.replace(/\s+/g, ' ').slice(0, 200)),
      );
    else if (stroke === 'erase') this.#setQuery([...this.#query].slice(0, -1).join(''));
    else if (stroke === 'clear') this.#setQuery('');
    else return false;
    return true;
  }

  #setQuery(query: string): void {
    this.#query = query;
    this.#selected = undefined;
  }
}

export const detailScreenOf = <Item,>(tab: Tab<Item>, item: Item, shell: ExplorerApi): DetailScreen =>
  new DetailScreen(shell, {
    text: () => tab.detail(item),
    shortcuts: () => tab.shortcuts?.(item) ?? [],
    onEnter: tab.onEnter && { hint: tab.onEnter.hint, act: () => tab.onEnter?.act(item) },
  });
