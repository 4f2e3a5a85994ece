import { isObject, type JsonObject, objectOr } from '../../../common/json.ts';
import { registry } from '../../../protocol/methods.ts';
import { MODERN } from '../../../protocol/revisions.ts';
import type { Implementation } from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { normalizeResult } from '../script/normalize.ts';
import type { RequestIndex } from './request-index.ts';

/** What a server must have declared to be sent these methods. */
function inferredFrom(methods: Iterable<string>): JsonObject {
  const capabilities: Record<string, JsonObject> = {};
  for (const name of methods) {
    const { capability, extension, setting } = registry.named(name) ?? {};
    if (capability) capabilities[capability] = {};
    if (!extension) continue;
    const settings = { ...objectOr(capabilities.extensions?.[extension.id]), ...(setting && { [setting]: true }) };
    capabilities.extensions = { ...capabilities.extensions, [extension.id]: settings };
  }
  return capabilities;
}

/** The recorded server's description. A modern recording may have no `server/discover`, and then it is inferred. */
export function describeRecordedServer(index: RequestIndex): ServerDescription & { serverInfo: Implementation } {
  const { script, handshake, methods, hasTasks } = index;
  const result = handshake?.answer && objectOr(script.messageAt(handshake.answer).result);
  const recorded = result ? normalizeResult('initialize', result, [MODERN, MODERN]) : {};
  const capabilities = isObject(recorded.capabilities) ? { ...recorded.capabilities } : inferredFrom(methods);
  if (hasTasks) {
    capabilities.tasks = { cancel: {}, requests: { tools: { call: {} } }, ...objectOr(capabilities.tasks) };
    capabilities.extensions = { [TASKS.id]: TASKS.settings, ...objectOr(capabilities.extensions) };
  }
  const serverInfo = isObject(recorded.serverInfo)
    ? recorded.serverInfo
    : script.sessions.find(({ server }) => server)?.server;
  return {
    serverInfo: (serverInfo as Implementation) ?? { name: 'recording', version: '0' },
    capabilities,
    instructions: recorded.instructions as string | undefined,
  };
}
