import type { Format, FormatName } from '../format.ts';

/** Each loads at first use, since the command's flags are declared from this table. */
export const FORMATS = {
  node: async () => (await import('./node.ts')).nodeFormat,
  npm: async () => (await import('./npm.ts')).npmFormat,
  mcpb: async () => (await import('./mcpb.ts')).mcpbFormat,
  fetch: async () => (await import('./fetch.ts')).fetchFormat,
} satisfies Record<FormatName, () => Promise<Format>>;
