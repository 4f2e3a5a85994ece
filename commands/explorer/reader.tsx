import { asMove, letterOf, type Stroke } from './keys.ts';
import { Page } from './page.ts';
import { hintOf, Rows, type Screen, type Shell, type Shortcut, type Size } from './screen.tsx';

interface Reading {
  text(): string;
  shortcuts?(): Shortcut[];
  use?: { hint: string; act(): void } | undefined;
}

/** One thing on the whole screen. */
export class Reader implements Screen {
  readonly takesText = false;
  readonly #shell: Shell;
  readonly #reading: Reading;
  readonly #page = new Page();

  constructor(shell: Shell, reading: Reading) {
    this.#shell = shell;
    this.#reading = reading;
  }

  press(stroke: Stroke): boolean {
    const { shortcuts, use } = this.#reading;
    const shortcut = shortcuts?.().find(({ letter }) => letter === letterOf(stroke));
    if (shortcut) shortcut.act();
    else if (stroke === 'escape' || stroke === 'left' || letterOf(stroke) === 'q') this.#shell.back();
    else if (stroke === 'enter' && use) use.act();
    else return this.#page.scroll(asMove(stroke));
    return true;
  }

  hints(): string[] {
    const { shortcuts, use } = this.#reading;
    return [this.#page.position, use ? `Enter ${use.hint}` : '', ...(shortcuts?.().map(hintOf) ?? []), 'Esc back'];
  }

  draw({ width, height }: Size) {
    return <Rows rows={this.#page.view(this.#reading.text(), width, height)} />;
  }
}
