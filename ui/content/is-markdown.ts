// Tells Markdown from source code and plain text, which would lose characters if they were rendered.

const FENCED = /^ {0,3}```.*\n[\s\S]*?^ {0,3}```[ \t]*$/gm;
const HEADING = /^#{1,6} \S.*/gm;
const TABLE_RULE = /^\|? ?:?-{3,}:? ?\|/m;
/** Bold text or a link. A list alone may as well be YAML or a diff. */
const INLINE_MARKUP = /(?:^|\s)\*\*\w[^*\n]{0,200}\*\*(?!\w)|\]\(https?:/m;
const CODE_SIGNS = [
  /^(?:#!|[ \t]{0,40}(?:\/\/|\/\*|"""|'''|<\?|<!doctype|<html))/im,
  /^[ \t]{0,40}(?:def|class|import|from \S+ import|export|function|const|let|fn|func|package|return|echo) /m,
  /^[ \t]{0,40}[\w.$-]+ ?[:+]?= ?\S/m,
  /^[ \t]{0,40}[a-z_][\w-]*:(?: \S+| [|>]-?)?$/m,
  /(?:[{}]|\);|=>)$/m,
  /^(?:diff --git|@@ )/m,
  /__\w{1,80}__|\w\*\w/,
];

/** For text with no MIME type. A heading is never enough, since `#` also starts a comment. */
export function isPlainlyMarkdown(text: string): boolean {
  const source = text.replaceAll('\r\n', '\n').replace(/^---\n[\s\S]*?\n---\n/, '');
  const unfenced = source.replace(FENCED, '');
  const prose = unfenced.replace(HEADING, '').replace(/`[^`\n]+`/g, '``');
  if (/^#!/.test(source) || CODE_SIGNS.some((sign) => sign.test(prose))) return false;
  const hasHeading = unfenced.search(HEADING) !== -1;
  return unfenced !== source || TABLE_RULE.test(prose) || (hasHeading && INLINE_MARKUP.test(prose));
}
