import chalk from 'chalk';
import { excerpt } from '../../../src/client/errors.ts';
import type { Task } from '../../../src/client/index.ts';
import { formatDuration } from '../../../src/common/duration.ts';
import { exactJson } from '../../../src/common/json.ts';
import { oneLine, plural } from '../../../src/common/text.ts';
import type { FollowReport } from '../../../src/features/probe/events.ts';
import type { ListenEvent } from '../../../src/features/probe/listen.ts';

function describe(event: ListenEvent): string {
  switch (event.event) {
    case 'listening': {
      const { resourceSubscriptions: uris, ...flags } = event.filter;
      const lists = Object.entries(flags).flatMap(([flag, on]) => (on === true ? flag.replace('ListChanged', '') : []));
      const parts = [
        lists.length > 0 && `the lists of ${lists.join(', ')}`,
        uris?.length && plural(uris.length, 'resource'),
      ];
      return `Listening to ${parts.filter(Boolean).join(' and ')}. Ctrl-C stops.`;
    }
    case 'notification':
      return `${event.method.replace('notifications/', '')} ${Object.keys(event.params).length > 0 ? exactJson(event.params) : ''}`;
    case 'list': {
      const marked = Object.entries({ '+': event.added, '-': event.removed, '~': event.changed });
      return `${event.list}: ${marked.flatMap(([mark, names]) => names.map((name) => mark + name)).join(' ')}`;
    }
    case 'resource':
      return `${event.uri}: ${event.contents.map((part) => ('text' in part && typeof part.text === 'string' ? part.text : '[binary]')).join(' ')}`;
    case 'lost':
      return 'The stream is lost. Reconnecting.';
    case 'gap': {
      const time = formatDuration(Date.parse(event.to) - Date.parse(event.from));
      const cause = event.quiet
        ? `Reopened the stream, which carried nothing for ${time}`
        : `Reconnected after a gap of ${time}`;
      return `${cause}. Notifications may have been missed, so everything is fetched again.`;
    }
  }
}

const timed = (text: string): string =>
  `${chalk.dim(new Date().toTimeString().slice(0, 8))} ${oneLine(excerpt(text, 600))}\n`;

export const renderEvent = (event: ListenEvent): string => timed(describe(event));

const NOTICES = {
  gap: 'Some events were skipped.',
  lost: 'The server cannot be reached. Trying again.',
  resumed: 'Reconnected.',
};

export function renderFollowed(report: FollowReport): string {
  if (report.event === 'event') return timed(`${report.eventId} ${exactJson(report.data)}`);
  if (report.event === 'notice')
    return timed(report.notice === 'error' ? `The server reports an error: ${report.message}` : NOTICES[report.notice]);
  const from = report.cursor === null ? '' : `, from the cursor ${report.cursor}`;
  return timed(`Following ${report.name} by ${report.mode}${from}. Ctrl-C stops.`);
}

export const renderStatus = ({ status, statusMessage }: Task): string =>
  oneLine(statusMessage ? `${status}: ${statusMessage}` : status);
