// `probe --event`: reports the events of one type until it is stopped.

import { RemoteError } from '../../client/errors.ts';
import { usualMode } from '../../client/events/follow.ts';
import {
  type Client,
  type DeliveryMode,
  type EventNotice,
  type EventOccurrence,
  startWebhookReceiver,
  type WebhookReceiver,
} from '../../client/index.ts';
import { ToolkitError } from '../../common/errors.ts';
import { readTextFile } from '../../common/files.ts';
import { objectOr } from '../../common/json.ts';
import { plural } from '../../common/text.ts';
import type { EventType } from '../../protocol/events.ts';
import { type ActionOptions, findNamed } from './actions.ts';
import { type GivenArguments, learnSecrets, typeArguments } from './arguments.ts';

export interface EventFlags {
  delivery?: DeliveryMode;
  cursor?: string;
  maxAge?: number;
  count?: number;
  webhookCert?: string;
  webhookPort?: number;
  webhookUrl?: URL;
}

/** Each has the cursor from which `--cursor` would go on. */
export type FollowReport = { cursor: string | null } & (
  | { event: 'subscribed'; name: string; mode: DeliveryMode }
  | ({ event: 'event' } & Omit<EventOccurrence, 'cursor'>)
  | ({ event: 'notice' } & EventNotice)
);

function receiverFor({ webhookCert, webhookPort: port, webhookUrl }: EventFlags): Promise<WebhookReceiver> {
  const certificate = webhookCert === undefined ? undefined : readTextFile(webhookCert);
  return startWebhookReceiver({ port, certificate, publicUrl: webhookUrl?.href });
}

const tooFew = (seen: number, count: number): ToolkitError =>
  new ToolkitError({
    code: 'events.too-few',
    blame: 'peer',
    message: `${seen} of ${plural(count, 'event')} came before the end.`,
    fix: "Allow more time with --max-time, and check that the events match the subscription's arguments.",
  });

/** Resolves after `count` events, or without a count, when `options.signal` aborts. */
export async function followEvent(
  client: Client,
  name: string,
  given: GivenArguments,
  flags: EventFlags,
  options: ActionOptions & { signal: AbortSignal; report(report: FollowReport): void },
): Promise<void> {
  const { signal, report } = options;
  const type = await findNamed(client, 'events', name, await client.list('events', options), options);
  const args = typeArguments(objectOr(type.inputSchema), given, options.warn);
  learnSecrets(args, objectOr(type.inputSchema), options.secrets);
  const mode = flags.delivery ?? usualMode(type);
  const receiver = mode === 'webhook' ? await receiverFor(flags) : undefined;
  let seen = 0;
  try {
    const subscription = await client.followEvents(name, {
      arguments: args,
      delivery: mode,
      receiver,
      cursor: flags.cursor,
      maxAgeMs: flags.maxAge,
      onNotice: (notice) => report({ event: 'notice', ...notice, cursor: subscription.cursor }),
      signal,
    });
    report({ event: 'subscribed', name, mode, cursor: subscription.cursor });
    for await (const event of subscription) {
      report({ event: 'event', ...event, cursor: subscription.cursor });
      if (++seen === flags.count) return;
    }
  } catch (error) {
    if (!signal.aborted) throw receiver ? withWebhookFix(error, type, receiver) : error;
  } finally {
    await receiver?.close();
  }
  if (flags.count) throw tooFew(seen, flags.count);
}

function webhookFix({ rpc }: RemoteError, { delivery }: EventType, { url }: WebhookReceiver): string | undefined {
  if (rpc.code === -32024 && !delivery.includes('webhook'))
    return 'The server offers no webhook for this type, so leave out --delivery. Over HTTP, mcprig serve offers them only if it checks callers: start it with --local-issuer, or set MCPRIG_BEARER_TOKEN.';
  return url.startsWith('http:') && rpc.code === -32602 && /url|https/i.test(rpc.message)
    ? 'The receiver speaks plain HTTP. Give it a certificate with --webhook-cert, or a tunnel with --webhook-url.'
    : undefined;
}

function withWebhookFix(error: unknown, type: EventType, receiver: WebhookReceiver): unknown {
  if (!(error instanceof RemoteError)) return error;
  const { code, blame, message, details } = error;
  const fix = webhookFix(error, type, receiver);
  return fix ? new ToolkitError({ code, blame, message, details, fix }) : error;
}
