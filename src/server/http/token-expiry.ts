import { LONGEST_MS } from '../../common/duration.ts';
import type { OutgoingResponse } from '../../transport/http-adapter.ts';
import type { Caller } from '../caller.ts';

/** Calls `end` if the response is still open when the caller's token expires. */
export function whenTokenExpires({ claims }: Caller, response: OutgoingResponse, end: () => void): void {
  if (typeof claims?.exp !== 'number') return;
  const timer = setTimeout(end, Math.min(Math.max(0, claims.exp * 1_000 - Date.now()), LONGEST_MS)).unref();
  response.onClose(() => clearTimeout(timer));
}
