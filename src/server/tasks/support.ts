// Whether a request and a tool agree on running as a task.
import type { JsonObject } from '../../common/json.ts';
import type { ClientProfile } from '../../protocol/eras/adapter.ts';
import { Fault } from '../../protocol/faults.ts';
import { hasTrait } from '../../protocol/revisions.ts';
import { TASKS } from '../../protocol/tasks.ts';
import type { ToolEntry } from '../catalog/entries.ts';

interface Request {
  readonly client: ClientProfile;
  readonly params: JsonObject;
}

/** The same error for another caller's task as for a missing one, so that ids cannot be probed. */
export const UNKNOWN_TASK = new Fault('badParams', 'There is no such task. It may have expired.');

/** Whether a legacy client has asked for this call to be a task. */
export const isTaskRequested = ({ client, params }: Request): boolean =>
  params.task !== undefined && hasTrait(client.revision, 'clientRequestsTasks');

export const supportsTasks = (request: Request): boolean =>
  isTaskRequested(request) ||
  (hasTrait(request.client.revision, 'inputRounds') &&
    request.client.capabilities.extensions?.[TASKS.id] !== undefined);

export const needsTasks = (what: string): Fault =>
  new Fault('missingCapability', `${what} needs a client with the extension ${TASKS.id}.`, {
    requiredCapabilities: { extensions: { [TASKS.id]: {} } },
  });

/** Why this tool cannot be called in the way that the request asks, if there is a reason. */
export function taskMismatch(request: Request, { label, definition }: ToolEntry): Fault | undefined {
  if (!definition.task)
    return isTaskRequested(request)
      ? new Fault('unknownMethod', `The ${label} cannot run as a task. Call it without "task".`)
      : undefined;
  if (definition.task !== 'required' || supportsTasks(request)) return undefined;
  if (hasTrait(request.client.revision, 'capabilityErrors')) return needsTasks(`The ${label}`);
  return new Fault(
    'unknownMethod',
    `The ${label} runs only as a task, which needs "task" in a 2025-11-25 request, or the modern tasks extension.`,
  );
}
