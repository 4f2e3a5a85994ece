import type { Agent, Dispatcher, EnvHttpProxyAgent } from 'undici';
import { requireNow } from '../common/installation.ts';

type RequestOptions = Omit<Dispatcher.RequestOptions, 'origin' | 'path'> & { dispatcher: Dispatcher };

/** What scripts/build/undici-entry.js exports. */
interface Undici {
  Agent: typeof Agent;
  EnvHttpProxyAgent: typeof EnvHttpProxyAgent;
  request(url: URL, options: RequestOptions): Promise<Dispatcher.ResponseData>;
}

/** Loaded at first use, since stdio needs none of it. The build makes it one file, which loads faster than the package. */
export const undici = () => requireNow<Undici>('#undici');
