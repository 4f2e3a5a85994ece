// `replay FILE --show`: a recording's content, and the results of the passive checks.

import { PassiveChecker } from '../../../checks/passive/checker.ts';
import type { CheckResult, Section } from '../../../checks/report/report.ts';
import type { TranscriptEvent } from '../../../checks/transcript.ts';
import { limits } from '../../../common/limits.ts';
import { plural } from '../../../common/text.ts';
import { transcriptEventOf, withNumbers } from '../file/format.ts';
import { Script } from '../script/script.ts';
import type { Shown } from './html.ts';
import { formatLatency, percentile, type Row, timelineOf } from './timeline.ts';

export interface Inspection extends Shown {
  rows: Row[];
  section: Section;
  checks: CheckResult[];
}

const ROW_CHARACTERS = 200;
const NOT_RECORDED = 'Record a conversation in which this happens.';

function latencies(rows: Row[]): string | undefined {
  const all = rows
    .flatMap(({ kind, latencyMs }) => (kind === 'request' ? (latencyMs ?? []) : []))
    .sort((a, b) => a - b);
  const at = (share: number): string => formatLatency(percentile(all, share));
  return all.length > 0 ? `median ${at(0.5)}, 95th percentile ${at(0.95)}, slowest ${at(1)}` : undefined;
}

export function inspect(path: string): Inspection {
  const violations = new Map<number, string[]>();
  let current = 0;
  const checker = new PassiveChecker({
    onViolation(id, message) {
      if (violations.size < limits.keptDifferences)
        violations.set(current, [...(violations.get(current) ?? []), `${id}: ${message}`]);
    },
  });
  const watchers = new Map<string, (event: TranscriptEvent) => void>();
  const script = new Script(path, (event, line, { transport }) => {
    current = line;
    if (!watchers.has(event.in)) watchers.set(event.in, checker.watch(transport));
    watchers.get(event.in)?.(withNumbers(transcriptEventOf(event)));
  });
  const rows = [...timelineOf(script, ROW_CHARACTERS)];
  const facts = {
    Holds: `${plural(script.conversations.size, 'conversation')}, ${plural(rows.filter(({ kind }) => kind === 'request').length, 'request')}`,
    Revisions: [...new Set(script.sessions.flatMap(({ revision }) => revision ?? []))].join(', '),
    Latency: latencies(rows),
    Rules: script.rules.map(({ text }) => text).join('\n'),
    'Cut short': script.file.cuts.size > 0 && `line ${[...script.file.cuts].join(', ')}, left out`,
  };
  const given = Object.entries(facts).filter((fact): fact is [string, string] => Boolean(fact[1]));
  const section = { id: path, title: path, facts: Object.fromEntries(given), data: { timeline: rows } };
  const checks = checker
    .results()
    .map((check) => ({ ...check, section: path, fix: check.status === 'untested' ? NOT_RECORDED : check.fix }));
  return { script, rows, violations, section, checks };
}
