// A timeline with its filters, beside the selected entry. The filters and the selection are in the URL.
import { ArrowDownToLine, SearchX, X } from 'lucide';
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { exactJson } from '../../../src/common/json.ts';
import { withCommas } from '../../../src/common/text.ts';
import type { Filter, Kind } from '../../../src/features/ui/watch/filter.ts';
import type { Source } from '../../../src/features/ui/watch/wire.ts';
import { useQuery } from '../../api.ts';
import { Button, SearchBox, Segmented } from '../../components/controls.tsx';
import { Split } from '../../components/layout.tsx';
import { Empty, ErrorNotice, Loading } from '../../components/states.tsx';
import { VirtualList } from '../../components/virtual-list.tsx';
import { counted } from '../../format.ts';
import { navigate, useRoute } from '../../route.ts';
import { EntryDetail } from './entry-detail.tsx';
import { Overview } from './overview.tsx';
import { RowContent } from './row.tsx';
import { useRows, useSlowly } from './use-rows.ts';
import './watch.css';

const KINDS: Kind[] = ['All', 'Requests', 'Notifications', 'Slow', 'Errors', 'Findings'];
const NO_FILTER = { kind: undefined, search: undefined, conversation: undefined, check: undefined, call: undefined };

interface TimelineProps {
  view: string;
  source: Source;
  /** Two words. The first changes when frames that were shown must be fetched again, and the second with any frame. */
  version: string;
  /** In place of everything, while there are no frames at all. */
  empty: ComponentChildren;
  /** Starts the line under the rows. */
  status?: ComponentChildren;
}

export function Timeline({ view, source, version, empty, status }: TimelineProps) {
  const { params } = useRoute();
  const numberOf = (name: string): number => Number(/^\d{1,15}$/.exec(params.get(name) ?? '') ?? 0);
  const filter: Filter = {
    kind: KINDS.find((kind) => kind === params.get('kind')) ?? 'All',
    search: params.get('search') ?? '',
    conversation: numberOf('conversation'),
    check: params.get('check') ?? '',
    call: numberOf('call'),
  };
  const id = numberOf('id');
  const change = (changes: Record<string, string | number | undefined>): void =>
    navigate(view, { ...Object.fromEntries(params), ...changes }, { replace: true });

  const { count, error, filterKey, isStale, selectedIndex, rowAt, onRange } = useRows(source, filter, id, version);
  const slowVersion = useSlowly(version);
  const { data: overview } = useQuery('wire.overview', { source }, slowVersion);
  /** A row that was chosen before it was fetched, as with End. */
  const [wanted, setWanted] = useState<number>();
  const wantedId = wanted === undefined ? undefined : rowAt(wanted)?.id;
  useLayoutEffect(() => {
    if (wantedId === undefined) return;
    change({ id: wantedId });
    setWanted(undefined);
  }, [wantedId]);
  const [jumps, setJumps] = useState(0);
  /** In a narrow window the detail replaces the list, so arrow keys must not open it. */
  const [isOpen, setOpen] = useState(id !== 0);

  // The list is made anew for another filter, and the button that changed it may be gone.
  useLayoutEffect(() => {
    if (document.activeElement === document.body) document.querySelector<HTMLElement>('main [role=listbox]')?.focus();
  }, [filterKey]);
  // An entry may be megabytes long, so it is fetched again only if its row has changed.
  const selectedRow = rowAt(selectedIndex);
  const entryVersion = selectedRow ? version.split(' ')[0] + exactJson(selectedRow) : slowVersion;

  const isFiltered = Object.keys(NO_FILTER).some((name) => params.has(name));
  if (count === undefined && !error) return <Loading>Reading the frames…</Loading>;
  if (count === 0 && !isFiltered && !isStale) return <>{empty}</>;
  const conversations = overview?.conversations ?? [];
  const isLive = source === 'wire';

  const toolbar = (
    <div class="toolbar">
      <SearchBox
        label="Search the frames"
        value={filter.search}
        onChange={(text) => change({ search: text || undefined })}
      />
      {conversations.length > 1 && (
        <select
          class="wire-conversations"
          aria-label="Conversation"
          value={filter.conversation}
          onChange={({ currentTarget }) => change({ conversation: Number(currentTarget.value) || undefined })}
        >
          <option value={0}>All conversations</option>
          {conversations.map(({ number, client, transport }) => (
            <option key={number} value={number}>
              #{number} {client ?? transport}
            </option>
          ))}
        </select>
      )}
      <div class="cluster wire-kinds">
        <Segmented
          label="Show"
          options={KINDS}
          value={filter.kind}
          onChange={(kind) => change({ kind: kind === 'All' ? undefined : kind })}
        />
        {(['check', 'call'] as const).map((name) => {
          const text = name === 'call' ? 'During one call' : filter.check;
          return (
            Boolean(filter[name]) && (
              <Button
                key={name}
                kind="quiet"
                icon={X}
                label={`Remove the filter: ${text}`}
                onClick={() => change({ [name]: undefined })}
              >
                {text}
              </Button>
            )
          );
        })}
      </div>
    </div>
  );

  const rows = error ? (
    <div class="detail wire-fill">
      <ErrorNotice error={error} />
    </div>
  ) : count ? (
    <VirtualList
      key={`${filterKey} ${jumps}`}
      label="Frames"
      count={count}
      rowHeight={30}
      selected={wanted ?? selectedIndex}
      followsEnd={isLive && selectedIndex === -1 && wanted === undefined}
      onRange={onRange}
      onSelect={(index, by) => {
        setWanted(index);
        setOpen(by === 'pointer');
      }}
      onOpen={() => setOpen(true)}
      row={(index) => {
        const row = rowAt(index);
        return row ? (
          <RowContent row={row} showsConversation={conversations.length > 1} />
        ) : (
          <span class="muted">…</span>
        );
      }}
    />
  ) : (
    <Empty icon={SearchX} title="No frame matches">
      <Button onClick={() => change(NO_FILTER)}>Clear the filters</Button>
    </Empty>
  );

  const list = (
    <>
      {toolbar}
      {rows}
      <div class="wire-status small muted">
        {status}
        <span class="clipped wire-fill">
          {isStale ? 'Filtering…' : counted(count ?? 0, isFiltered ? 'matching row' : 'row')}
          {overview && overview.dropped > 0 && ` · the first ${withCommas(overview.dropped)} are no longer kept`}
        </span>
        {isLive && (
          <Button
            kind="quiet"
            icon={ArrowDownToLine}
            onClick={() => {
              change({ id: undefined });
              setJumps(jumps + 1);
            }}
          >
            Latest
          </Button>
        )}
      </div>
    </>
  );

  return (
    <Split list={list} isListWide hasSelection={id !== 0 && isOpen} onBack={() => setOpen(false)}>
      {id !== 0 && (
        <div class="wire-close">
          <Button kind="quiet" icon={X} label="Back to the overview" onClick={() => change({ id: undefined })} />
        </div>
      )}
      {id !== 0 ? (
        <EntryDetail source={source} id={id} version={entryVersion} />
      ) : (
        overview && (
          <Overview
            overview={overview}
            allClear={isLive ? 'The passive conformance checks have found nothing in these frames.' : undefined}
            onCheck={(check) => change({ ...NO_FILTER, check })}
          />
        )
      )}
    </Split>
  );
}
