// Which screen is in front, and the keys that work on all of them.

import chalk from 'chalk';
import { messageOf, ToolkitError } from '../../src/common/errors.ts';
import { fromHome } from '../../src/common/home.ts';
import type { Desk, Waiting } from '../../src/features/explorer/input-request-queue.ts';
import type { ExplorerSession } from '../../src/features/explorer/session.ts';
import { commandLine } from '../../src/features/probe/command-line.ts';
import { type Filled, type FormSpec, fieldsOf } from '../../src/features/probe/form-fields.ts';
import type { Action } from '../../src/features/probe/uses.ts';
import { safe } from '../probe/render-overview.ts';
import { Browser } from './browser.tsx';
import { helpText } from './help.ts';
import { letterOf, type Stroke } from './keys.ts';
import { Question } from './question.tsx';
import { Reader } from './reader.tsx';
import type { Screen, Shell } from './screen.tsx';
import { tabsOf } from './tabs.ts';

export interface Surroundings {
  /** The words that started us, from `probe` on. */
  typed: readonly string[];
  copy(text: string): void;
  quit(): void;
}

const SAVING: FormSpec = {
  title: 'Save the conversation as a recording',
  body: 'It holds all that was said since the start, with secrets masked. A recording that exists is added to.',
  fields: fieldsOf({
    properties: { file: { type: 'string', title: 'File', default: 'conversation.jsonl' } },
    required: ['file'],
  }),
};

export class Explorer implements Shell {
  readonly session: ExplorerSession;
  readonly browsers: Browser<unknown>[];
  /** Printed at the end, for terminals that keep programs from their clipboard. */
  readonly copied = new Set<string>();
  browser: Browser<unknown>;
  notice = '';
  readonly #desk: Desk;
  readonly #around: Surroundings;
  readonly #opened: Screen[] = [];
  #question: { waiting: Waiting; screen: Screen } | undefined;

  constructor(session: ExplorerSession, desk: Desk, around: Surroundings) {
    this.session = session;
    this.#desk = desk;
    this.#around = around;
    this.browsers = tabsOf(this).map((tab) => new Browser(tab, this));
    this.browser = this.browsers[0] as Browser<unknown>;
  }

  get screen(): Screen {
    return this.#question?.screen ?? this.#opened.at(-1) ?? this.browser;
  }

  /** The questions that are not in front. */
  get questionsWaiting(): number {
    return this.#desk.waiting.length - (this.#question ? 1 : 0);
  }

  /** Called before each frame, so that no key answers a question that has not been drawn. None interrupts typing. */
  takeUpQuestions(): void {
    const [waiting] = this.#desk.waiting;
    if (this.#question?.waiting === waiting) return;
    this.#question = undefined;
    if (waiting && !this.screen.takesText)
      this.#question = { waiting, screen: new Question(waiting.spec, waiting.answer) };
  }

  press(stroke: Stroke): void {
    this.notice = '';
    this.attempt(() => {
      const { screen } = this;
      if (stroke === 'interrupt') this.#around.quit();
      else if (!screen.press(stroke)) this.#pressAnywhere(stroke);
    });
    this.session.onChange();
  }

  open(screen: Screen): void {
    this.#opened.push(screen);
  }

  back(allTheWay = false): void {
    this.#opened.splice(allTheWay ? 0 : -1);
  }

  say(text: string): void {
    this.notice = chalk.green(safe(text));
    this.session.onChange();
  }

  async attempt(work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      const text = error instanceof ToolkitError ? `${error.message} ${error.fix}` : messageOf(error);
      this.notice = chalk.red(safe(this.session.secrets.text(text)));
      this.session.onChange();
    }
  }

  commandFor(action: Action): string {
    return commandLine(this.#around.typed, action, [], this.session.credentials).text;
  }

  copyCommand(action: Action, answers: string[] = []): void {
    const { text, hidesSecrets } = commandLine(this.#around.typed, action, answers, this.session.credentials);
    this.#around.copy(text);
    this.copied.add(text);
    this.say(`Copied${hidesSecrets ? ', with [names] in place of secrets' : ''}. It is also printed when you quit.`);
  }

  #pressAnywhere(stroke: Stroke): void {
    const { browsers, session } = this;
    const letter = letterOf(stroke);
    const step = stroke === 'tab' ? 1 : stroke === 'back' ? -1 : 0;
    const chosen = step
      ? browsers.at((browsers.indexOf(this.browser) + step) % browsers.length)
      : browsers[Number(letter) - 1];
    if (chosen) {
      this.back(true);
      this.browser.takesText = false;
      this.browser = chosen;
    } else if (letter === '?') this.open(new Reader(this, { text: helpText }));
    else if (letter === 'R') this.attempt(() => session.reconnect());
    else if (letter === 's') this.#askWhereToSave();
    else if (letter === 'q') this.#around.quit();
  }

  #askWhereToSave(): void {
    const { wire, secrets, warn } = this.session;
    wire.checkCanSave();
    const onDone = ({ action, values }: Filled): void => {
      this.back();
      if (action !== 'accept') return;
      const path = fromHome(String(values.file).trim());
      this.attempt(async () => {
        await wire.save(path, secrets, warn);
        this.say(`Saved, and it goes on until you quit: ${path}`);
      });
    };
    this.open(new Question(SAVING, onDone));
  }
}
