// The capabilities and instructions of several servers, as those of one.
import { VERSION } from '../../../common/installation.ts';
import { isObject, type JsonObject } from '../../../common/json.ts';
import { APPS } from '../../../protocol/apps.ts';
import { EVENTS } from '../../../protocol/events.ts';
import { offers } from '../../../protocol/methods.ts';
import type { ServerCapabilities } from '../../../protocol/shapes/base.ts';
import { SKILLS } from '../../../protocol/skills.ts';
import { TASKS } from '../../../protocol/tasks.ts';
import type { ServerDescription } from '../../../server/dispatch/provider.ts';
import { strictestHint, withListChanges } from '../lists.ts';

export const SERVER_INFO = { name: 'mcprig-proxy', version: VERSION };

/** A session's capabilities are fixed at its handshake, so they leave room for a server that joins later. */
const UNKNOWN: ServerCapabilities = { tools: {}, prompts: {}, resources: {}, completions: {}, logging: {} };

/** The methods of any other capability or extension name no server, so they could not be routed. */
const ROUTED = ['tools', 'prompts', 'resources', 'completions', 'logging', 'tasks'];
const ROUTED_EXTENSIONS: string[] = [TASKS.id, APPS.id, SKILLS.id, EVENTS.id];

const only = (keys: string[], table: object = {}): JsonObject =>
  Object.fromEntries(Object.entries(table).filter(([key]) => keys.includes(key)));

function union(a: JsonObject, b: JsonObject): JsonObject {
  const merged = new Map(Object.entries(a));
  for (const [key, value] of Object.entries(b)) {
    const earlier = merged.get(key);
    merged.set(key, isObject(earlier) && isObject(value) ? union(earlier, value) : earlier || value);
  }
  return Object.fromEntries(merged);
}

function mergedCapabilities(all: readonly ServerCapabilities[]): ServerCapabilities {
  const merged = all.reduce<JsonObject>(union, {});
  const capabilities = only(ROUTED, merged);
  const extensions = only(ROUTED_EXTENSIONS, merged.extensions ?? {});
  // It promises that every folder of every skill can be read.
  const withSkills = all.filter((each) => offers(each, 'skills/list'));
  if (withSkills.some((each) => !offers(each, 'resources/directory/read'))) extensions[SKILLS.id] = {};
  if (Object.keys(extensions).length > 0) capabilities.extensions = extensions;
  // A list changes whenever a server leaves or joins.
  return withListChanges(capabilities);
}

export function mergedDescription(
  servers: readonly { name: string; description: ServerDescription | undefined }[],
): ServerDescription {
  // Instructions name a server's tools without the prefix, so each text says what the prefix is.
  const sections = servers.flatMap(({ name, description }) =>
    description?.instructions
      ? `# Server ${name}\n\nThe names of its tools and prompts start with ${name}_.\n\n${description.instructions}`
      : [],
  );
  return {
    serverInfo: SERVER_INFO,
    capabilities: mergedCapabilities(servers.map(({ description }) => description?.capabilities ?? UNKNOWN)),
    instructions: sections.join('\n\n') || undefined,
    cacheScope: strictestHint(servers.map(({ description = {} }) => description)).cacheScope,
  };
}
