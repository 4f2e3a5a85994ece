// The official suite imports `fs.globSync`, which Node 20 lacks and its server and client runs never call.
const FS_WITH_GLOB = `data:text/javascript,export * from 'node:fs'; export { default } from 'node:fs'; export const globSync = undefined;`;

export const resolve = (specifier, context, next) =>
  /^(node:)?fs$/.test(specifier) && context.parentURL?.includes('/conformance/')
    ? { url: FS_WITH_GLOB, shortCircuit: true }
    : next(specifier, context);
