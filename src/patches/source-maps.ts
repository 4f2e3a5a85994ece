/**
 * Modules run from one compiled file. This makes a stack that they print themselves name the original files and lines.
 * It applies to the whole process, so `serve` and `mcprig/testing` use it, and `createHandler` does not.
 */
export const enableSourceMaps = (): void => process.setSourceMapsEnabled(true);
