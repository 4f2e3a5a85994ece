import type { CallContext } from '../server/catalog/definitions.ts';

/** Extend this to give `this.progress()` and the rest their types. Any module class has them without it. */
export const McpModule = class McpModule {} as new () => object as new () => CallContext;
