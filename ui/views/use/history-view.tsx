// Every call of this run, newest first.
import { History, SearchX } from 'lucide';
import { useState } from 'preact/hooks';
import { formatDuration } from '../../../src/common/duration.ts';
import type { CallSummary } from '../../../src/features/ui/use/calls.ts';
import { useQuery } from '../../api.ts';
import { matcherFor, SearchBox } from '../../components/controls.tsx';
import { Icon } from '../../components/icon.tsx';
import { JsonTree } from '../../components/json-tree.tsx';
import { Card, Split } from '../../components/layout.tsx';
import { Empty } from '../../components/states.tsx';
import { VirtualList } from '../../components/virtual-list.tsx';
import { clockOf } from '../../format.ts';
import { navigate, useRoute } from '../../route.ts';
import { useServerState } from '../../server-state.ts';
import { CallCard, useLookOf } from './call-card.tsx';

const KINDS = { call: 'Tool call', read: 'Resource read', prompt: 'Prompt' };

function CallRow({ call }: { call: CallSummary }) {
  const { name, kind, at, elapsedMs, isFromApp } = call;
  const { tone, icon, text, isRunning } = useLookOf(call);
  return (
    <>
      <span class={`cluster toned ${tone}`}>
        <Icon of={icon} spins={isRunning} />
      </span>
      <div class="item-row">
        <div class="spread">
          <span class="mono strong clipped">{name}</span>
          <span class="count">{clockOf(at)}</span>
        </div>
        <span class="muted small clipped">
          {[KINDS[kind] + (isFromApp ? ' by an App' : ''), text, elapsedMs !== undefined && formatDuration(elapsedMs)]
            .filter(Boolean)
            .join(' · ')}
        </span>
      </div>
    </>
  );
}

function PastCall({ call }: { call: CallSummary }) {
  const { data } = useQuery('calls.get', { id: call.id });
  return (
    <div class="detail stack">
      <div class="stack tight">
        <h2>{call.name}</h2>
        <p class="muted">
          {KINDS[call.kind]} at {clockOf(call.at)}
        </p>
      </div>
      <div class="workbench">
        {data && Object.keys(data.values).length > 0 && (
          <Card title="Arguments">
            <JsonTree value={data.values} />
          </Card>
        )}
        <CallCard call={call} onAgain={(id) => navigate('history', { id })} />
      </div>
    </div>
  );
}

export function HistoryView() {
  const { all } = useServerState().calls;
  const [search, setSearch] = useState('');
  const id = Number(useRoute().params.get('id'));
  const matches = matcherFor(search);
  const calls = all.filter(({ name, status }) => matches(`${name} ${status}`.toLowerCase())).reverse();
  const chosen = all.find((call) => call.id === id);
  const shown = chosen ?? calls.find((call) => !call.isFromApp) ?? calls[0];
  if (all.length === 0)
    return (
      <Empty icon={History} title="No calls yet">
        Your tool calls, resource reads and prompts stay here until mcprig stops.
      </Empty>
    );
  const list = (
    <>
      <div class="toolbar">
        <SearchBox label="Search calls" value={search} onChange={setSearch} />
      </div>
      {calls.length === 0 ? (
        <Empty icon={SearchX} title="No call matches" />
      ) : (
        <VirtualList
          label="Calls"
          count={calls.length}
          rowHeight={56}
          row={(index) => <CallRow call={calls[index] as CallSummary} />}
          selected={calls.findIndex((call) => call.id === shown?.id)}
          onSelect={(index, by) => navigate('history', { id: calls[index]?.id }, { replace: by === 'keyboard' })}
        />
      )}
    </>
  );
  return (
    <Split list={list} hasSelection={chosen !== undefined} onBack={() => navigate('history')}>
      {shown && <PastCall key={shown.id} call={shown} />}
    </Split>
  );
}
