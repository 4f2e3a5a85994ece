import { usageError } from './errors.ts';
import { didYouMean } from './suggest.ts';
import { quote } from './text.ts';

/** The first key of `value` that is not known, with what to do about it. */
export function strayKey(value: object, known: readonly string[]): { key: string; fix: string } | undefined {
  const key = Object.keys(value).find((each) => !known.includes(each));
  return key === undefined ? undefined : { key, fix: didYouMean(key, known) ?? `Use only ${known.join(', ')}.` };
}

/** For options from JavaScript, which has no type check: a misspelt one would be silently ignored. */
export function refuseStrayOptions(what: string, options: object, known: readonly string[]): void {
  const stray = strayKey(options, known);
  if (stray) throw usageError('usage', `${what} has no option ${quote(stray.key)}.`, stray.fix);
}
