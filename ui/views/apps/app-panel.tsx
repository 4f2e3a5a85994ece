// The App of a tool call, or of a ui:// resource that was read.
import { RotateCw } from 'lucide';
import { useState } from 'preact/hooks';
import { useQuery } from '../../api.ts';
import { Button } from '../../components/controls.tsx';
import { ErrorNotice, Loading } from '../../components/states.tsx';
import { useServerState } from '../../server-state.ts';
import './apps.css';
import { Findings } from './findings.tsx';
import { Preview } from './preview.tsx';

interface PanelProps {
  callId: number;
  status: string;
}

function LoadedApp({ callId, status, onReload }: PanelProps & { onReload(): void }) {
  const { data: app, error } = useQuery('apps.open', { callId });
  const { data: outcome } = useQuery('apps.outcome', app?.page?.call && status !== 'running' ? { callId } : undefined);
  if (app?.page) return <Preview {...app} page={app.page} outcome={outcome} onReload={onReload} />;
  if (!app && !error) return <Loading>Reading the App…</Loading>;
  return (
    <>
      {error && <ErrorNotice error={error} />}
      {app && <Findings findings={app.findings} />}
      <div class="spread">
        <p class="muted">{app && 'A host shows no App here, only the result below.'}</p>
        <Button kind="quiet" icon={RotateCw} onClick={onReload}>
          Reload the App
        </Button>
      </div>
    </>
  );
}

export function AppPanel({ callId, status }: PanelProps) {
  const [loads, setLoads] = useState(0);
  if (!useServerState().apps.callIds.includes(callId)) return null;
  return (
    <section class="app-preview stack" aria-label="App">
      <LoadedApp key={loads} callId={callId} status={status} onReload={() => setLoads(loads + 1)} />
    </section>
  );
}
