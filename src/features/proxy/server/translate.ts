// What changes in capabilities, params, results and errors when a host and a server speak different revisions.

import { isObject, type JsonObject, objectOr, objectsIn } from '../../../common/json.ts';
import type { ClientProfile } from '../../../protocol/eras/adapter.ts';
import { adapterOf } from '../../../protocol/eras/index.ts';
import { Fault, type FaultKind } from '../../../protocol/faults.ts';
import { EXTENSIONS, registry } from '../../../protocol/methods.ts';
import { eraOf, MODERN, type Revision } from '../../../protocol/revisions.ts';
import { fitTo } from '../../../protocol/shape.ts';
import {
  type ClientCapabilities,
  clientCapabilities,
  META,
  type RpcError,
  type ServerCapabilities,
} from '../../../protocol/shapes/base.ts';
import { TASKS } from '../../../protocol/tasks.ts';

type Extensions = ClientCapabilities['extensions'];

/** Only an extension that a handshake declares too is known to mean the same in both eras. */
function ofBothEras(extensions: Extensions): Extensions {
  const kept = EXTENSIONS.filter(({ id, inHandshake }) => inHandshake && extensions?.[id]);
  return kept.length > 0 ? Object.fromEntries(kept.map(({ id }) => [id, extensions?.[id] ?? {}])) : undefined;
}

const withTasks = (extensions: Extensions): Extensions => ({ ...extensions, [TASKS.id]: TASKS.settings });

/** A host's capabilities, as a legacy server is told them. */
export function capabilitiesForLegacy({ revision, capabilities }: ClientProfile): ClientCapabilities {
  if (eraOf(revision) === 'legacy') return capabilities;
  const { elicitation, sampling, roots, experimental, extensions } = capabilities;
  // The proxy announces a change of roots once a call has come that can carry the request.
  return {
    elicitation,
    sampling,
    roots: roots && { listChanged: true },
    experimental,
    extensions: ofBothEras(extensions),
  };
}

/** A host's capabilities, as a modern server is told them. For a legacy host, the proxy follows a task to its end. */
export function capabilitiesForModern({ revision, capabilities }: ClientProfile): ClientCapabilities {
  if (eraOf(revision) === 'modern') return capabilities;
  const usable = fitTo(MODERN, clientCapabilities, fitTo(revision, clientCapabilities, capabilities));
  return { ...usable, extensions: withTasks(ofBothEras(capabilities.extensions)) };
}

export const hasTasks = (capabilities: ServerCapabilities, server: Revision): boolean =>
  Boolean(eraOf(server) === 'modern' ? capabilities.extensions?.[TASKS.id] : capabilities.tasks?.requests?.tools?.call);

/** A server's capabilities, as a host is told them. */
export function capabilitiesForHost(given: ServerCapabilities, server: Revision, host: Revision): ServerCapabilities {
  if (eraOf(server) === eraOf(host)) return given;
  const capabilities = { ...given, tasks: undefined, extensions: ofBothEras(given.extensions) };
  if (!hasTasks(given, server)) return capabilities;
  const tasks = { list: {}, cancel: {}, requests: { tools: { call: {} } } };
  return { ...capabilities, tasks, extensions: withTasks(capabilities.extensions) };
}

const ERA_META: readonly string[] = [
  META.protocolVersion,
  META.clientCapabilities,
  META.clientInfo,
  META.logLevel,
  META.serverInfo,
  META.subscriptionId,
  META.relatedTask,
];

/** `_meta` without the keys that mean something in only one era. */
export function portableMeta(meta: unknown): JsonObject | undefined {
  let kept: JsonObject | undefined;
  if (!isObject(meta)) return kept;
  for (const key in meta) if (!ERA_META.includes(key)) kept = { ...kept, [key]: meta[key] };
  return kept;
}

function fitted(revision: Revision, method: string, result: JsonObject): JsonObject {
  const shape = registry.find(method, revision, 'client')?.result;
  try {
    // The result of a call that became a task has another shape.
    return shape && !result.task ? fitTo(revision, shape, result) : result;
  } catch {
    // An invalid result is for the host to judge.
    return result;
  }
}

/** `offersTasks` marks each tool for a 2025-11-25 host: a modern server does not say which ones may become a task. */
export function resultForHost(
  method: string,
  result: JsonObject,
  server: Revision,
  host: Revision,
  offersTasks: boolean,
): JsonObject {
  if (server === host) return result;
  if (eraOf(server) === eraOf(host)) return fitted(host, method, result);
  if (eraOf(host) === 'modern')
    return fitted(host, method, result._meta ? { ...result, _meta: portableMeta(result._meta) } : result);
  const { resultType, ttlMs, cacheScope, _meta, ...rest } = result;
  rest._meta = portableMeta(_meta);
  if (offersTasks && method === 'tools/list')
    rest.tools = objectsIn(rest.tools).map((tool) => ({ ...tool, execution: { taskSupport: 'optional' } }));
  return fitted(host, method, rest);
}

/**
 * Only the modern era requires a server to serve the prompts or resources that it declares. This is a modern host's answer
 * for a legacy server that lacks the method: it has none.
 */
export function answerAsIfEmpty(
  method: string,
  { uri }: JsonObject,
  { prompts, resources }: ServerCapabilities,
): JsonObject | Fault | undefined {
  if (prompts && method === 'prompts/list') return { prompts: [] };
  if (prompts && method === 'prompts/get') return new Fault('badParams', 'The server has no prompts.');
  if (resources && method === 'resources/list') return { resources: [] };
  if (resources && method === 'resources/read')
    return new Fault('missingResource', 'The server has no resources.', { uri });
  return undefined;
}

/** The errors that have an HTTP status of their own in the modern era, and other codes in the legacy era. */
const REFUSALS: readonly FaultKind[] = ['unknownMethod', 'headerMismatch', 'missingCapability', 'unsupportedVersion'];

/** A server's error, which keeps its code unless the host's era has another one for it. */
export function faultForHost(method: string, error: RpcError, server: Revision, host: Revision): Fault {
  const { code, message } = error;
  const data = error.data as JsonObject | undefined;
  const { faults } = adapterOf(server);
  // The modern code is that of any bad params, so only the URI in its data marks a missing resource.
  const namesResource = eraOf(server) === 'legacy' || objectOr(data).uri !== undefined;
  if (method === 'resources/read' && code === faults.missingResource.code && namesResource)
    return new Fault('missingResource', message, data);
  const reason = REFUSALS.find((kind) => adapterOf(MODERN).faults[kind].code === code);
  const keepsStatus = reason === 'unknownMethod' || (eraOf(server) === 'modern' && eraOf(host) === 'modern');
  if (reason && keepsStatus) return new Fault(reason, message, data);
  const isModernOnly = reason && eraOf(server) === 'modern';
  return new Fault('internal', message, data, isModernOnly ? adapterOf(host).faults[reason].code : code);
}
