import { plural } from '../../common/text.ts';

const MOST_LINES = 12;

/** One line for each of the first few. `subjects` in the JSON form names them all. */
export function fewLines(lines: readonly string[]): string {
  const rest = lines.length - MOST_LINES;
  return [...lines.slice(0, MOST_LINES), ...(rest > 0 ? [`and ${plural(rest, 'more line')}`] : [])].join('\n');
}
