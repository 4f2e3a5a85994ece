import { parseExact } from '../../common/json.ts';
import { formatBytes, limits } from '../../common/limits.ts';
import { toJson } from '../execution/to-json.ts';

/** A JSON copy of an author's value, so that what is read back is what was written. */
export function storable(value: unknown): unknown {
  if (value === undefined) throw new TypeError('undefined cannot be stored. Store null, or delete the key.');
  const json = toJson(value, (problem) => new TypeError(`The value cannot be stored: ${problem}.`));
  if (Buffer.byteLength(json) > limits.storedValueBytes)
    throw new RangeError(`The value is over the limit of ${formatBytes(limits.storedValueBytes)}.`);
  return parseExact(json);
}
