import { shownErrorOf } from '../api.ts';
import { Store, useStore } from '../store.ts';

const SHOWN_MS = { ok: 4_000, danger: 10_000 };

const latest = new Store<{ text: string; tone: 'ok' | 'danger' } | undefined>(undefined);

export function toast(text: string, tone: 'ok' | 'danger' = 'ok'): void {
  const shown = { text, tone };
  latest.set(shown);
  setTimeout(() => latest.value === shown && latest.set(undefined), SHOWN_MS[tone]);
}

/** Runs what a button does, and shows a failure as a toast. */
export async function attempt(work: () => unknown): Promise<void> {
  // An earlier failure would seem to be about this.
  if (latest.value?.tone === 'danger') latest.set(undefined);
  try {
    await work();
  } catch (thrown) {
    const { message, fix } = shownErrorOf(thrown);
    toast(`${message} ${fix}`, 'danger');
  }
}

export const copy = (text: string, message = 'Copied.'): Promise<void> =>
  attempt(() => navigator.clipboard.writeText(text).then(() => toast(message)));

export function Toasts() {
  const shown = useStore(latest);
  return (
    <div class="toasts" role="status">
      {shown && <p class={`toast ${shown.tone}`}>{shown.text}</p>}
    </div>
  );
}
