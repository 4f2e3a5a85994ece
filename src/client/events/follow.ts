import { usageError } from '../../common/errors.ts';
import { refuseStrayOptions } from '../../common/known-keys.ts';
import { didYouMean } from '../../common/suggest.ts';
import { quote } from '../../common/text.ts';
import { DELIVERY_MODES, type DeliveryMode, type EventType } from '../../protocol/events.ts';
import type { FollowOptions } from './modes.ts';
import type { ReceiverOptions, WebhookReceiver } from './webhook-receiver.ts';

/** Listens on 127.0.0.1 for the deliveries of webhook subscriptions. Give it to `followEvents` as `receiver`. */
export const startWebhookReceiver = async (options: ReceiverOptions = {}): Promise<WebhookReceiver> =>
  (await import('./webhook-receiver.ts')).startReceiver(options);

const OPTIONS: Record<keyof FollowOptions, true> = {
  arguments: true,
  delivery: true,
  cursor: true,
  maxAgeMs: true,
  minPollMs: true,
  heartbeatMs: true,
  receiver: true,
  ttlMs: true,
  maxOutageMs: true,
  onNotice: true,
  signal: true,
};

export const checkFollowOptions = (options: FollowOptions): void =>
  refuseStrayOptions('followEvents()', options, Object.keys(OPTIONS));

/** A webhook needs the most setting up, so it comes last. */
export const usualMode = ({ delivery }: EventType): DeliveryMode =>
  (['push', 'poll'] as const).find((mode) => [delivery].flat().includes(mode)) ?? 'webhook';

export function findEventType(types: EventType[], name: string): EventType {
  const type = types.find((each) => each.name === name);
  if (type) return type;
  const names = types.map((each) => each.name);
  const fix = didYouMean(name, names) ?? 'List the event types to see their names.';
  throw usageError('events.unknown', `The server has no event type ${quote(name)}.`, fix);
}

/** A mode that the caller chose is tried whatever the list says. */
export async function chooseMode(
  name: string,
  { delivery: mode, receiver }: FollowOptions,
  listTypes: () => Promise<EventType[]>,
): Promise<DeliveryMode> {
  if (mode !== undefined && !DELIVERY_MODES.includes(mode))
    throw usageError('usage', `There is no delivery mode ${quote(String(mode))}.`, `Use ${DELIVERY_MODES.join(', ')}.`);
  mode ??= receiver ? 'webhook' : usualMode(findEventType(await listTypes(), name));
  if (mode !== 'webhook' || receiver) return mode;
  throw usageError(
    'usage',
    `Following ${quote(name)} by webhook needs a receiver.`,
    'Give it one from startWebhookReceiver().',
  );
}
