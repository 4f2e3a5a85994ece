import type { JsonObject } from '../../common/json.ts';
import { clip } from '../../common/text.ts';
import { MODERN } from '../../protocol/revisions.ts';
import { describeIssue, type Shape } from '../../protocol/shape.ts';
import { badReply } from '../errors.ts';

/** Many servers write an absent field as null, which is harmless. */
function withoutNulls(value: unknown, depth = 5): unknown {
  if (depth === 0 || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, depth - 1));
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => (item === null ? [] : [[key, withoutNulls(item, depth - 1)]])),
  );
}

/** `result` unchanged, if it has the shape. The newest shapes accept all that the older ones do. */
export function checked<T>(method: string, shape: Shape<T>, result: unknown): T {
  const { check } = shape.at(MODERN);
  const issue = check(result) && check(withoutNulls(result));
  if (issue) throw badReply(method, describeIssue(issue, 'result'), result);
  return result as T;
}

/** A result with no `resultType` is complete. */
export function completed(method: string, result: JsonObject): JsonObject {
  const resultType = result.resultType ?? 'complete';
  if (resultType === 'complete') return result;
  throw badReply(
    method,
    `its resultType is ${clip(JSON.stringify(resultType))}, which this client did not ask for`,
    result,
  );
}
