// The servers to choose from, when no target was given.
import { Play, RefreshCw, Server } from 'lucide';
import { useState } from 'preact/hooks';
import { api, useQuery } from '../api.ts';
import { Badge, Button } from '../components/controls.tsx';
import { Code, Empty, ErrorNotice, Notice } from '../components/states.tsx';
import { navigate } from '../route.ts';
import { useServerState } from '../server-state.ts';

const EXAMPLES = 'mcprig ui hello.mcp.ts\nmcprig ui http://127.0.0.1:3000/mcp\nmcprig ui -- node server.js';

/** The address first leaves the open server's item, which the next server may not have. */
async function connect(target: string): Promise<void> {
  navigate('servers', {}, { replace: true });
  await api('connection.choose', { target });
  navigate('tools', {}, { replace: true });
}

export function Servers() {
  const { server } = useServerState().connection;
  const [version, setVersion] = useState(0);
  const { data, error } = useQuery('connection.servers', {}, version);
  return (
    <div class="page stack">
      <div class="spread">
        <div>
          <h2>Choose a server</h2>
          <p class="muted">These are in your hosts' configs. None is started until you choose it.</p>
        </div>
        <Button icon={RefreshCw} onClick={() => setVersion(version + 1)}>
          Reload the list
        </Button>
      </div>
      {server && (
        <Notice tone="accent">
          <p>{server.name} is still open. Connecting to a server closes it, and clears History and the Log.</p>
          <div>
            <Button onClick={() => navigate('tools')}>Stay with it</Button>
          </div>
        </Notice>
      )}
      {error && <ErrorNotice error={error} />}
      {data?.problems.map((problem) => (
        <Notice key={problem} tone="warning">
          {problem}
        </Notice>
      ))}
      {data?.servers.length === 0 && (
        <Empty icon={Server} title="No config has a server">
          <p>Give one on the command line:</p>
          <Code>{EXAMPLES}</Code>
        </Empty>
      )}
      {data?.servers.map(({ target, name, host, file, launch, problem, note }) => (
        <div key={target} class="card card-body spread">
          <div class="stack tight">
            <div class="cluster">
              <h3>{name}</h3>
              <Badge>{host}</Badge>
            </div>
            {launch && <code class="lines">{launch}</code>}
            <p class="muted small lines">{[file, note].filter(Boolean).join(' · ')}</p>
            {problem && <Notice tone="warning">{problem}</Notice>}
          </div>
          {!problem && (
            <Button icon={Play} label={`Connect to ${name}`} onClick={() => connect(target)}>
              Connect
            </Button>
          )}
        </div>
      ))}
    </div>
  );
}
