// What the user must know whichever view is open: mcprig stopped, the server was lost, or it wants a sign-in.
import { ExternalLink, RotateCw } from 'lucide';
import { useState } from 'preact/hooks';
import { api } from '../api.ts';
import { Button } from '../components/controls.tsx';
import { Icon } from '../components/icon.tsx';
import { ErrorNotice, Notice } from '../components/states.tsx';
import { isStopped, useServerState } from '../server-state.ts';
import { useStore } from '../store.ts';

export const Stopped = () => (
  <Notice tone="danger">
    <p class="strong">mcprig has stopped.</p>
    <p>
      Run <code>mcprig ui</code> again, and open the new link that it prints.
    </p>
  </Notice>
);

function SignIn({ page }: { page: string }) {
  const [address, setAddress] = useState('');
  return (
    <Notice tone="accent">
      <p class="strong" role="alert">
        The server needs you to sign in.
      </p>
      <div>
        <a class="button primary" href={page} target="_blank" rel="noreferrer">
          <Icon of={ExternalLink} />
          Sign in at {new URL(page).host}
        </a>
      </div>
      <details>
        <summary>If mcprig runs on another machine</summary>
        <div class="stack tight">
          <label class="stack tight">
            The last page of the sign-in will fail to load. Paste its address here.
            <input type="url" value={address} onInput={({ currentTarget }) => setAddress(currentTarget.value)} />
          </label>
          <div>
            <Button onClick={() => api('connection.finishSignIn', { address })}>Finish signing in</Button>
          </div>
        </div>
      </details>
    </Notice>
  );
}

const STREAM_LOST = {
  code: 'lost',
  message: 'The notification stream was lost.',
  fix: 'mcprig is trying to restore it.',
};

export function Banners() {
  const { server, signInPage } = useServerState().connection;
  if (useStore(isStopped))
    return (
      <div class="banners">
        <Stopped />
      </div>
    );
  return (
    <div class="banners stack">
      {signInPage && <SignIn page={signInPage} />}
      {server?.status === 'lost' && (
        <ErrorNotice error={server.failure ?? STREAM_LOST}>
          <div>
            <Button icon={RotateCw} onClick={() => api('connection.reconnect', {})}>
              {server.isStarted ? 'Start it again' : 'Reconnect'}
            </Button>
          </div>
        </ErrorNotice>
      )}
    </div>
  );
}
