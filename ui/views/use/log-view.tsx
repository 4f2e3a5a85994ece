// Notifications, log messages, the server's stderr, and mcprig's own warnings.
import { ScrollText } from 'lucide';
import { useState } from 'preact/hooks';
import { oneLine, withCommas } from '../../../src/common/text.ts';
import { type ResultOf, useQuery } from '../../api.ts';
import { Badge, SearchBox } from '../../components/controls.tsx';
import { JsonTree } from '../../components/json-tree.tsx';
import { Split } from '../../components/layout.tsx';
import { Empty, ErrorNotice } from '../../components/states.tsx';
import { VirtualList } from '../../components/virtual-list.tsx';
import { PlainText } from '../../content/plain-text.tsx';
import { clockOf } from '../../format.ts';
import { navigate, useRoute } from '../../route.ts';
import { useServerState } from '../../server-state.ts';

type Row = ResultOf<'log.rows'>['rows'][number];

const TONES = {
  connected: 'ok',
  notice: 'accent',
  event: 'accent',
  log: 'neutral',
  stderr: 'neutral',
  warning: 'warning',
  error: 'danger',
} as const;

export const LogRow = ({ row: { at, kind, text } }: { row: Row }) => (
  <>
    <span class="count">{clockOf(at)}</span>
    <span class="log-kind">
      <Badge tone={TONES[kind]}>{kind}</Badge>
    </span>
    <span class="mono clipped">{oneLine(text)}</span>
  </>
);

function Entry({ id }: { id: number }) {
  const { data, error = data?.error } = useQuery('log.entry', { id });
  return (
    <div class="detail stack">
      <h2>Entry</h2>
      {error ? <ErrorNotice error={error} /> : data && <PlainText text={data.text} />}
      {data?.data !== undefined && <JsonTree value={data.data} />}
    </div>
  );
}

export function LogView() {
  const [search, setSearch] = useState('');
  const id = Number(useRoute().params.get('id')) || undefined;
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const { data } = useQuery('log.rows', { words }, useServerState().log.version);
  const rows = data?.rows ?? [];
  const list = (
    <>
      <div class="toolbar">
        <SearchBox label="Search the log" value={search} onChange={setSearch} />
      </div>
      {data?.total === 0 && <Empty icon={ScrollText} title={search ? 'No entry matches' : 'Nothing has been logged'} />}
      {rows.length > 0 && (
        <VirtualList
          label="Log"
          count={rows.length}
          rowHeight={32}
          followsEnd={id === undefined}
          row={(index) => <LogRow row={rows[index] as Row} />}
          selected={rows.findIndex((row) => row.id === id)}
          onSelect={(index, by) => navigate('log', { id: rows[index]?.id }, { replace: by === 'keyboard' })}
        />
      )}
      {data && data.total > rows.length && (
        <p class="list-foot count">
          The latest {withCommas(rows.length)} of {withCommas(data.total)}. Search to find older entries.
        </p>
      )}
    </>
  );
  return (
    <Split list={list} isListWide hasSelection={id !== undefined} onBack={() => navigate('log')}>
      {id === undefined ? (
        <Empty icon={ScrollText} title="Choose an entry">
          The log has notifications, log messages, warnings and the server's stderr.
        </Empty>
      ) : (
        <Entry id={id} />
      )}
    </Split>
  );
}
