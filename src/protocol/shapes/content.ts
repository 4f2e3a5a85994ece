import * as s from '../shape.ts';
import { icons, itemMeta, named, role, text } from './base.ts';

const annotations = s.optional(
  s.object({
    audience: s.optional(s.array(role)),
    priority: s.optional(s.fraction),
    lastModified: s.since('2025-06-18', text),
  }),
);

const describedResource = { ...named, description: text, mimeType: text, annotations, icons, _meta: itemMeta };

export const resource = s.object({ uri: s.string, ...describedResource, size: s.optional(s.integer) });
export const resourceTemplate = s.object({ uriTemplate: s.string, ...describedResource });

const located = { uri: s.string, mimeType: text, _meta: itemMeta };
export const resourceContents = s.either(
  s.object({ ...located, text: s.string }),
  s.object({ ...located, blob: s.string }),
);

const media = s.object({ data: s.string, mimeType: s.string, annotations, _meta: itemMeta });

/** The blocks that a model can be given directly. */
export const modelBlocks = {
  text: s.object({ text: s.string, annotations, _meta: itemMeta }),
  image: media,
  audio: s.since('2025-03-26', media),
};

const blocks = {
  ...modelBlocks,
  resource: s.object({ resource: resourceContents, annotations, _meta: itemMeta }),
  resource_link: s.since('2025-06-18', resource),
};

export const CONTENT_TYPES: readonly string[] = Object.keys(blocks);
export const BLOCK_KEYS: readonly string[] = ['type', 'text', 'data', 'resource', ...Object.keys(resource.fields)];

// A revision that lacks a block type still gets the data, in a block type that every revision has.
export const contentBlock = s.tagged('type', blocks, (block) => {
  const { annotations } = block;
  if (block.type === 'audio') {
    const resource = { uri: 'mcprig:audio', mimeType: block.mimeType, blob: block.data };
    return { type: 'resource' as const, resource, annotations };
  }
  if (block.type === 'resource_link') {
    const text = [`${block.name}: ${block.uri}`, block.description].filter(Boolean).join('\n');
    return { type: 'text' as const, text, annotations };
  }
  return block;
});

export type Resource = s.Infer<typeof resource>;
export type ResourceTemplate = s.Infer<typeof resourceTemplate>;
export type ResourceContents = s.Infer<typeof resourceContents>;
export type ContentBlock = s.Infer<typeof contentBlock>;
