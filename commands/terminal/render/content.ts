import chalk from 'chalk';
import { exactJson } from '../../../src/common/json.ts';
import { oneLine, printable } from '../../../src/common/text.ts';
import type { ContentBlock, ResourceContents } from '../../../src/protocol/shapes/content.ts';
import type { PromptResult, ToolResult } from '../../../src/protocol/shapes/features.ts';

const lines = (parts: string[]): string => parts.map((part) => (part.endsWith('\n') ? part : `${part}\n`)).join('');

const binary = (label: string, base64: string): string =>
  chalk.dim(`[${oneLine(label)}, ${Buffer.byteLength(base64, 'base64')} bytes; --json has the data]`);

const renderContents = (contents: ResourceContents): string =>
  'text' in contents && typeof contents.text === 'string'
    ? printable(contents.text)
    : binary(`${contents.uri} ${contents.mimeType ?? ''}`, 'blob' in contents ? contents.blob : '');

function renderBlock(block: ContentBlock): string {
  switch (block.type) {
    case 'text':
      return printable(block.text);
    case 'image':
    case 'audio':
      return binary(block.mimeType, block.data);
    case 'resource':
      return `${chalk.dim(`[${oneLine(block.resource.uri)}]`)}\n${renderContents(block.resource)}`;
    case 'resource_link':
      return `${oneLine(block.name)}: ${oneLine(block.uri)}`;
  }
}

export function renderToolResult({ content, structuredContent }: ToolResult): string {
  const blocks = content.map(renderBlock);
  if (structuredContent === undefined) return lines(blocks);
  // A text block that only repeats the structured content is left out.
  const json = exactJson(structuredContent).replace(/\s/g, '');
  const isCopy = (block: ContentBlock | undefined): boolean =>
    block?.type === 'text' && block.text.replace(/\s/g, '') === json;
  const others = blocks.filter((_text, index) => !isCopy(content[index]));
  return lines(
    structuredContent === null && others.length > 0 ? others : [...others, printable(exactJson(structuredContent, 2))],
  );
}

export const renderResource = ({ contents }: { contents: ResourceContents[] }): string =>
  lines(
    contents.map((part) =>
      contents.length > 1 ? renderBlock({ type: 'resource', resource: part }) : renderContents(part),
    ),
  );

export const renderPrompt = ({ messages }: PromptResult): string =>
  lines(messages.map(({ role, content }) => `${chalk.bold(`${role}:`)} ${renderBlock(content)}`));
