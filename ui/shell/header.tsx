import { ArrowLeftRight, RotateCw } from 'lucide';
import { api } from '../api.ts';
import { Badge, Button } from '../components/controls.tsx';
import { navigate } from '../route.ts';
import { isStopped, useServerState } from '../server-state.ts';
import { useStore } from '../store.ts';
import { ThemeButton } from './theme.tsx';

const STATUSES = {
  connecting: { tone: 'warning', text: 'Connecting' },
  connected: { tone: 'ok', text: 'Connected' },
  lost: { tone: 'danger', text: 'Disconnected' },
} as const;

export function Header() {
  const { server, recording, canChoose } = useServerState().connection;
  const hasStopped = useStore(isStopped);
  const status = hasStopped ? STATUSES.lost : server && STATUSES[server.status];
  return (
    <header class="header">
      <div class="brand">
        <img src="icon.svg" alt="" width="24" height="24" />
        <span>mcprig</span>
      </div>
      <div class="header-subject">
        <h1 class="clipped" title={server?.launch ?? recording?.path}>
          {server?.name ?? recording?.name ?? 'Servers'}
        </h1>
        {server?.version && <span class="muted clipped wide-only">{server.version.replace(/^(?=\d)/, 'v')}</span>}
        {recording && <Badge>Recording</Badge>}
        {status && (
          <span role="status" class="cluster">
            <Badge tone={status.tone}>
              <span class="dot" />
              {status.text}
            </Badge>
          </span>
        )}
        {server?.revision && (
          <span class="muted clipped wide-only">
            MCP {server.revision} · {server.transport}
            {server.isWatched && ' · reloads as you edit'}
          </span>
        )}
      </div>
      <div class="cluster">
        {server && (
          <Button
            kind="quiet"
            icon={RotateCw}
            label={server.isStarted ? 'Restart the server' : 'Connect again'}
            disabled={hasStopped || server.status === 'connecting'}
            onClick={() => api('connection.reconnect', {})}
          />
        )}
        {server && canChoose && (
          <Button
            kind="quiet"
            icon={ArrowLeftRight}
            label="Choose another server"
            onClick={() => navigate('servers')}
          />
        )}
        <ThemeButton />
      </div>
    </header>
  );
}
