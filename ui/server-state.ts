// Follows the state that mcprig streams.
import { parseExact } from '../src/common/json.ts';
import type { State } from '../src/features/ui/parts.ts';
import { Store, useStore } from './store.ts';

const RETRY_MS = 2_000;

export const serverState = new Store<State | undefined>(undefined);
/** True while mcprig does not answer. */
export const isStopped = new Store(false);

/** Views are shown only once there is a state. */
export const useServerState = (): State => useStore(serverState) as State;

/** True while no call can be made. A lost notification stream alone has no `failure`. */
export function useIsOffline(): boolean {
  const { server } = useServerState().connection;
  return useStore(isStopped) || server?.status === 'connecting' || server?.failure !== undefined;
}

async function readStream(signal: AbortSignal): Promise<void> {
  const { ok, body } = await fetch('state', { signal });
  if (!ok || !body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop() ?? '';
    const latest = lines.at(-1);
    if (!latest) continue;
    serverState.set(parseExact(latest) as State);
    isStopped.set(false);
  }
}

/** A hidden tab gives up its stream, since a browser has only six connections for all tabs of one origin. */
export function followState(): void {
  let stop = new AbortController();
  async function follow({ signal } = stop): Promise<void> {
    while (!signal.aborted) {
      await readStream(signal).catch(() => {});
      if (signal.aborted) return;
      isStopped.set(true);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  document.addEventListener('visibilitychange', () => {
    stop.abort();
    stop = new AbortController();
    if (!document.hidden) void follow();
  });
  void follow();
}
