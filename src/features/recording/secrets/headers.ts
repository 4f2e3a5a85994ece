import { decodeHeaderValue, HEADER, type Headers } from '../../../protocol/headers.ts';
import { isParamHeader } from '../../../secrets/names.ts';
import { REDACTED } from '../../../secrets/redactor.ts';
import type { Masker } from './masker.ts';

/** Any other header could be a credential under a name of its own, and tells nothing about the protocol. */
const KEPT = /^(mcp-.*|content-type|accept|allow|last-event-id|www-authenticate|retry-after|x-accel-buffering)$/;
const MAY_BE_SECRET = /auth|key|token|session|signature/;
const SHORTEST_GUESS = 8;

function learnCookies(header: string, isSet: boolean, masker: Masker): void {
  for (const cookie of header.split(';').slice(0, isSet ? 1 : undefined)) {
    const value = cookie.slice(cookie.indexOf('=') + 1).replace(/^[\s"]+|[\s"]+$/g, '');
    if (value.length >= SHORTEST_GUESS) masker.learn('cookie', value);
  }
}

function maskHeader(name: string, value: string, masker: Masker): string | undefined {
  if (name === HEADER.session) return masker.learn('session', value);
  // Replay derives these from the arguments again.
  if (isParamHeader(name)) return REDACTED;
  if (name.startsWith('mcp-')) {
    const plain = decodeHeaderValue(value) ?? value;
    const safe = String(masker.value(plain));
    return safe === plain ? value : safe;
  }
  if (masker.isSecretName(name)) {
    const standIn = masker.learn(name, value);
    if (name.endsWith('cookie')) learnCookies(value, name === 'set-cookie', masker);
    return standIn;
  }
  if (KEPT.test(name)) return name === 'content-type' || name === 'accept' ? value : masker.text(value);
  if (MAY_BE_SECRET.test(name) && value.length >= SHORTEST_GUESS) masker.learn(name, value);
  return undefined;
}

/** The headers that a recording keeps. */
export function maskHeaders(headers: Headers, masker: Masker): Headers {
  const kept: Record<string, string> = {};
  for (const written of Object.keys(headers)) {
    const [name, value = []] = [written.toLowerCase(), headers[written]];
    for (const part of typeof value === 'string' ? [value] : value) {
      const safe = maskHeader(name, part, masker);
      if (safe !== undefined) kept[name] = name in kept ? `${kept[name]}, ${safe}` : safe;
    }
  }
  return kept;
}
