import { isObject, objectOr } from '../../../common/json.ts';
import { MODERN } from '../../../protocol/revisions.ts';
import type { Implementation } from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { methodNamed, normalizeResult } from '../script/normalize.ts';
import type { RequestIndex } from './request-index.ts';

/** The recorded server's description. A modern recording may have no `server/discover`, and then it is inferred. */
export function describeRecordedServer(index: RequestIndex): ServerDescription & { serverInfo: Implementation } {
  const { script, handshake, methods, hasTasks } = index;
  const result = handshake?.answer && objectOr(script.messageAt(handshake.answer).result);
  const recorded = result ? normalizeResult('initialize', result, [MODERN, MODERN]) : {};
  const used = [...methods].flatMap((method) => methodNamed(method)?.capability ?? []).map((name) => [name, {}]);
  const capabilities = isObject(recorded.capabilities) ? { ...recorded.capabilities } : Object.fromEntries(used);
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
