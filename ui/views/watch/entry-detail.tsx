// One entry in full: its findings, then each frame and HTTP head in order.
// biome-ignore-all lint/suspicious/noArrayIndexKey: these lists never change their order
import { preciseClockOf } from '../../../src/common/duration.ts';
import { printable } from '../../../src/common/text.ts';
import type { Source } from '../../../src/features/ui/watch/wire.ts';
import { type ResultOf, useQuery } from '../../api.ts';
import { Badge } from '../../components/controls.tsx';
import { JsonTree } from '../../components/json-tree.tsx';
import { Code, ErrorNotice, Notice } from '../../components/states.tsx';
import { counted } from '../../format.ts';
import { FindingCard } from './finding.tsx';
import { Direction } from './row.tsx';

type Entry = ResultOf<'wire.entry'>;

const OUTCOMES = {
  ok: { tone: 'ok', word: 'Answered' },
  error: { tone: 'danger', word: 'Error' },
  waiting: { tone: 'warning', word: 'No answer yet' },
  cancelled: { tone: 'neutral', word: 'Cancelled' },
  lost: { tone: 'danger', word: 'Connection lost' },
  closed: { tone: 'neutral', word: 'Connection closed' },
} as const;

const NAMES = {
  request: 'Request',
  notification: 'Notification',
  response: 'Response',
  malformed: 'Frame',
  http: 'Request',
};

/** The frames and HTTP heads that one side sent. */
function Side({ entry, from }: { entry: Entry; from: Entry['from'] }) {
  const events = entry.events.filter((event) => event.from === from);
  const [first] = events;
  if (!first) return null;
  const bytes = events.reduce((sum, event) => sum + ('bytes' in event ? event.bytes : 0), 0);
  return (
    <div class="stack wire-side">
      <div class="spread">
        <h3 class="cluster">
          <Direction from={from} />
          {from === entry.from ? NAMES[entry.kind] : 'Response'}
        </h3>
        <span class="count">
          {[preciseClockOf(first.at), bytes && counted(bytes, 'byte')].filter(Boolean).join(' · ')}
        </span>
      </div>
      {events.map((event, at) =>
        'headers' in event ? (
          <details key={at} open={events.length === 1}>
            <summary class="mono lines">{printable(event.start)}</summary>
            <Code>{printable(event.headers) || 'No headers were kept.'}</Code>
          </details>
        ) : typeof event.frame === 'string' ? (
          <Code key={at}>{printable(event.frame)}</Code>
        ) : (
          <JsonTree key={at} value={event.frame} />
        ),
      )}
    </div>
  );
}

export function EntryDetail({ source, id, version }: { source: Source; id: number; version: unknown }) {
  const { data: entry, error } = useQuery('wire.entry', { source, id }, version);
  if (!entry) return <div class="detail">{error && <ErrorNotice error={error} />}</div>;
  const { label, subject, outcome, duration, conversation, client, transport, findings, from, ending } = entry;
  const cards = findings.map((finding) => <FindingCard key={finding.id} finding={finding} />);
  return (
    <div key={id} class="detail stack">
      <div class="stack tight">
        <h2>
          {label} {subject}
        </h2>
        <div class="cluster small muted">
          {outcome && (
            <Badge tone={OUTCOMES[outcome].tone}>
              {[OUTCOMES[outcome].word, duration].filter(Boolean).join(' after ')}
            </Badge>
          )}
          {[`Conversation ${conversation}`, client, transport].filter(Boolean).join(' · ')}
        </div>
      </div>
      {ending && <Notice tone={outcome === 'lost' ? 'danger' : 'neutral'}>{ending}</Notice>}
      {/* More would push the frames out of view. */}
      {cards.length > 1 ? (
        <details>
          <summary>{counted(cards.length, 'finding')}</summary>
          <div class="stack">{cards}</div>
        </details>
      ) : (
        cards
      )}
      <Side entry={entry} from={from} />
      <Side entry={entry} from={from === 'client' ? 'server' : 'client'} />
    </div>
  );
}
