// What a timeline holds as a whole: its counts, durations, conversations and findings.
import type { Redactor } from '../../../secrets/redactor.ts';
import { formatLatency, percentile } from '../../recording/show/timeline.ts';
import { shownFinding, shownName } from '../../timeline/describe.ts';
import { type Conversation, type Finding, isFailure, type Timeline } from '../../timeline/timeline.ts';

/** The latest ones are offered as filters. */
const LISTED_CONVERSATIONS = 200;

export function overviewOf({ entries, dropped }: Timeline, secrets: Redactor) {
  const counts = { frames: 0, requests: 0, errors: 0 };
  const durations: number[] = [];
  const conversations = new Set<Conversation>();
  const byCheck = new Map<string, Finding & { count: number }>();
  for (const { kind, outcome, durationMs, conversation, events, findings } of entries) {
    conversations.add(conversation);
    for (const event of events) if ('frame' in event) counts.frames++;
    if (isFailure({ outcome })) counts.errors++;
    if (kind === 'request') counts.requests++;
    if (kind === 'request' && durationMs !== undefined) durations.push(durationMs);
    for (const finding of findings ?? []) {
      const first = byCheck.get(finding.id) ?? { ...shownFinding(finding, secrets), count: 0 };
      byCheck.set(finding.id, first);
      first.count++;
    }
  }
  const sorted = Float64Array.from(durations).sort();
  const at = (share: number) => (sorted.length > 0 ? formatLatency(percentile(sorted, share)) : undefined);
  return {
    ...counts,
    dropped,
    durations: { median: at(0.5), high: at(0.95), slowest: at(1) },
    conversations: [...conversations]
      .slice(-LISTED_CONVERSATIONS)
      .map(({ number, transport, client }) => ({ number, transport, client: client && shownName(client, secrets) })),
    findings: [...byCheck.values()].sort((a, b) => Number(b.status === 'fail') - Number(a.status === 'fail')),
  };
}
