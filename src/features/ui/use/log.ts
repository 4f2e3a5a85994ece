// The session's notifications, log messages, stderr and events.
import { excerpt } from '../../../client/errors.ts';
import { ToolkitError, usageError } from '../../../common/errors.ts';
import { limits } from '../../../common/limits.ts';
import * as s from '../../../protocol/shape.ts';
import { idOf, method, type Part, shownError, type UiContext } from '../part.ts';

export const logPart = ({ workspace, secrets }: UiContext) =>
  ({
    state() {
      const items = workspace.current?.session.events.items ?? [];
      const last = items.at(-1);
      return { count: items.length, version: last ? idOf(last) : 0 };
    },
    methods: {
      /** The latest entries that have every word, oldest first. */
      rows: method({ words: s.array(s.string), subject: s.optional(s.string) }, ({ words, subject }) => {
        const found = workspace.opened.session.events.items.filter((entry) => {
          if (subject !== undefined && entry.subject !== subject) return false;
          const text = words.length > 0 ? `${entry.kind} ${entry.text}`.toLowerCase() : '';
          return words.every((word) => text.includes(word));
        });
        const rows = found.slice(-limits.uiLogRows).map((entry) => ({
          id: idOf(entry),
          at: entry.at.getTime(),
          kind: entry.kind,
          text: secrets.text(excerpt(entry.text, 400)),
        }));
        return { rows, total: found.length };
      }),
      entry: method({ id: s.safeInteger }, ({ id }) => {
        const entry = workspace.opened.session.events.items.find((each) => idOf(each) === id);
        if (!entry) throw usageError('ui.no-entry', 'That entry is no longer kept.', 'Choose a later one.');
        const { kind, text, data } = entry;
        const error = data instanceof ToolkitError ? shownError(data, secrets) : undefined;
        return {
          kind,
          text: secrets.text(text),
          error,
          data: error || data === undefined ? undefined : secrets.json(data),
        };
      }),
    },
  }) satisfies Part;
