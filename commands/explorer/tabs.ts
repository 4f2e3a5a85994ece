// What each tab lists, and what can be done with its items.
import chalk from 'chalk';
import type { Resource, ResourceTemplate } from '../../src/client/index.ts';
import type { JsonObject } from '../../src/common/json.ts';
import type { ExplorerCall } from '../../src/features/explorer/call.ts';
import type { Happening } from '../../src/features/explorer/session.ts';
import type { Crossing } from '../../src/features/explorer/wire-log.ts';
import { isDestructive, promptUse, resourceUse, toolUse, type Use } from '../../src/features/probe/uses.ts';
import { propertiesOf } from '../../src/schema/from-text.ts';
import { safe, summary } from '../probe/render-overview.ts';
import { Arguments } from './arguments.tsx';
import { readerOf, type Tab } from './browser.tsx';
import * as describe from './describe.ts';
import type { Shell, Shortcut } from './screen.tsx';

/** Keeps the text that was made last, since each frame asks for it again and it may be megabytes long. */
function latest<Item>(make: (item: Item) => string, stampOf?: (item: Item) => unknown): (item: Item) => string {
  let kept: { item: Item; stamp: unknown; text: string } | undefined;
  return (item) => {
    const stamp = stampOf?.(item);
    if (kept?.item !== item || kept.stamp !== stamp) kept = { item, stamp, text: make(item) };
    return kept.text;
  };
}

export function tabsOf(shell: Shell): Tab<unknown>[] {
  const { session } = shell;
  const { lists, secrets, credentials } = session;
  let asJson = false;

  function send(use: Use, values: JsonObject): void {
    const run = session.start(use, values);
    shell.back(true);
    shell.open(readerOf(calls, run, shell));
  }

  function ask(use: Use, values: JsonObject = {}): void {
    const isPlainRead = use.actionFor({}).kind === 'read' && Object.keys(propertiesOf(use.schema)).length === 0;
    if (isPlainRead) send(use, values);
    else shell.open(new Arguments(shell, use, values, (filled) => send(use, filled)));
  }

  function catalog<Item extends describe.Listed>(
    title: string,
    hint: string,
    items: () => Item[],
    toUse: (item: Item) => Use,
  ): Tab<Item> {
    const name = (item: Item): string => toUse(item).name;
    const preview = (item: Item): string => describe.listedDetail(item, toUse(item));
    return {
      title,
      empty: `The server lists no ${title.toLowerCase()}.`,
      follows: false,
      items,
      name,
      words: ({ title, description }) => `${safe(title)} ${typeof description === 'string' ? description : ''}`,
      row: (item, width) =>
        `${safe(name(item)).padEnd(width)}  ${session.watched.has(name(item)) ? chalk.green('watched ') : ''}${chalk.dim(summary(item.description))}`,
      preview,
      detail: latest((item) => preview(item) + describe.listedJson(item)),
      use: { hint, act: (item) => ask(toUse(item)) },
    };
  }

  const watching = (uri: string): Shortcut => ({
    letter: 'w',
    hint: session.watched.has(uri) ? 'unwatch' : 'watch',
    act: () =>
      shell.attempt(async () =>
        shell.say((await session.toggleWatch(uri)) ? 'Its changes will show under Events.' : 'No longer watched.'),
      ),
  });

  const resources: Tab<Resource | ResourceTemplate> = {
    ...catalog('Resources', 'read', () => [...lists.resources, ...lists.resourceTemplates], resourceUse),
    shortcuts: (item) => ('uri' in item && typeof item.uri === 'string' ? [watching(item.uri)] : []),
  };

  function runShortcuts(run: ExplorerCall): Shortcut[] {
    const { use, values, action } = run.request;
    const copy = { letter: 'c', hint: 'copy command', act: () => shell.copyCommand(action, run.answerFlags) };
    if (run.isRunning) return [{ letter: 'x', hint: 'cancel', act: () => run.cancel() }, copy];
    const switchView = (): void => {
      asJson = !asJson;
    };
    return [
      { letter: 'r', hint: 'again', act: () => (isDestructive(action) ? ask(use, values) : send(use, values)) },
      { letter: 'e', hint: 'edit', act: () => ask(use, values) },
      copy,
      { letter: 'v', hint: asJson ? 'text' : 'JSON', act: switchView },
      ...(action.kind === 'read' ? [watching(action.name)] : []),
    ];
  }

  const calls: Tab<ExplorerCall> = {
    title: 'Calls',
    empty: 'What you call, read and get is kept here.',
    follows: true,
    items: () => session.runs,
    name: (run) => `${run.status} ${run.request.action.name}`,
    row: (run) => describe.runRow(run, credentials),
    detail: latest(
      (run) => describe.runDetail(run, asJson, secrets, credentials),
      (run) => `${run.status} ${run.elapsedMs} ${asJson}`,
    ),
    shortcuts: runShortcuts,
  };

  const events: Tab<Happening> = {
    title: 'Events',
    empty: 'Notifications, logs and warnings are kept here.',
    follows: true,
    items: () => session.events.items,
    name: ({ kind }) => kind,
    words: ({ text }) => text,
    row: (event) => describe.eventRow(event, secrets),
    detail: latest((event) => describe.eventDetail(event, secrets)),
  };

  // A row takes reading its whole frame. It is made again after a call, which may have taught us a secret.
  const rows = new WeakMap<Crossing, { text: string; after: ExplorerCall | undefined }>();
  const wire: Tab<Crossing> = {
    title: 'Wire',
    empty: 'Nothing has been sent.',
    follows: true,
    items: () => session.wire.history.items,
    name: ({ event }) => ('frame' in event ? event.frame : 'HTTP'),
    row(crossing) {
      const after = session.runs.at(-1);
      const kept = rows.get(crossing);
      const row = kept && kept.after === after ? kept : { text: describe.wireRow(crossing, secrets), after };
      rows.set(crossing, row);
      return row.text;
    },
    detail: latest((crossing) => describe.wireDetail(crossing, secrets)),
  };

  return [
    catalog('Tools', 'call', () => lists.tools, toolUse),
    resources,
    catalog('Prompts', 'get', () => lists.prompts, promptUse),
    calls,
    events,
    wire,
  ];
}
