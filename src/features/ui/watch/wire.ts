// The timelines: their rows, their entries in full, and how the recording is being followed.
import { resolve } from 'node:path';
import { BoundedMap } from '../../../common/bounded-map.ts';
import { usageError } from '../../../common/errors.ts';
import * as s from '../../../protocol/shape.ts';
import { headingOf, shownEvent, shownFinding, shownName, sideOf, summarize } from '../../timeline/describe.ts';
import type { FollowedRecording } from '../../timeline/followed-recording.ts';
import { Search } from '../../timeline/search.ts';
import { type Entry, Timeline } from '../../timeline/timeline.ts';
import { COMMANDS, runsOf } from '../diagnose/check-run.ts';
import { idOf, method, type Part, shownError, type UiContext } from '../part.ts';
import { callWith } from '../use/calls.ts';
import { FILTER, type Filter, passes } from './filter.ts';
import { overviewOf } from './overview.ts';
import { epochOf, timelineOfSession } from './sources.ts';

const source = s.literal('wire', ...COMMANDS);
export type Source = s.Infer<typeof source>;

const MOST_ROWS = 500;
/** A cancellation is sent just after its call ends. */
const AFTER_CALL_MS = 20;

export function wirePart({ workspace, recording, secrets, changed, warn }: UiContext) {
  const stop = new AbortController();
  const search = new Search(secrets);
  const nothing = new Timeline();
  /** Summing up a frame means masking all of it, and it may be megabytes long. */
  const summaries = new BoundedMap<string, { said: string; answer: string }>(4 * MOST_ROWS);
  let followed: FollowedRecording | undefined;
  if (recording !== undefined)
    import('../../timeline/followed-recording.ts')
      .then(({ FollowedRecording }) => {
        followed = new FollowedRecording(recording, { changed });
        return followed.follower.follow(stop.signal);
      })
      .catch((error) => warn(shownError(error, secrets).message));

  const live = () => workspace.current && timelineOfSession(workspace.current.session);
  // The session's own log is shorter, so the timeline must not wait for a page.
  live();

  async function timelineOf(name: Source): Promise<Timeline> {
    if (name !== 'wire') return runsOf(workspace.opened.session)[name]?.timeline ?? nothing;
    await live()?.check();
    return (live() ?? followed)?.timeline ?? nothing;
  }

  function duringCall(id: number): (entry: Entry) => boolean {
    const { startedAt, elapsedMs, status } = callWith(workspace, id);
    const end = epochOf(startedAt + elapsedMs) + (status === 'cancelled' ? AFTER_CALL_MS : 0);
    return ({ at }) => at >= epochOf(startedAt) && at <= end;
  }

  function filtered({ entries }: Timeline, filter: Filter, signal: AbortSignal): Entry[] | Promise<Entry[]> {
    const isInTime = filter.call ? duringCall(filter.call) : () => true;
    const found = entries.filter((entry) => isInTime(entry) && passes(entry, filter));
    return filter.search.trim() ? search.filter(found, filter.search.trim(), signal) : found;
  }

  function rowOf(entry: Entry) {
    const { events, from, findings } = entry;
    const key = `${idOf(entry)} ${events.length} ${secrets.learnt.size}`;
    const summary = summaries.get(key) ?? {
      said: summarize(
        events.findLast((event) => sideOf(event) === from),
        secrets,
      ),
      answer: summarize(
        events.findLast((event) => sideOf(event) !== from),
        secrets,
      ),
    };
    summaries.set(key, summary);
    const finding =
      findings && (findings.some(({ status }) => status === 'fail') ? ('fail' as const) : ('warn' as const));
    const heading = headingOf(entry, secrets);
    return { ...heading, ...summary, answer: heading.ending ?? summary.answer, finding };
  }

  return {
    state() {
      const timeline = (live() ?? followed)?.timeline ?? nothing;
      const { status = 'reading', failure, damage } = followed?.follower ?? {};
      const file = recording && {
        path: resolve(recording),
        status,
        failure: failure && shownError(failure, secrets),
        damage,
      };
      return { version: `${idOf(timeline)}.${secrets.learnt.size} ${timeline.version}`, file: file || undefined };
    },
    methods: {
      /** A negative `start` asks for that many of the last rows. `selected` is an entry's id, whose place is wanted. */
      rows: method(
        { source, ...FILTER, start: s.safeInteger, end: s.safeInteger, selected: s.safeInteger },
        async ({ start, end, selected, ...filter }, signal) => {
          const found = await filtered(await timelineOf(filter.source), filter, signal);
          const first = start < 0 ? Math.max(0, found.length + start) : start;
          return {
            count: found.length,
            start: first,
            rows: found.slice(first, first + Math.max(0, Math.min(end - start, MOST_ROWS))).map(rowOf),
            selected: { id: selected, index: selected ? found.findIndex(({ id }) => id === selected) : -1 },
          };
        },
      ),
      overview: method({ source }, async (params) => overviewOf(await timelineOf(params.source), secrets)),
      entry: method({ source, id: s.safeInteger }, async (params) => {
        const entry = (await timelineOf(params.source)).entry(params.id);
        if (!entry) throw usageError('ui.no-frame', 'That frame is no longer kept.', 'Choose a later one.');
        const { transport, client } = entry.conversation;
        return {
          ...headingOf(entry, secrets),
          transport,
          client: client && shownName(client, secrets),
          events: entry.events.map((event) => shownEvent(event, secrets)),
          findings: (entry.findings ?? []).map((finding) => shownFinding(finding, secrets)),
        };
      }),
      /** The id of the entry with a call's first request. */
      ofCall: method({ call: s.safeInteger }, async ({ call }) => {
        const { name } = callWith(workspace, call).request.action;
        const during = (await timelineOf('wire')).entries.filter(duringCall(call));
        return during.find(({ kind, from, subject }) => kind === 'request' && from === 'client' && subject === name)
          ?.id;
      }),
    },
    close: () => stop.abort(),
  } satisfies Part;
}
