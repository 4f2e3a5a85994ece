// The value of a frame, in a form that any check can print and compare, whatever the server put in it.
import { type JsonObject, tryParseJson } from '../common/json.ts';
import { limits } from '../common/limits.ts';

/** Far past real use, and short of where printing or comparing runs out of stack. */
const DEEPEST = 2 * limits.jsonDepth;

function tame(value: unknown, depth: number): void {
  if (typeof value !== 'object' || value === null) return;
  const members = value as JsonObject;
  // A member of this name hides the method, and then `String` throws.
  if (Object.hasOwn(value, 'toString')) Object.defineProperty(value, Symbol.toPrimitive, { value: () => '[object]' });
  if (depth === DEEPEST) for (const key in members) members[key] = null;
  else if (Array.isArray(value)) for (const item of value) tame(item, depth + 1);
  else for (const key in members) tame(members[key], depth + 1);
}

/** The judge and then the peer read each frame, and a list may be megabytes long. */
let last: { frame: string; value: unknown } | undefined;

/** `undefined` for text that is not JSON. The value may be shared, so it must not be changed. */
export function readFrame(frame: string): unknown {
  if (last?.frame !== frame) {
    last = { frame, value: tryParseJson(frame) };
    tame(last.value, 0);
  }
  return last.value;
}
