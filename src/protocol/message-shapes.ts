// Whole messages, as they are on the wire: a method's own fields with the parts that its era adds.
import type { Method } from './methods.ts';
import { LEGACY_ONLY, MODERN } from './revisions.ts';
import * as s from './shape.ts';
import { notificationMeta, requestMeta, resultMeta } from './shapes/base.ts';

const requestParams = s.object({ _meta: s.optionalDuring(LEGACY_ONLY, requestMeta) });
const notificationParams = s.object({ _meta: s.optional(notificationMeta) });
const anyResult = s.object({ resultType: s.since(MODERN, s.string), _meta: s.optional(resultMeta) });
const cacheHints = s.object({
  ttlMs: s.since(MODERN, s.naturalNumber),
  cacheScope: s.since(MODERN, s.literal('public', 'private')),
});

/** Absent params are checked as `{}`. */
export const wireParams = (method: Method): s.Shape =>
  s.all(method.result ? requestParams : notificationParams, method.params);

export const wireResult = (result: s.Shape, cacheable = false): s.Shape =>
  cacheable ? s.all(anyResult, cacheHints, result) : s.all(anyResult, result);
