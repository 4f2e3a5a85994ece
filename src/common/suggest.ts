import { distance } from 'fastest-levenshtein';
import { quote } from './text.ts';

/** The candidate that `name` most likely misspells, if any is close. */
export function nearest(
  name: string,
  candidates: Iterable<string>,
  maxEdits = Math.max(2, name.length / 3),
): string | undefined {
  if (name.length > 256) return undefined;
  let best: { candidate: string; edits: number } | undefined;
  for (const candidate of candidates) {
    const edits = distance(name.toLowerCase(), candidate.toLowerCase());
    if (edits <= maxEdits && (!best || edits < best.edits)) best = { candidate, edits };
  }
  return best?.candidate;
}

export function didYouMean(name: string, candidates: Iterable<string>): string | undefined {
  const candidate = nearest(name, candidates);
  return candidate === undefined ? undefined : `Did you mean ${quote(candidate)}?`;
}
