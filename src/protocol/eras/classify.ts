import { HEADER, type Headers } from '../headers.ts';
import { type Era, isRevisionOf } from '../revisions.ts';
import { hasModernMeta } from './modern.ts';

/** A client's message, checked or not. */
interface Classifiable {
  id?: unknown;
  method?: unknown;
  params?: unknown;
}

export interface EraContext {
  /** The only era that the receiver serves, if it does not serve both. */
  served?: Era | undefined;
  /** Only over HTTP. */
  headers?: Headers | undefined;
  /** Whether the sender has a legacy session, if that is known. Over HTTP it defaults to having the session header. */
  hasSession?: boolean | undefined;
}

/** The era of a client's message. `initialize` is legacy even on a modern-only server, which must refuse it as such. */
export function classifyEra(message: Classifiable, { served, headers, hasSession }: EraContext = {}): Era {
  if (served === 'legacy') return 'legacy';
  if (hasModernMeta(message)) return 'modern';
  const request = message.id === undefined ? undefined : message.method;
  if (request === 'initialize') return 'legacy';
  if (served === 'modern' || request === 'server/discover') return 'modern';
  // Before `initialize`, the only legacy request on a connection is `ping`.
  if (!headers) return hasSession === false && request !== undefined && request !== 'ping' ? 'modern' : 'legacy';

  const version = headers[HEADER.version];
  if (version === undefined || isRevisionOf('legacy', version)) return 'legacy';
  // A version that no session could have negotiated means a modern client that left out its `_meta`.
  return isRevisionOf('modern', version) || !(hasSession ?? headers[HEADER.session] !== undefined)
    ? 'modern'
    : 'legacy';
}
