import { isObject, type JsonObject, objectOr } from '../../../common/json.ts';
import { MODERN } from '../../../protocol/revisions.ts';
import type { Implementation } from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import { methodNamed, normalizeResult } from '../script/normalize.ts';
import type { Library } from './library.ts';

export interface Greeting {
  serverInfo: Implementation;
  capabilities: JsonObject;
  instructions: unknown;
}

/** What the recorded server said of itself, for either era. A modern client need not have asked. */
export function greetingOf({ script, handshake, methods, hasTasks }: Library): Greeting {
  const result = handshake?.answer && objectOr(script.messageAt(handshake.answer).result);
  const said = result ? normalizeResult('initialize', result, [MODERN, MODERN]) : {};
  const used = [...methods].flatMap((method) => methodNamed(method)?.capability ?? []).map((name) => [name, {}]);
  const capabilities = isObject(said.capabilities) ? { ...said.capabilities } : Object.fromEntries(used);
  if (hasTasks) {
    capabilities.tasks = { cancel: {}, requests: { tools: { call: {} } }, ...objectOr(capabilities.tasks) };
    capabilities.extensions = { [TASKS.id]: TASKS.settings, ...objectOr(capabilities.extensions) };
  }
  const serverInfo = isObject(said.serverInfo) ? said.serverInfo : script.sessions.find(({ server }) => server)?.server;
  return {
    serverInfo: (serverInfo as Implementation) ?? { name: 'recording', version: '0' },
    capabilities,
    instructions: said.instructions,
  };
}
