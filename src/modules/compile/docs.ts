import { resolve } from 'node:path';
import type { CommentRange, Node, SourceFile } from 'typescript';
import { messageOf } from '../../common/errors.ts';
import { loadError, type Place } from '../manifest.ts';
import { parseDocComment, splitInlineTags, type Tag } from './doc-comment.ts';
import { isKnownTag } from './tag-names.ts';
import { ts } from './typescript.ts';

export interface PlacedTag extends Tag {
  place: Place;
}

export interface Docs {
  description: string;
  tags: PlacedTag[];
}

const isDocComment = (file: SourceFile, { pos, end }: CommentRange): boolean =>
  file.text.startsWith('/**', pos) && end - pos > 4;

/** The doc comments before a node: the last one's text, and the tags of them all. */
export function docsOf(node: Node): Docs {
  const file = node.getSourceFile();
  // A comment on the same line as the previous token counts as trailing it, as in `{ /** Size */ size: number }`.
  const sameLine = (ts.getTrailingCommentRanges(file.text, node.pos) ?? []).filter(
    ({ end }) => !file.text.slice(end, node.getStart()).includes('\n'),
  );
  const ranges = [...(node.pos === 0 ? [] : sameLine), ...(ts.getLeadingCommentRanges(file.text, node.pos) ?? [])];
  const docs: Docs = { description: '', tags: [] };
  for (const { pos, end } of ranges.filter((range) => isDocComment(file, range))) {
    const firstLine = file.getLineAndCharacterOfPosition(pos).line + 1;
    const { description, tags } = parseDocComment(file.text.slice(pos, end), isKnownTag);
    docs.description = description;
    docs.tags.push(
      ...tags.map((tag) => ({ ...tag, place: { file: resolve(file.fileName), line: firstLine + tag.line } })),
    );
  }
  return docs;
}

/** Text with its inline tags taken out. */
export function inlineDocs(text: string, place: Place): Docs {
  try {
    const { description, tags } = splitInlineTags(text);
    return { description, tags: tags.map((tag) => ({ ...tag, place })) };
  } catch (error) {
    throw loadError(
      place,
      `${messageOf(error)}.`,
      'Add the closing brace. In a pattern, write a lone brace as \\{ or \\}.',
    );
  }
}
