// Finds the frames that show each finding of a report, and marks them with it.
import { type CheckResult, isFinding } from '../../../checks/report/report.ts';
import { tryParseJson } from '../../../common/json.ts';
import { memoizeWeakly } from '../../../common/memoize.ts';
import { LISTS } from '../../../protocol/methods.ts';
import { isHandshake } from '../../recording/script/model.ts';
import type { Entry, Timeline } from '../../timeline/timeline.ts';

/** The ids of the entries that began while a check ran. */
export interface Span {
  after: number;
  last: number;
}

const MOST_MARKED = 50;

/** A check may have parsed a frame and written it again. */
const normalized = (text: string): string => JSON.stringify(tryParseJson(text) ?? text.trim());

const framesOf = memoizeWeakly(({ events }: Entry): string[] =>
  events.flatMap((event) => ('frame' in event ? normalized(event.frame) : [])),
);

/** The entries that have the most of the evidence. Connections repeat ids, so a request alone may match several. */
function withEvidence(entries: Entry[], { evidence = [] }: CheckResult): Entry[] {
  // A batch, or requests in one write, are several entries.
  const texts = evidence.flatMap(({ label, text }) => {
    const value = tryParseJson(text);
    if (Array.isArray(value) && value.length > 0) return value.map((message) => JSON.stringify(message));
    return (value === undefined && label !== 'stderr' ? text.split('\n', MOST_MARKED) : [text]).map(normalized);
  });
  const scores = entries.map((entry) => texts.filter((text) => framesOf(entry).includes(text)).length);
  const best = scores.reduce((a, b) => Math.max(a, b), 1);
  return entries.filter((_, at) => scores[at] === best);
}

/** The first list that has a tool, prompt or resource at fault, or the first request of a method at fault. */
function withSubjects(entries: Entry[], { subjects = [] }: CheckResult): Entry[] {
  const lists = entries.filter(({ method }) => Object.values<string>(LISTS).includes(method));
  const found = subjects.slice(0, MOST_MARKED).flatMap((subject) => {
    const isListed = (entry: Entry) => framesOf(entry).some((frame) => frame.includes(`:${JSON.stringify(subject)}`));
    return entries.find(({ method }) => method === subject) ?? lists.find(isListed) ?? [];
  });
  return [...new Set(found)];
}

/** Some of doctor's findings are about the handshake or the tools as a whole. */
function byTopic(entries: Entry[], { id, section }: CheckResult): Entry[] {
  if (section === 'tools' || /^(tools|hosts|text)\./.test(id))
    return entries.filter(({ method }) => method === LISTS.tools).slice(0, 1);
  return /^(era\.|adapter\.handshake$|launch\.starts$)/.test(id)
    ? entries.filter(({ method }) => isHandshake(method))
    : [];
}

function entriesShowing(entries: Entry[], check: CheckResult, span: Span | undefined): Entry[] {
  const during = span ? entries.filter(({ id }) => id > span.after && id <= span.last) : [];
  const ways = [
    () => withEvidence(during, check),
    () => withEvidence(entries, check),
    () => during,
    () => withSubjects(entries, check),
    () => byTopic(entries, check),
  ];
  return ways.reduce<Entry[]>((found, way) => (found.length > 0 ? found : way()), []);
}

export function markFrames(timeline: Timeline, checks: readonly CheckResult[], spans: Map<string, Span>): void {
  for (const check of checks.filter(isFinding)) {
    const { id, status, message, fix, spec } = check;
    for (const entry of entriesShowing(timeline.entries, check, spans.get(id)).slice(0, MOST_MARKED))
      entry.findings = [...(entry.findings ?? []), { id, status, message, fix, spec }];
  }
  timeline.version++;
}
