import { stringify } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { Fault, type FaultCodes } from '../faults.ts';
import { HEADER, type Headers } from '../headers.ts';
import { isRevisionOf, NEWEST_LEGACY, type Revision, revisionsOf } from '../revisions.ts';
import type { EraAdapter } from './adapter.ts';

// Legacy clients read any status but 200 as a broken transport, and 404 as a lost session.
const faults = {
  parse: { code: -32700, status: 400 },
  invalidRequest: { code: -32600, status: 400 },
  tooLarge: { code: -32600, status: 413 },
  unknownMethod: { code: -32601, status: 200 },
  badMeta: { code: -32602, status: 200 },
  badParams: { code: -32602, status: 200 },
  missingResource: { code: -32002, status: 200 },
  headerMismatch: { code: -32600, status: 400 },
  missingCapability: { code: -32600, status: 200 },
  unsupportedVersion: { code: -32600, status: 400 },
  unknownSession: { code: -32600, status: 404 },
  unavailable: { code: -32603, status: 503 },
  internal: { code: -32603, status: 200 },
} satisfies FaultCodes;

export const legacy: EraAdapter = {
  faults,
  resultWriter: () => (_method, result) => stringify(result),
  requestMeta: () => undefined,
};

/** A handshake is never refused over its version: the client is offered our newest instead. */
export const negotiate = (requested: unknown): Revision =>
  isRevisionOf('legacy', requested) ? requested : NEWEST_LEGACY;

/** The header may be absent, in which case the session's revision holds. */
export function checkVersionHeader(headers: Headers): Fault | undefined {
  const version = headers[HEADER.version];
  if (version === undefined || isRevisionOf('legacy', version)) return undefined;
  const supported = revisionsOf('legacy').join(', ');
  return new Fault(
    'unsupportedVersion',
    `The ${HEADER.version} header is ${quote(String(version))}. A session speaks ${supported}.`,
  );
}
