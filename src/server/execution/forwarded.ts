// Results that an author's code got from an MCP client and returns as its own.
import { isObject, type JsonObject } from '../../common/json.ts';
import { META } from '../../protocol/shapes/base.ts';

/** These describe the exchange with the other server. The encoder writes ours, where the caller's revision has them. */
export const ENVELOPE_KEYS: readonly string[] = ['resultType', 'ttlMs', 'cacheScope'];
const ENVELOPE_META: readonly string[] = [
  ...Object.values(META),
  'progressToken',
  'traceparent',
  'tracestate',
  'baggage',
];

const without = (object: JsonObject, keys: readonly string[]): JsonObject =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));

/** A result without the fields and `_meta` keys that belong to the protocol. The rest of `_meta` is the author's. */
export function withoutEnvelope(result: JsonObject): JsonObject {
  if (result._meta === undefined && !ENVELOPE_KEYS.some((key) => key in result)) return result;
  const { _meta, ...rest } = without(result, ENVELOPE_KEYS);
  const kept = isObject(_meta) ? without(_meta, ENVELOPE_META) : (_meta ?? {});
  return isObject(kept) && Object.keys(kept).length === 0 ? rest : { ...rest, _meta: kept };
}

/** Many servers write an absent field as null, and `mcprig/client` passes that on. A null in data is a value. */
export function withoutNullFields(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNullFields);
  if (!isObject(value)) return value;
  const fields = Object.entries(value).filter(([, item]) => item !== null);
  const isData = (key: string): boolean => key === 'structuredContent' || key === '_meta';
  return Object.fromEntries(fields.map(([key, item]) => [key, isData(key) ? item : withoutNullFields(item)]));
}
