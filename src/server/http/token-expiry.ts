import type { ServerResponse } from 'node:http';
import { LONGEST_MS } from '../../common/duration.ts';
import type { Caller } from '../caller.ts';

/** Calls `end` if the response is still open when the caller's token expires. */
export function whenTokenExpires({ claims }: Caller, response: ServerResponse, end: () => void): void {
  if (typeof claims?.exp !== 'number' || response.destroyed) return;
  const timer = setTimeout(end, Math.min(Math.max(0, claims.exp * 1_000 - Date.now()), LONGEST_MS)).unref();
  response.on('close', () => clearTimeout(timer));
}
