// Places in JSON values.
import type { JsonObject } from '../../common/json.ts';

export type Path = readonly string[];

export type Leaf = [path: Path, value: string | number];

/** The first strings and numbers in a value. */
export function leavesOf(value: unknown, most: number, path: Path = [], found: Leaf[] = []): Leaf[] {
  if (typeof value === 'string' || typeof value === 'number') found.push([path, value]);
  else if (typeof value === 'object' && value !== null)
    for (const key of Object.keys(value)) {
      if (found.length >= most) break;
      leavesOf((value as JsonObject)[key], most, [...path, key], found);
    }
  return found;
}

export function withValueAt<T>(whole: T, [key, ...rest]: Path, value: unknown): T {
  if (key === undefined) return value as T;
  const member = withValueAt((whole as JsonObject)[key], rest, value);
  return (Array.isArray(whole) ? whole.with(Number(key), member) : { ...whole, [key]: member }) as T;
}

/** The keys of a path, without its indexes. */
export const keysOf = (path: Path): string[] => path.filter((key) => !/^\d+$/.test(key));
