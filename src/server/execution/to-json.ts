import { messageOf } from '../../common/errors.ts';
import { exactJson, type JsonObject } from '../../common/json.ts';
import { invalidOutput } from '../failures.ts';

/** Such as a Map, an Error, a Response or an iterator, whose contents are in no property. */
const isOpaque = (value: object): boolean =>
  !Array.isArray(value) &&
  Object.prototype.toString.call(value) !== '[object Object]' &&
  Object.keys(value).length === 0;

/** Describes a value that `JSON.stringify` would silently write as `{}` or `null`. `value` is `original` after `toJSON`. */
function lossIn(value: unknown, original: unknown): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (value === null) return original instanceof Date ? 'an invalid date' : undefined;
  if (typeof value !== 'object') return undefined;
  if (Symbol.asyncIterator in value) return 'a stream';
  if (!isOpaque(value)) return undefined;
  return `of the class ${Object.prototype.toString.call(value).slice('[object '.length, -1)}`;
}

function refuseSilentLoss(this: JsonObject, key: string, value: unknown): unknown {
  const loss = lossIn(value, this[key]);
  if (loss) throw new TypeError(`${key ? `"${key}"` : 'it'} is ${loss}`);
  return value;
}

export function toJson(value: unknown, refuse: (problem: string) => Error = invalidOutput): string {
  try {
    const json: string | undefined = exactJson(value ?? null);
    if (json === undefined) throw new TypeError(`it is a ${typeof value}`);
    if (json.includes('{}') || json.includes('null')) JSON.stringify(value, refuseSilentLoss);
    return json;
  } catch (error) {
    throw refuse(`it has no JSON form (${messageOf(error).split('\n')[0]})`);
  }
}
