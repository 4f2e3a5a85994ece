// A finding, as both the timeline and a report show it.
import { CircleCheck, CircleDashed, CircleMinus, CircleX, ExternalLink, TriangleAlert } from 'lucide';
import type { ComponentChildren } from 'preact';
import type { Status } from '../../../src/checks/report/report.ts';
import { printable } from '../../../src/common/text.ts';
import type { Finding } from '../../../src/features/timeline/timeline.ts';
import { Icon } from '../../components/icon.tsx';
import './finding.css';

export const STATUS_LOOKS = {
  fail: { tone: 'danger', icon: CircleX, word: 'Failure' },
  warn: { tone: 'warning', icon: TriangleAlert, word: 'Warning' },
  pass: { tone: 'ok', icon: CircleCheck, word: 'Passed' },
  untested: { tone: 'neutral', icon: CircleDashed, word: 'Untested' },
  skip: { tone: 'neutral', icon: CircleMinus, word: 'Skipped' },
} as const;

export function StatusIcon({ status }: { status: Status }) {
  const { tone, icon, word } = STATUS_LOOKS[status];
  return (
    <span class={`status-icon toned ${tone}`} role="img" aria-label={word} title={word}>
      <Icon of={icon} />
    </span>
  );
}

interface FindingProps {
  finding: Finding;
  /** Shown beside the check's id. */
  notes?: (string | undefined)[];
  action?: ComponentChildren;
  children?: ComponentChildren;
}

export function FindingCard({
  finding: { id, status, message, fix, spec },
  notes = [],
  action,
  children,
}: FindingProps) {
  const [heading, ...rest] = printable(message).split('\n');
  return (
    <article class="finding">
      <StatusIcon status={status} />
      <div class="finding-body">
        <h3>{heading}</h3>
        {rest.length > 0 && <p class="lines muted">{rest.join('\n')}</p>}
        {fix && (
          <p class="finding-fix">
            <span class="eyebrow">Fix</span>
            <span class="lines">{printable(fix)}</span>
          </p>
        )}
        {children}
        <div class="finding-foot small muted">
          <code>{id}</code>
          {notes.map((note) => note && <span key={note}>{note}</span>)}
          {spec?.startsWith('https://') && (
            <a href={spec} target="_blank" rel="noreferrer" aria-label={`The rule behind ${id}`}>
              The rule
              <Icon of={ExternalLink} />
            </a>
          )}
          {action}
        </div>
      </div>
    </article>
  );
}
