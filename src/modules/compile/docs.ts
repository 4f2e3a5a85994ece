import { resolve } from 'node:path';
import type { CommentRange, Node, SourceFile } from 'typescript';
import { messageOf } from '../../common/errors.ts';
import { loadError, type Place } from '../manifest.ts';
import { isValueTag } from './constraints.ts';
import { parseDocComment, splitInlineTags, type Tag } from './doc-comment.ts';
import { placeOf } from './program.ts';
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

/** The comments that lead a node, on either side of its decorators. */
function commentsBefore(node: Node): CommentRange[] {
  const { text } = node.getSourceFile();
  const decorators = (ts.canHaveDecorators(node) && ts.getDecorators(node)) || [];
  // A comment on the same line as the previous token counts as trailing it, as in `{ /** Size */ size: number }`.
  const sameLine = (node.pos > 0 && ts.getTrailingCommentRanges(text, node.pos)) || [];
  const ranges = [
    ...sameLine.filter(({ end }) => !text.slice(end, node.getStart()).includes('\n')),
    ...(ts.getLeadingCommentRanges(text, node.pos) ?? []),
  ];
  for (const { end } of decorators)
    ranges.push(...(ts.getTrailingCommentRanges(text, end) ?? []), ...(ts.getLeadingCommentRanges(text, end) ?? []));
  return ranges;
}

/** Not after `// *` or `// /**`: that is the doc comment of code that was commented out. */
const PLAIN_TAG = /^(?:\/\/+|\/\*|[ \t]*\*?)[ \t]*@(\w+)(?![\w/-])/gm;

/** The names of the tags that start a line in the other comments before a node. */
export function plainCommentTags(node: Node): string[] {
  const file = node.getSourceFile();
  return commentsBefore(node)
    .filter((range) => !isDocComment(file, range))
    .flatMap(({ pos, end }) => [...file.text.slice(pos, end).matchAll(PLAIN_TAG)])
    .map(([, name = '']) => name.toLowerCase());
}

/** The doc comments before a node: the last one's text, and the tags of them all. */
export function docsOf(node: Node, isKnown = isKnownTag): Docs {
  const file = node.getSourceFile();
  const docs: Docs = { description: '', tags: [] };
  for (const { pos, end } of commentsBefore(node).filter((range) => isDocComment(file, range))) {
    const firstLine = file.getLineAndCharacterOfPosition(pos).line + 1;
    const { description, tags } = parseDocComment(file.text.slice(pos, end), isKnown);
    docs.description = description || (tags.find(({ name }) => name === 'description')?.text ?? '');
    docs.tags.push(
      ...tags.map((tag) => ({ ...tag, place: { file: resolve(file.fileName), line: firstLine + tag.line } })),
    );
  }
  return docs;
}

/** A parameter's or property's own comment, where a tag may be written with or without braces. */
export function valueDocs(node: Node): Docs {
  const docs = docsOf(node, (name) => isKnownTag(name) || isValueTag(name));
  const inline = inlineDocs(docs.description, placeOf(node));
  return { description: inline.description, tags: [...docs.tags, ...inline.tags] };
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
