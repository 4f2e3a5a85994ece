// Normalises messages for comparing, by removing what an era adapter adds and what differs on every connection.
import { exactJson, isObject, type JsonObject, objectOr, objectsIn, sortKeys } from '../../../common/json.ts';
import { adapterOf } from '../../../protocol/eras/index.ts';
import { serverInfoOf } from '../../../protocol/eras/modern.ts';
import { METHODS, type Method, registry } from '../../../protocol/methods.ts';
import { eraOf, MODERN, type Revision } from '../../../protocol/revisions.ts';
import { fitTo, type Shape } from '../../../protocol/shape.ts';
import { META } from '../../../protocol/shapes/base.ts';
import { isHandshake, LISTEN, type Outcome } from './model.ts';

const PROTOCOL_META_KEYS = new Set<string>([
  ...Object.values(META),
  'progressToken',
  'traceparent',
  'tracestate',
  'baggage',
]);

export const methodNamed = (name: string): Method | undefined => registry.named(name);

/** The revision of the recording, and the one that is spoken now. */
export type Revisions = readonly [recorded: Revision, live: Revision];

export const crossesEras = ([recorded, live]: Revisions): boolean => eraOf(recorded) !== eraOf(live);

export function withoutProtocolMeta({ _meta, ...body }: JsonObject): JsonObject {
  const kept = isObject(_meta) ? Object.entries(_meta).filter(([key]) => !PROTOCOL_META_KEYS.has(key)) : [];
  return kept.length > 0 ? { ...body, _meta: Object.fromEntries(kept) } : body;
}

/** Keeps only the fields that both revisions have. A value that does not fit the shape is compared as it is. */
function shared([recorded, live]: Revisions, shape: Shape | undefined, value: JsonObject): JsonObject {
  if (recorded === live || !shape) return value;
  try {
    return fitTo(live, shape, fitTo(recorded, shape, value));
  } catch {
    return value;
  }
}

/** The same text for the same value, whatever the order of its keys. */
export const canonical = (value: unknown): string => exactJson(sortKeys(value));

/** The params that identify a request: without `_meta`, `task` and empty arguments. */
export function identifyingParams({ _meta, task, arguments: args, ...params }: JsonObject): JsonObject {
  return isObject(args) && Object.keys(args).length === 0 ? params : { ...params, arguments: args };
}

/** For a poll or an event stream, also without what only suggests a size or a time. An absent cursor is `null`. */
export function identifyingParamsOf(method: string, given: JsonObject): JsonObject {
  if (!method.startsWith('events/') || method === 'events/list') return identifyingParams(given);
  const { maxAgeMs, maxEvents, heartbeatMs, cursor, ...params } = identifyingParams(given);
  return { ...params, cursor: cursor ?? undefined };
}

/** A subscription's filter without its tasks, which are followed as part of their calls. */
export const changesIn = (filter: unknown): JsonObject =>
  Object.fromEntries(
    Object.entries(objectOr(filter)).filter(
      ([key, value]) => key !== 'taskIds' && value && !(Array.isArray(value) && value.length === 0),
    ),
  );

export function normalizeResult(method: string, result: JsonObject, revisions: Revisions): JsonObject {
  if (method === LISTEN) return { notifications: changesIn(result.notifications) };
  if (method === 'tasks/cancel') return {};
  if (isHandshake(method)) {
    const { capabilities, instructions, serverInfo = serverInfoOf(result) } = result;
    return shared(revisions, METHODS.initialize.result, { serverInfo, capabilities, instructions });
  }
  const { resultType: _, ...normalized } = withoutProtocolMeta(result);
  if (method === 'tasks/list')
    normalized.tasks = objectsIn(normalized.tasks).map(({ taskId, status }) => ({ taskId, status }));
  const known = methodNamed(method);
  if (crossesEras(revisions)) {
    if (known?.cacheable) Object.assign(normalized, { ttlMs: undefined, cacheScope: undefined });
    if (normalized.isError === false) normalized.isError = undefined;
  }
  return shared(revisions, known?.result, normalized);
}

/** Translates an error code from one revision to another. */
export function codeIn(to: Revision, from: Revision, method: string, code: unknown): unknown {
  const isMissing = method === 'resources/read' && adapterOf(from).faults.missingResource.code === code;
  return isMissing ? adapterOf(to).faults.missingResource.code : code;
}

export function normalizeOutcome(method: string, outcome: Outcome, revisions: Revisions): Outcome {
  if ('result' in outcome) return { result: normalizeResult(method, outcome.result, revisions) };
  if (!('error' in outcome) || !crossesEras(revisions)) return outcome;
  const legacy = revisions.find((revision) => eraOf(revision) === 'legacy') as Revision;
  const { code } = outcome.error;
  const lacksCapability = code === adapterOf(MODERN).faults.missingCapability.code;
  const common = lacksCapability
    ? adapterOf(legacy).faults.missingCapability.code
    : codeIn(MODERN, legacy, method, code);
  return { error: { ...outcome.error, code: common } };
}

export function normalizeInputRequest(method: string, params: JsonObject, revisions: Revisions): JsonObject {
  const { mode, ...rest } = withoutProtocolMeta(params);
  return { method, ...shared(revisions, methodNamed(method)?.params, mode === 'form' ? rest : { mode, ...rest }) };
}
