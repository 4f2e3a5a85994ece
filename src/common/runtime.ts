/** Cloudflare's runtime. It has no `node:vm`, and evaluates no text as code once it has started. */
export const isWorkerd = (): boolean =>
  (globalThis as { navigator?: { userAgent?: string } }).navigator?.userAgent === 'Cloudflare-Workers';

/** A runtime that has most of Node's modules, but not its internals. */
export const otherRuntime = process.versions.bun ? 'Bun' : process.versions.deno ? 'Deno' : undefined;
