import { exactJson, isObject, type JsonObject, parseExact } from '../../common/json.ts';
import { hasLargeInteger, LargeInteger, nearestNumber } from '../../common/large-integer.ts';
import type { Tool } from '../../protocol/shapes/features.ts';
import { walkSchema } from '../../schema/walk.ts';

const BOUND = /^(min|max|exclusiveM|multipleOf$)/;

/**
 * A schema whose bounds are plain numbers. Many servers bound every int64 by 2^63 - 1, and a program hands its schemas to a
 * validator or, through `JSON.stringify`, to a model's API. Both would refuse a bound that is not a number.
 */
export function withNumberBounds<T>(given: T): T {
  if (!isObject(given) || !hasLargeInteger(given)) return given;
  const root = parseExact(exactJson(given)) as JsonObject;
  for (const { schema } of walkSchema(root))
    for (const [keyword, value] of Object.entries(schema))
      if (value instanceof LargeInteger && BOUND.test(keyword)) schema[keyword] = nearestNumber(value);
  return root as T;
}

export function toolWithNumberBounds(tool: Tool): Tool {
  if (!hasLargeInteger(tool)) return tool;
  const schemas = (['inputSchema', 'outputSchema'] as const).filter((key) => key in tool);
  return { ...tool, ...Object.fromEntries(schemas.map((key) => [key, withNumberBounds(tool[key])])) };
}
