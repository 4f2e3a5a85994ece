import { asMove, type Keystroke, letterOf } from './keys.ts';
import { Pager } from './pager.ts';
import { type ExplorerApi, hintOf, Rows, type Screen, type Shortcut, type Size } from './screen.tsx';

interface Detail {
  text(): string;
  shortcuts?(): Shortcut[];
  onEnter?: { hint: string; act(): void } | undefined;
}

/** Shows one item's details on the whole screen. */
export class DetailScreen implements Screen {
  readonly takesText = false;
  readonly #shell: ExplorerApi;
  readonly #detail: Detail;
  readonly #pager = new Pager();

  constructor(shell: ExplorerApi, detail: Detail) {
    this.#shell = shell;
    this.#detail = detail;
  }

  press(stroke: Keystroke): boolean {
    const { shortcuts, onEnter } = this.#detail;
    const shortcut = shortcuts?.().find(({ letter }) => letter === letterOf(stroke));
    if (shortcut) shortcut.act();
    else if (stroke === 'escape' || stroke === 'left' || letterOf(stroke) === 'q') this.#shell.back();
    else if (stroke === 'enter' && onEnter) onEnter.act();
    else return this.#pager.scroll(asMove(stroke));
    return true;
  }

  hints(): string[] {
    const { shortcuts, onEnter } = this.#detail;
    return [
      this.#pager.position,
      onEnter ? `Enter ${onEnter.hint}` : '',
      ...(shortcuts?.().map(hintOf) ?? []),
      'Esc back',
    ];
  }

  draw({ width, height }: Size) {
    return <Rows rows={this.#pager.view(this.#detail.text(), width, height)} />;
  }
}
