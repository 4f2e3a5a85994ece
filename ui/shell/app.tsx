import type { ComponentChildren } from 'preact';
import { useEffect, useErrorBoundary } from 'preact/hooks';
import { withCommas } from '../../src/common/text.ts';
import { shownErrorOf } from '../api.ts';
import { Button } from '../components/controls.tsx';
import { Icon } from '../components/icon.tsx';
import { ErrorNotice } from '../components/states.tsx';
import { Toasts } from '../components/toast.tsx';
import { hrefOf, useRoute } from '../route.ts';
import { isStopped, serverState, useServerState } from '../server-state.ts';
import { useStore } from '../store.ts';
import { InputRequests } from '../views/use/input-requests.tsx';
import { VIEWS, type View } from '../views.ts';
import { Banners, Stopped } from './banners.tsx';
import { Header } from './header.tsx';
import { Servers } from './servers.tsx';

function Navigation({ views, current }: { views: View[]; current: View | undefined }) {
  const state = useServerState();
  return (
    <nav class="navigation" aria-label="Views">
      {[...new Set(views.map(({ group }) => group))].map((group) => (
        <div key={group} class="navigation-group">
          <p class="eyebrow">{group}</p>
          {views
            .filter((view) => view.group === group)
            .map(({ id, title, icon, count }) => (
              <a key={id} href={hrefOf(id)} aria-current={id === current?.id ? 'page' : undefined}>
                <Icon of={icon} />
                {title}
                <span class="count">{count?.(state) ? withCommas(count(state) ?? 0) : ''}</span>
              </a>
            ))}
        </div>
      ))}
    </nav>
  );
}

/** A fault in one view leaves the rest of the page usable. */
function Guarded({ children }: { children: ComponentChildren }) {
  const [thrown, reset] = useErrorBoundary((error) => console.error(error));
  if (!thrown) return <>{children}</>;
  return (
    <div class="page">
      <ErrorNotice error={{ ...shownErrorOf(thrown), fix: 'This is a bug in mcprig. Please report it.' }}>
        <div>
          <Button onClick={reset}>Try again</Button>
        </div>
      </ErrorNotice>
    </div>
  );
}

function focusSearch(event: KeyboardEvent): void {
  const isTyping = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
  if (event.key !== '/' || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  document.querySelector<HTMLElement>('main [type=search]')?.focus();
}

function Shell() {
  const state = useServerState();
  const route = useRoute();
  const { server, recording, canChoose } = state.connection;
  const views = VIEWS.filter(({ isShown }) => (isShown ? isShown(state) : server));
  const isChoosing = canChoose && route.view === 'servers';
  const view = isChoosing ? undefined : (views.find(({ id }) => id === route.view) ?? views[0]);
  const title = [view?.title, server?.name ?? recording?.name, 'mcprig'].filter(Boolean).join(' · ');
  useEffect(() => {
    document.title = title;
  }, [title]);
  useEffect(() => addEventListener('keydown', focusSearch), []);
  return (
    <div class="shell">
      <Header />
      {views.length > 0 && <Navigation views={views} current={view} />}
      <main>
        <Banners />
        <div class="view">
          <Guarded key={`${server?.id} ${view?.id}`}>{view ? <view.component /> : canChoose && <Servers />}</Guarded>
        </div>
        <Guarded>
          <InputRequests />
        </Guarded>
        <Toasts />
      </main>
    </div>
  );
}

export function App() {
  const hasStopped = useStore(isStopped);
  if (useStore(serverState)) return <Shell />;
  return <main class="page">{hasStopped && <Stopped />}</main>;
}
