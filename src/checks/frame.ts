// Parses a frame into a value that any check can print and compare safely, whatever the server sent.
import { type JsonObject, tryParseJson } from '../common/json.ts';
import { limits } from '../common/limits.ts';

/** Well above real use, and below the depth at which printing or comparing overflows the stack. */
const MAX_DEPTH = 2 * limits.jsonDepth;

function sanitize(value: unknown, depth: number): void {
  if (typeof value !== 'object' || value === null) return;
  const members = value as JsonObject;
  // A property named `toString` shadows the method, which makes `String(value)` throw.
  if (Object.hasOwn(value, 'toString')) Object.defineProperty(value, Symbol.toPrimitive, { value: () => '[object]' });
  if (depth === MAX_DEPTH) for (const key in members) members[key] = null;
  else if (Array.isArray(value)) for (const item of value) sanitize(item, depth + 1);
  else for (const key in members) sanitize(members[key], depth + 1);
}

/** The passive checks and the connection both parse each frame, and a list may be megabytes long. */
let last: { frame: string; value: unknown } | undefined;

/** `undefined` for text that is not JSON. The value may be shared, so it must not be changed. */
export function readFrame(frame: string): unknown {
  if (last?.frame !== frame) {
    last = { frame, value: tryParseJson(frame) };
    sanitize(last.value, 0);
  }
  return last.value;
}
