import { type JsonObject, stringify } from '../common/json.ts';

/** V8 makes strings of this length in memory that it reuses. For a much longer one it asks the system for fresh pages. */
export const SLICE_LENGTH = 32 * 1024;

const isFirstHalf = (unit: number): boolean => unit >= 0xd800 && unit <= 0xdbff;

/** The inside of a JSON string. */
function* slicesOf(text: string): Generator<string> {
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + SLICE_LENGTH;
    if (isFirstHalf(text.charCodeAt(end - 1))) end--;
    yield stringify(text.slice(start, end)).slice(1, -1);
  }
}

/** A result's JSON, in pieces. A large result is nearly always one long text or file at its end, which goes in slices. */
export function resultJson(result: JsonObject): string[] {
  const list = result.contents === undefined ? 'content' : 'contents';
  const items = result[list];
  const last: JsonObject | undefined = Array.isArray(items) ? items.at(-1) : undefined;
  const payload = last?.text ?? last?.data ?? last?.blob;
  if (!last || typeof payload !== 'string' || payload.length <= SLICE_LENGTH) return [stringify(result)];

  // Emptied and put last, so that the JSON ends just after its opening quote.
  const key = payload === last.text ? 'text' : payload === last.data ? 'data' : 'blob';
  const { [key]: _payload, ...item } = last;
  const { [list]: _items, ...rest } = result;
  const end = '"}]}';
  const around = stringify({ ...rest, [list]: (items as unknown[]).with(-1, { ...item, [key]: '' }) });
  return [around.slice(0, -end.length), ...slicesOf(payload), end];
}
