import { plural } from '../../common/text.ts';

const MAX_LINES = 12;

/** Joins the first few lines. `subjects` in the JSON report has the full list. */
export function fewLines(lines: readonly string[]): string {
  const rest = lines.length - MAX_LINES;
  return [...lines.slice(0, MAX_LINES), ...(rest > 0 ? [`and ${plural(rest, 'more line')}`] : [])].join('\n');
}
