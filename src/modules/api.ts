// The values of `import … from 'mcprig'` that a module must share with the server that runs it: see load/running-copy.ts.
export { ProtocolError } from '../protocol/faults.ts';
export { ToolError } from '../protocol/tool-error.ts';
export { defineEvent, definePrompt, defineResource, defineTool } from '../server/catalog/definitions.ts';
export { McpModule } from './base-class.ts';
