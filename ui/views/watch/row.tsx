import { ArrowLeft, ArrowRight } from 'lucide';
import { preciseClockOf } from '../../../src/common/duration.ts';
import { own } from '../../../src/common/json.ts';
import { Icon } from '../../components/icon.tsx';
import { StatusIcon } from './finding.tsx';
import type { Row } from './use-rows.ts';

export const Direction = ({ from }: Pick<Row, 'from'>) => (
  <span
    class={`status-icon toned ${from === 'client' ? 'accent' : 'ok'}`}
    role="img"
    aria-label={`From the ${from}`}
    title={`From the ${from}`}
  >
    <Icon of={from === 'client' ? ArrowRight : ArrowLeft} />
  </span>
);

/** On a logarithmic scale that ends at ten seconds. */
const barWidth = (ms: number): string => `${Math.min(100, 4 + 24 * Math.log10(1 + ms))}%`;

const UNANSWERED = { waiting: 'no answer yet', cancelled: 'cancelled', lost: 'lost', closed: 'closed' };

export function RowContent({ row, showsConversation }: { row: Row; showsConversation: boolean }) {
  const { at, conversation, kind, from, label, subject, said, answer, outcome, duration, durationMs, finding } = row;
  const isError = outcome === 'error' || outcome === 'lost';
  const tone = isError ? 'danger' : (durationMs ?? 0) >= 1_000 ? 'warning' : 'accent';
  return (
    <>
      <span class="count wire-time">{preciseClockOf(at)}</span>
      {showsConversation && <span class="count wire-conversation">#{conversation}</span>}
      <Direction from={from} />
      <span class="mono clipped wire-text">
        <span class={isError ? 'toned danger' : kind === 'request' ? 'named' : undefined}>{label}</span>
        {subject && <span class="named strong"> {subject}</span>}
        <span> {isError && answer ? answer : [said, answer].filter(Boolean).join(' → ')}</span>
      </span>
      {finding && <StatusIcon status={finding} />}
      <span class={`count wire-duration ${tone}`}>
        {own(UNANSWERED, outcome ?? '') ?? duration}
        {durationMs !== undefined && <span class="wire-bar" style={{ width: barWidth(durationMs) }} />}
      </span>
    </>
  );
}
