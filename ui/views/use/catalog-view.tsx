import { Wrench } from 'lucide';
import { useState } from 'preact/hooks';
import { type JsonObject, parseExact } from '../../../src/common/json.ts';
import { api, useQuery } from '../../api.ts';
import { Button, matcherFor, SearchBox } from '../../components/controls.tsx';
import { JsonTree } from '../../components/json-tree.tsx';
import { Card, Split } from '../../components/layout.tsx';
import { Empty, ErrorNotice } from '../../components/states.tsx';
import { VirtualList } from '../../components/virtual-list.tsx';
import { navigate, useRoute } from '../../route.ts';
import { useServerState } from '../../server-state.ts';
import { CALL_ACTIONS, CALL_PANELS } from './call-slots.ts';

function Tool({ name }: { name: string }) {
  const [text, setText] = useState('{}');
  const [id, setId] = useState<number>();
  const call = useServerState().calls.all?.find((each) => each.id === id);
  const { data } = useQuery('calls.get', call && { id: call.id }, call?.status);
  const start = async () =>
    setId(await api('calls.start', { list: 'tools', key: name, values: parseExact(text) as JsonObject }));
  return (
    <div class="detail stack">
      <h2>{name}</h2>
      <Card title="Arguments">
        <textarea
          aria-label="Arguments as JSON"
          value={text}
          onInput={({ currentTarget }) => setText(currentTarget.value)}
        />
        <div>
          <Button kind="primary" onClick={start}>
            Call
          </Button>
        </div>
      </Card>
      {call && (
        <Card
          title="Result"
          actions={CALL_ACTIONS.map((Action) => <Action key={Action} callId={call.id} status={call.status} />)}
        >
          {CALL_PANELS.map((Panel) => (
            <Panel key={Panel} callId={call.id} status={call.status} />
          ))}
          {data?.error && <ErrorNotice error={data.error} />}
          {data?.result && <JsonTree value={data.result} />}
        </Card>
      )}
    </div>
  );
}

export function ToolsView() {
  const [search, setSearch] = useState('');
  const key = useRoute().params.get('key');
  const { data = [] } = useQuery('catalog.rows', { lists: ['tools'] }, useServerState().catalog.lists.tools.version);
  const matches = matcherFor(search);
  const rows = data.filter(({ name }) => matches(name.toLowerCase()));
  const list = (
    <>
      <div class="toolbar">
        <SearchBox label="Search tools" value={search} onChange={setSearch} />
      </div>
      {rows.length > 0 && (
        <VirtualList
          label="Tools"
          count={rows.length}
          rowHeight={40}
          row={(index) => <span class="mono clipped">{rows[index]?.name}</span>}
          selected={rows.findIndex((row) => row.key === key)}
          onSelect={(index) => navigate('tools', { key: rows[index]?.key })}
        />
      )}
    </>
  );
  return (
    <Split list={list} hasSelection={key !== null} onBack={() => navigate('tools')}>
      {key === null ? <Empty icon={Wrench} title="Choose a tool" /> : <Tool key={key} name={key} />}
    </Split>
  );
}
