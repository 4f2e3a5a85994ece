// The public API for module authors: `import … from 'mcprig'`.

export { McpModule } from './modules/base-class.ts';
export type { ContentBlock } from './protocol/shapes/content.ts';
export type { PromptResult, ToolResult } from './protocol/shapes/features.ts';
export { ToolError, type ToolErrorCode } from './protocol/tool-error.ts';
export type { CallContext, Emission } from './server/context.ts';
export {
  type CatalogEditor,
  type Completer,
  definePrompt,
  defineResource,
  defineTool,
  type PromptDefinition,
  type ResourceDefinition,
  type ToolDefinition,
} from './server/definitions.ts';
export type { Caller } from './server/exchange.ts';
