// The place in the page is in the URL's fragment, as in `#tools?key=echo`, so that reloading and going back work.
import { Store, useStore } from './store.ts';

export interface Route {
  view: string;
  params: URLSearchParams;
}

type Params = Record<string, string | number | undefined>;

function current(): Route {
  const [, view = '', query] = /^#([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  return { view, params: new URLSearchParams(query) };
}

const route = new Store(current());
addEventListener('hashchange', () => route.set(current()));

export const useRoute = (): Route => useStore(route);

export function hrefOf(view: string, params: Params = {}): string {
  const given = Object.entries(params).flatMap(([name, value]) => (value === undefined ? [] : [[name, `${value}`]]));
  return `#${view}${given.length > 0 ? `?${new URLSearchParams(given)}` : ''}`;
}

/** With `replace`, the Back button skips the place that is left. */
export function navigate(view: string, params?: Params, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', hrefOf(view, params));
  route.set(current());
}
