/** A part of a text. */
export interface Span {
  start: number;
  end: number;
}

/** A secret, with the name of what holds it. */
export interface Found extends Span {
  name: string;
}

export interface Replacement extends Span {
  standIn: string;
}

/** Of two equal spans the first is used. One that starts inside another is used too, if it reaches further. */
export function replaceSpans(text: string, replacements: Replacement[]): string {
  let safe = '';
  let copied = 0;
  for (const { start, end, standIn } of replacements.sort((a, b) => a.start - b.start || b.end - a.end)) {
    if (end <= copied) continue;
    safe += text.slice(copied, Math.max(copied, start)) + standIn;
    copied = end;
  }
  return copied === 0 ? text : safe + text.slice(copied);
}

/** In printed JSON, a URL or coloured output, a word may follow the letter or digit that ends an escape. */
const ESCAPE_AT_END = /(?:\\[nrtbf]|\\u[\da-fA-F]{4}|\\x[\da-fA-F]{2}|%[\dA-F]{2}|[[;]\d{1,3}m)$/;

export function startsWord(text: string, at: number): boolean {
  return !/[A-Za-z\d]/.test(text[at - 1] ?? '') || ESCAPE_AT_END.test(text.slice(Math.max(0, at - 6), at));
}

/** What a sticky pattern matches at this place. */
export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}
