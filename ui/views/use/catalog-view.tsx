// One of the server's lists, beside the item that is chosen.
import { ArrowDownWideNarrow, type IconNode, SearchX } from 'lucide';
import { useMemo, useState } from 'preact/hooks';
import { withCommas } from '../../../src/common/text.ts';
import type { Row } from '../../../src/features/ui/use/listed.ts';
import type { ListName } from '../../../src/protocol/methods.ts';
import { useQuery } from '../../api.ts';
import { Badge, matcherFor, SearchBox } from '../../components/controls.tsx';
import { Icon } from '../../components/icon.tsx';
import { Split } from '../../components/layout.tsx';
import { Empty, ErrorNotice, Loading } from '../../components/states.tsx';
import { VirtualList } from '../../components/virtual-list.tsx';
import { counted } from '../../format.ts';
import { navigate, useRoute } from '../../route.ts';
import { useServerState } from '../../server-state.ts';
import { About } from './about.tsx';
import { Item } from './item.tsx';
import { showItem } from './places.ts';

export interface Catalog {
  id: string;
  title: string;
  noun: string;
  icon: IconNode;
  lists: ListName[];
}

const NO_ROWS: Row[] = [];

const ItemRow = ({ row }: { row: Row }) => (
  <div class="item-row">
    <div class="spread">
      <span class="mono strong clipped">{row.name}</span>
      <span class="count" title="Estimated tokens">
        {withCommas(row.tokens)}
        <span class="visually-hidden"> tokens</span>
      </span>
    </div>
    <div class="spread">
      <span class="muted small clipped">
        {row.description || row.title || (row.key === row.name ? 'No description' : row.key)}
      </span>
      {row.effect === 'destructive' && <Badge tone="danger">destructive</Badge>}
      {row.list === 'resourceTemplates' && <Badge>template</Badge>}
    </div>
  </div>
);

/** Those that match by name come first. */
function useMatches(all: Row[], search: string, isByCost: boolean): Row[] {
  const texts = useMemo(
    () =>
      all.map((row) => ({
        row,
        name: row.name.toLowerCase(),
        whole: `${row.name} ${row.key} ${row.title} ${row.description}`.toLowerCase(),
      })),
    [all],
  );
  return useMemo(() => {
    const matches = matcherFor(search);
    const found = texts
      .filter(({ whole }) => matches(whole))
      .map(({ row, name }) => ({ row, rank: isByCost ? row.tokens : Number(matches(name)) }));
    return found.sort((a, b) => b.rank - a.rank).map(({ row }) => row);
  }, [texts, search, isByCost]);
}

const FIRST_CONTROL = '.split-detail form :is(.field-body :is(textarea, input, select), [type=submit])';

/** The form may still be loading. It is waited for until the user does something else. */
function focusForm(): void {
  const waiting = new AbortController();
  const observer = new MutationObserver(focus);
  function focus(): void {
    const control = document.querySelector<HTMLElement>(FIRST_CONTROL);
    if (control) waiting.abort();
    control?.focus();
  }
  waiting.signal.addEventListener('abort', () => observer.disconnect());
  for (const type of ['keydown', 'pointerdown'])
    addEventListener(type, () => waiting.abort(), { capture: true, signal: waiting.signal });
  observer.observe(document.body, { childList: true, subtree: true });
  focus();
}

export function CatalogView({ catalog: { id, title, noun, icon, lists } }: { catalog: Catalog }) {
  const { catalog, connection } = useServerState();
  const { params } = useRoute();
  const [search, setSearch] = useState('');
  const [isByCost, setByCost] = useState(false);
  const version = lists.map((list) => catalog.lists[list].version).join();
  const { data, error } = useQuery('catalog.rows', { lists }, version);
  const all = data ?? NO_ROWS;
  const rows = useMatches(all, search, isByCost);
  const tokens = useMemo(() => rows.reduce((sum, row) => sum + row.tokens, 0), [rows]);
  const key = params.get('key');
  const list = lists.find((each) => each === params.get('list')) ?? (lists[0] as ListName);
  const status = connection.server?.status;
  const isAwaited = !data || catalog.isListing || lists.some((each) => catalog.lists[each].count > 0);

  function placeholder() {
    if (error) return <ErrorNotice error={error} />;
    if (all.length > 0)
      return (
        <Empty icon={SearchX} title={`No ${noun} matches`}>
          Every word must be in its name, title or description.
        </Empty>
      );
    if (status === 'connecting') return <Loading>Connecting…</Loading>;
    if (status === 'lost') return <Empty icon={icon} title="Not connected" />;
    if (isAwaited) return <Loading>Listing…</Loading>;
    return (
      <Empty icon={icon} title={`No ${noun}s`}>
        The server lists none. The Log has any warnings.
      </Empty>
    );
  }

  const side = (
    <>
      <div class="toolbar">
        <SearchBox label={`Search ${noun}s`} value={search} onChange={setSearch} />
        <button
          type="button"
          class="button quiet icon-only"
          aria-pressed={isByCost}
          aria-label="Sort by token cost"
          title="Sort by token cost"
          onClick={() => setByCost(!isByCost)}
        >
          <Icon of={ArrowDownWideNarrow} />
        </button>
      </div>
      {rows.length === 0 ? (
        placeholder()
      ) : (
        <>
          <VirtualList
            key={`${search} ${isByCost}`}
            label={title}
            count={rows.length}
            rowHeight={56}
            row={(index) => <ItemRow row={rows[index] as Row} />}
            selected={rows.findIndex((row) => row.key === key && row.list === list)}
            onSelect={(index, by) => showItem(rows[index] as Row, { replace: by === 'keyboard' })}
            onOpen={focusForm}
          />
          <p class="list-foot spread count" role="status">
            <span>
              {rows.length < all.length && `${withCommas(rows.length)} of `}
              {counted(all.length, noun)}
            </span>
            <span>about {counted(tokens, 'token')}</span>
          </p>
        </>
      )}
    </>
  );
  return (
    <Split list={side} hasSelection={key !== null} onBack={() => navigate(id)}>
      {key !== null ? (
        (all.length > 0 || (!isAwaited && status === 'connected')) && (
          <Item key={`${list} ${key}`} item={{ list, key }} version={version} />
        )
      ) : id === 'tools' ? (
        <About />
      ) : (
        all.length > 0 && (
          <Empty icon={icon} title={`Choose from the ${noun}s`}>
            Press <kbd>/</kbd> to search, and the arrows to move.
          </Empty>
        )
      )}
    </Split>
  );
}
