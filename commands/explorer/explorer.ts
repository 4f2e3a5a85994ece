// The stack of screens, and the keys that work on every screen.

import chalk from 'chalk';
import { messageOf, ToolkitError } from '../../src/common/errors.ts';
import { fromHome } from '../../src/common/home.ts';
import { outcomeOf, saveAsTest } from '../../src/features/explorer/as-test.ts';
import type { ExplorerCall } from '../../src/features/explorer/call.ts';
import type { InputRequestQueue, PendingInput } from '../../src/features/explorer/input-request-queue.ts';
import type { ExplorerSession } from '../../src/features/explorer/session.ts';
import type { Action } from '../../src/features/probe/callables.ts';
import { type Filled, type FormSpec, fieldsOf } from '../../src/features/probe/form-fields.ts';
import { toRunIt } from '../../src/features/probe/to-run-it.ts';
import { DEFAULT_TEST_FILE } from '../../src/features/test/draft.ts';
import { safe } from '../probe/render-overview.ts';
import { DetailScreen } from './detail-screen.tsx';
import { FormScreen } from './form-screen.tsx';
import { helpText } from './help.ts';
import { type Keystroke, letterOf } from './keys.ts';
import { ListScreen } from './list-screen.tsx';
import type { ExplorerApi, Screen } from './screen.tsx';
import { tabsOf } from './tabs.ts';

export interface ExplorerHost {
  copy(text: string): void;
  quit(): void;
}

const SAVE_FORM: FormSpec = {
  title: 'Save the conversation as a recording',
  body: 'It has every message since the start, with secrets masked. An existing recording is appended to.',
  fields: fieldsOf({
    properties: { file: { type: 'string', title: 'File', default: 'conversation.jsonl' } },
    required: ['file'],
  }),
};

const testForm = (name: string, file: string): FormSpec => ({
  title: 'Save the call as a test',
  body: 'It expects this result, apart from ids and times. An existing test file is added to.',
  fields: fieldsOf({
    properties: {
      name: { type: 'string', title: 'Name', default: name },
      file: { type: 'string', title: 'File', default: file },
    },
    required: ['name', 'file'],
  }),
});

export class Explorer implements ExplorerApi {
  readonly session: ExplorerSession;
  readonly lists: ListScreen<unknown>[];
  /** Printed on exit, for terminals that do not let programs write to the clipboard. */
  readonly copied = new Set<string>();
  list: ListScreen<unknown>;
  notice = '';
  readonly #inputRequests: InputRequestQueue;
  readonly #host: ExplorerHost;
  readonly #opened: Screen[] = [];
  #testFile = DEFAULT_TEST_FILE;
  #prompt: { waiting: PendingInput; screen: Screen } | undefined;

  constructor(session: ExplorerSession, inputRequests: InputRequestQueue, host: ExplorerHost) {
    this.session = session;
    this.#inputRequests = inputRequests;
    this.#host = host;
    this.lists = tabsOf(this).map((tab) => new ListScreen(tab, this));
    this.list = this.lists[0] as ListScreen<unknown>;
  }

  get screen(): Screen {
    return this.#prompt?.screen ?? this.#opened.at(-1) ?? this.list;
  }

  /** The number of input requests besides the one on screen. */
  get pendingInputCount(): number {
    return this.#inputRequests.waiting.length - (this.#prompt ? 1 : 0);
  }

  /**
   * Opens the next input request, unless the user is typing. Called before drawing, so that no key can answer a request
   * that has not been shown.
   */
  showNextInputRequest(): void {
    const [waiting] = this.#inputRequests.waiting;
    if (this.#prompt?.waiting === waiting) return;
    this.#prompt = undefined;
    if (waiting && !this.screen.takesText)
      this.#prompt = { waiting, screen: new FormScreen(waiting.spec, waiting.answer) };
  }

  press(stroke: Keystroke): void {
    this.notice = '';
    this.attempt(() => {
      const { screen } = this;
      if (stroke === 'interrupt') this.#host.quit();
      else if (!screen.press(stroke)) this.#handleGlobalKey(stroke);
    });
    this.session.onChange();
  }

  open(screen: Screen): void {
    this.#opened.push(screen);
  }

  back(toList = false): void {
    this.#opened.splice(toList ? 0 : -1);
  }

  notify(text: string): void {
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
    return this.session.commandFor(action).text;
  }

  copyCommand(action: Action, answers: string[] = []): void {
    const { text, variables } = this.session.commandFor(action, answers);
    this.#host.copy(text);
    this.copied.add(text);
    this.notify(`Copied.${toRunIt(variables)} It is also printed when you quit.`);
  }

  saveAsTest(call: ExplorerCall): void {
    // Refuses a call with no result before the form is filled in.
    outcomeOf(call);
    const redactor = this.session.credentials;
    const onDone = ({ action, values }: Filled): void => {
      this.back();
      if (action !== 'accept') return;
      this.attempt(async () => {
        const file = String(values.file).trim();
        const { variables } = await saveAsTest(call, String(values.name), file, redactor);
        this.#testFile = file;
        this.notify(`Saved in ${file}.${variables.length > 0 ? ` To run it, set ${variables.join(', ')}.` : ''}`);
      });
    };
    this.open(new FormScreen(testForm(safe(redactor.text(call.request.action.name)), this.#testFile), onDone));
  }

  #handleGlobalKey(stroke: Keystroke): void {
    const { lists, session } = this;
    const letter = letterOf(stroke);
    const step = stroke === 'tab' ? 1 : stroke === 'back' ? -1 : 0;
    const chosen = step ? lists.at((lists.indexOf(this.list) + step) % lists.length) : lists[Number(letter) - 1];
    if (chosen) {
      this.back(true);
      this.list.takesText = false;
      this.list = chosen;
    } else if (letter === '?') this.open(new DetailScreen(this, { text: helpText }));
    else if (letter === 'R') this.attempt(() => session.reconnect());
    else if (letter === 's') this.#askWhereToSave();
    else if (letter === 'q') this.#host.quit();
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
        this.notify(`Saved, and recording until you quit: ${path}`);
      });
    };
    this.open(new FormScreen(SAVE_FORM, onDone));
  }
}
