// Works out which secret each mask in a text stands for, and puts the secrets back after the text is edited.
import { usageError } from '../../../common/errors.ts';

const BRACKETED = /\[[^[\]\n]{1,200}\]/g;
const LABEL = /[\w.-]+["']?\s*[=:]\s*["']?$/;
/** How much of a line tells one mask from another. */
const CONTEXT_CHARACTERS = 200;

export interface MaskUse {
  mask: string;
  /** Undefined if it cannot be told where the secret begins and ends. */
  secret: string | undefined;
  /** Its line, and where it is in that. */
  place: string;
  /** Such as `PASSWORD=`. */
  label: string | undefined;
}

const countOf = (text: string, part: string): number => text.split(part).length - 1;

function contextOf(text: string, { 0: mask, index }: RegExpExecArray): Pick<MaskUse, 'place' | 'label'> {
  const before =
    text
      .slice(Math.max(0, index - CONTEXT_CHARACTERS), index)
      .split('\n')
      .at(-1) ?? '';
  const after = text.slice(index, index + mask.length + CONTEXT_CHARACTERS).split('\n')[0];
  return { place: `${before}\n${after}`, label: LABEL.exec(before)?.[0] };
}

/** What `original` has between the `kept` parts. Undefined unless they fit it in exactly one way. */
function gapsBetween(kept: string[], original: string): string[] | undefined {
  const [first = '', ...inner] = kept;
  const last = inner.pop() ?? '';
  if (!original.startsWith(first) || !original.endsWith(last)) return undefined;
  const middle = original.slice(first.length, original.length - last.length);
  const starts: number[] = [];
  const gaps: string[] = [];
  let at = 0;
  for (const part of inner) {
    const start = middle.indexOf(part, at + 1);
    if (start === -1) return undefined;
    starts.push(start);
    gaps.push(middle.slice(at, start));
    at = start + part.length;
  }
  // The earliest fit is the only one if it is also the latest.
  let end = middle.length;
  for (const part of inner.toReversed()) {
    end = middle.lastIndexOf(part, end - 1 - part.length);
    if (end !== starts.pop()) return undefined;
  }
  return [...gaps, middle.slice(at)];
}

export function maskUsesIn(masked: string, original: string): MaskUse[] {
  if (masked === original) return [];
  const bracketed = [...masked.matchAll(BRACKETED)];
  const added = new Set(
    [...new Set(bracketed.map(([text]) => text))].filter((text) => countOf(masked, text) > countOf(original, text)),
  );
  const masks = bracketed.filter(([text]) => added.has(text));
  const ends = [0, ...masks.map((match) => match.index + match[0].length)];
  const secrets = gapsBetween(
    ends.map((end, at) => masked.slice(end, masks[at]?.index)),
    original,
  );
  return masks.map((match, at) => ({ mask: match[0], secret: secrets?.[at], ...contextOf(masked, match) }));
}

function soleSecret(uses: MaskUse[]): string | undefined {
  return new Set(uses.map(({ secret }) => secret)).size === 1 ? uses[0]?.secret : undefined;
}

/** `own` are the masks that this text had, and `all` those of the whole form. Throws where a mask is ambiguous. */
export function unmaskText(edited: string, own: MaskUse[], all: MaskUse[]): string {
  const matches = [...edited.matchAll(BRACKETED)];
  const byIndex = new Map(matches.map((match) => [match.index, match]));
  return edited.replace(BRACKETED, (mask, index: number) => {
    const uses = (own.some((use) => use.mask === mask) ? own : all).filter((use) => use.mask === mask);
    if (uses.length === 0) return mask;
    const { place, label } = contextOf(edited, byIndex.get(index) as RegExpExecArray);
    const count = countOf(edited, mask);
    // One more than before may have been pasted from a result, and stand for another secret.
    const isAccountedFor = count <= uses.length;
    const secret =
      soleSecret(uses.filter((use) => use.place === place)) ??
      // The line may have moved here from another field.
      (label ? soleSecret(all.filter((use) => use.place === place)) : undefined) ??
      (isAccountedFor ? soleSecret(uses) : undefined) ??
      (label && count === uses.length ? soleSecret(uses.filter((use) => use.label === label)) : undefined);
    if (secret !== undefined) return secret;
    throw ambiguous(`${label ?? ''}${mask}`);
  });
}

export const ambiguous = (mask: string) =>
  usageError(
    'ui.masked',
    `Nothing was sent, since ${mask} could stand for more than one secret.`,
    'Enter the real value in its place.',
  );
