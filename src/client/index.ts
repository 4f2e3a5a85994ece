// The public client: `import … from 'mcprig/client'`.
export { oauth } from '../auth/client/authorizer.ts';
export type { Browser, Grant, OAuthOptions } from '../auth/client/options.ts';
export { ToolkitError } from '../common/errors.ts';
export { stringify } from '../common/json.ts';
export { LargeInteger } from '../common/large-integer.ts';
export type { DeliveryMode, EventOccurrence, EventType } from '../protocol/events.ts';
export type { Era, Revision } from '../protocol/revisions.ts';
export type { ServerCard } from '../protocol/server-card.ts';
export type { SubscriptionFilter } from '../protocol/shapes/base.ts';
export type { ContentBlock, Resource, ResourceTemplate } from '../protocol/shapes/content.ts';
export type { Prompt, PromptResult, Tool, ToolResult } from '../protocol/shapes/features.ts';
export type { Skill } from '../protocol/skills.ts';
export type { Authorizer, WireEvent } from '../transport/transport.ts';
export type { Client, Started } from './client.ts';
export { type ConnectOptions, connect, type Target } from './connect.ts';
export type { Progress } from './connection/channel.ts';
export type { EraMode } from './connection/detect.ts';
export { HttpError, RemoteError } from './errors.ts';
export { startWebhookReceiver } from './events/follow.ts';
export type { FollowOptions } from './events/modes.ts';
export type { EventNotice, EventSubscription } from './events/subscription.ts';
export type { ReceiverOptions, WebhookReceiver } from './events/webhook-receiver.ts';
export { type CardOptions, type CardTarget, fetchServerCard } from './features/server-card.ts';
export type { SkillContent } from './features/skills.ts';
export type { Subscription, SubscriptionEvent } from './features/subscription.ts';
export type {
  Asking,
  ElicitationAnswer,
  FormQuestion,
  QuestionHandlers,
  RootsAnswer,
  SamplingAnswer,
  SamplingQuestion,
  UrlQuestion,
} from './input-handlers.ts';
export type { RequestOptions, Task } from './options.ts';
export type { AnyTools, CallArguments, TypedResult } from './tool-types.ts';
