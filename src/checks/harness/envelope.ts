// The `_meta` and headers that a correct client sends. The names are copied from the specification on purpose, so that
// the checks do not depend on our own constants.
import { VERSION } from '../../common/installation.ts';
import type { JsonObject } from '../../common/json.ts';
import { encodeHeaderValue } from '../../protocol/headers.ts';
import { MODERN, type Revision, within } from '../../protocol/revisions.ts';
import { TASKS_EXTENSION } from '../rule.ts';

export const CLIENT_INFO = { name: 'mcprig-conformance', version: VERSION };

/** Names that no server has. */
export const ABSENT = 'mcprig-conformance-absent';
export const ABSENT_VERSION = '2025-01-01';

export const meta = (name: string): string => `io.modelcontextprotocol/${name}`;

export function fullCapabilities(revision: Revision): JsonObject {
  if (within(revision, { until: '2025-03-26' })) return { roots: {}, sampling: {} };
  if (within(revision, { until: '2025-06-18' })) return { roots: {}, sampling: {}, elicitation: {} };
  const extensions = {
    [meta('ui')]: { mimeTypes: ['text/html;profile=mcp-app'] },
    ...(revision === MODERN && { [TASKS_EXTENSION]: {} }),
  };
  return { roots: {}, sampling: { tools: {}, context: {} }, elicitation: { form: {}, url: {} }, extensions };
}

export const modernMeta = (capabilities: JsonObject): JsonObject => ({
  [meta('protocolVersion')]: MODERN,
  [meta('clientCapabilities')]: capabilities,
  [meta('clientInfo')]: CLIENT_INFO,
});

export function modernHeaders(
  method: string,
  { name, uri, taskId }: JsonObject = {},
): Record<string, string | undefined> {
  const subject = name ?? uri ?? taskId;
  return {
    'mcp-protocol-version': MODERN,
    'mcp-method': method,
    'mcp-name': typeof subject === 'string' ? encodeHeaderValue(subject) : undefined,
  };
}
