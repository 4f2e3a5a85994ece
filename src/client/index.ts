// The public client: `import … from 'mcprig/client'`.
export { ToolkitError } from '../common/errors.ts';
export type { Era, Revision } from '../protocol/revisions.ts';
export type { ContentBlock, Resource, ResourceTemplate } from '../protocol/shapes/content.ts';
export type { Prompt, PromptResult, Tool, ToolResult } from '../protocol/shapes/features.ts';
export type { WireEvent } from '../transport/link.ts';
export type { Progress } from './channel.ts';
export type { Client, RequestOptions } from './client.ts';
export { type ConnectOptions, connect, type Target } from './connect.ts';
export type { EraMode } from './detect.ts';
export { HttpError, RemoteError } from './errors.ts';
