// The latest events of one type.
import { Square } from 'lucide';
import { api, useQuery } from '../../api.ts';
import { Badge, Button } from '../../components/controls.tsx';
import { Card } from '../../components/layout.tsx';
import { hrefOf } from '../../route.ts';
import { useServerState } from '../../server-state.ts';
import { LogRow } from './log-view.tsx';

const SHOWN = 20;

export function FollowedEvents({ name }: { name: string }) {
  const { catalog, log } = useServerState();
  const followed = catalog.followed.find(({ key }) => key === name);
  const { data } = useQuery('log.rows', { words: [], subject: name }, log.version);
  if (!followed && !data?.total) return null;
  return (
    <Card
      title={
        <>
          Events{' '}
          <Badge tone={followed ? 'ok' : 'neutral'}>{followed ? `Following by ${followed.mode}` : 'Stopped'}</Badge>
        </>
      }
      actions={
        followed && (
          <Button kind="quiet" icon={Square} onClick={() => api('catalog.unfollow', { key: name })}>
            Stop
          </Button>
        )
      }
    >
      <div>
        {data?.rows
          .slice(-SHOWN)
          .reverse()
          .map((row) => (
            <a key={row.id} class="event-row" href={hrefOf('log', { id: row.id })}>
              <LogRow row={row} />
            </a>
          ))}
        {!data?.total && <p class="muted">None has come yet.</p>}
        {data && data.total > SHOWN && <p class="muted small">The Log has the earlier ones.</p>}
      </div>
    </Card>
  );
}
