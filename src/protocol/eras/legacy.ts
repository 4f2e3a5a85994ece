import { stringify } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { Fault, type FaultCodes } from '../faults.ts';
import { HEADER, type Headers } from '../headers.ts';
import { commonTaskFields, isToolFailure, type TaskState } from '../outcome.ts';
import { isRevisionOf, NEWEST_LEGACY, type Revision, revisionsOf } from '../revisions.ts';
import type { LegacyTask } from '../shapes/tasks.ts';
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
  unauthenticated: { code: -32600, status: 401 },
  forbidden: { code: -32600, status: 403 },
  unavailable: { code: -32603, status: 503 },
  internal: { code: -32603, status: 200 },
} satisfies FaultCodes;

function taskFields(task: TaskState): LegacyTask {
  // Here, unlike in the extension, a tool's own error fails its task.
  const status = task.outcome && isToolFailure(task.outcome) ? 'failed' : task.status;
  return { ...commonTaskFields(task), status, ttl: task.ttlMs, pollInterval: task.pollMs };
}

export const legacy: EraAdapter = {
  faults,
  resultWriter:
    () =>
    (_method, { result }) => [stringify(result), ''],
  tasks: {
    notification: 'notifications/tasks/status',
    created: (task) => ({ kind: 'complete', result: { task: taskFields(task) } }),
    state: taskFields,
    cancelled: (task, wasOver) =>
      wasOver
        ? new Fault('badParams', `The task is already ${taskFields(task).status}.`)
        : { kind: 'complete', result: taskFields(task) },
  },
  requestMeta: () => undefined,
};

/** `initialize` never fails over its version: the client is offered our newest legacy revision instead. */
export const negotiate = (requested: unknown): Revision =>
  isRevisionOf('legacy', requested) ? requested : NEWEST_LEGACY;

/** The header may be absent, in which case the session's revision holds. */
export function checkVersionHeader(headers: Headers): Fault | undefined {
  const version = headers[HEADER.version];
  if (version === undefined || isRevisionOf('legacy', version)) return undefined;
  const supported = revisionsOf('legacy').join(', ');
  return new Fault(
    'unsupportedVersion',
    `The ${HEADER.version} header is ${quote(String(version))}. Sessions support ${supported}.`,
  );
}
