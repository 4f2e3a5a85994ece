// What is shown beside a timeline while no row is selected.
import { ListFilter } from 'lucide';
import { withCommas } from '../../../src/common/text.ts';
import type { ResultOf } from '../../api.ts';
import { Button } from '../../components/controls.tsx';
import { Notice } from '../../components/states.tsx';
import { counted } from '../../format.ts';
import { FindingCard } from './finding.tsx';

interface OverviewProps {
  overview: ResultOf<'wire.overview'>;
  /** What to say if there are no findings. */
  allClear: string | undefined;
  onCheck(id: string): void;
}

export function Overview({
  overview: { frames, requests, errors, durations, findings },
  allClear,
  onCheck,
}: OverviewProps) {
  const figures = {
    Frames: withCommas(frames),
    Requests: withCommas(requests),
    Errors: withCommas(errors),
    'Median time': durations.median,
    '95th percentile': durations.high,
    Slowest: durations.slowest,
  };
  return (
    <div class="detail stack">
      <h2>Overview</h2>
      <dl class="figures">
        {Object.entries(figures).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value ?? '–'}</dd>
          </div>
        ))}
      </dl>
      {findings.length === 0 && allClear && <Notice tone="ok">{allClear}</Notice>}
      {findings.map((finding) => (
        <FindingCard
          key={finding.id}
          finding={finding}
          notes={[counted(finding.count, 'row')]}
          action={
            <Button icon={ListFilter} label={`Show frames for ${finding.id}`} onClick={() => onCheck(finding.id)}>
              Show frames
            </Button>
          }
        />
      ))}
      <p class="small muted">Select a row to see its request and response.</p>
    </div>
  );
}
