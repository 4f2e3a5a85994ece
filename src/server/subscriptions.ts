// How each era asks to hear of changes.
import { limits } from '../common/limits.ts';
import { Fault } from '../protocol/faults.ts';
import type { ParamsOf } from '../protocol/methods.ts';
import { complete } from '../protocol/outcome.ts';
import { META } from '../protocol/shapes/base.ts';
import type { ChangeListener } from './changes.ts';
import type { Outlet } from './exchange.ts';
import type { Handler } from './handlers.ts';
import type { Server } from './server.ts';
import type { Session } from './sessions.ts';

const FILTER_KEYS = {
  'notifications/tools/list_changed': 'toolsListChanged',
  'notifications/prompts/list_changed': 'promptsListChanged',
  'notifications/resources/list_changed': 'resourcesListChanged',
} as const;

export const streamsExhausted = (server: Server): Fault | undefined =>
  server.changes.listening < limits.streams
    ? undefined
    : new Fault('unavailable', `The server is at its limit of ${limits.streams} open streams. Try again later.`);

const tooManyUris = (uris: readonly string[]): Fault | undefined =>
  uris.length > limits.subscribedUris || uris.some((uri) => uri.length > limits.uriLength)
    ? new Fault(
        'badParams',
        `The limit is ${limits.subscribedUris} subscribed URIs of up to ${limits.uriLength} characters.`,
      )
    : undefined;

export const listen: Handler<ParamsOf<'subscriptions/listen'>> = ({ notifications: asked }, call) => {
  const refusal = streamsExhausted(call.server) ?? tooManyUris(asked.resourceSubscriptions ?? []);
  if (refusal) return refusal;
  const _meta = { [META.subscriptionId]: call.id };
  const uris = new Set(asked.resourceSubscriptions);
  const listener: ChangeListener = {
    hear({ method, uri }) {
      if (call.exchange.stalled) listener.close();
      else if (uri === undefined ? asked[FILTER_KEYS[method]] : uris.has(uri)) call.notify(method, { _meta, uri });
    },
    close() {
      call.server.changes.delete(listener);
      call.finish(complete({ _meta }));
    },
  };
  const lists = Object.values(FILTER_KEYS).filter((key) => asked[key]);
  const honoured = {
    ...Object.fromEntries(lists.map((key) => [key, true])),
    resourceSubscriptions: asked.resourceSubscriptions,
  };
  call.notify('notifications/subscriptions/acknowledged', { _meta, notifications: honoured });
  call.server.changes.add(listener);
  call.onStop = listener.close;
  return undefined;
};

export const subscribe: Handler<{ uri: string }> = ({ uri }, { session }) => {
  const uris = [...new Set([...(session?.uris ?? []), uri])];
  const refusal = tooManyUris(uris);
  if (session && !refusal) session.uris = uris;
  return refusal ?? complete({});
};

export const unsubscribe: Handler<{ uri: string }> = ({ uri }, { session }) => {
  if (session) session.uris = session.uris.filter((other) => other !== uri);
  return complete({});
};

/** Sends a legacy session its changes on `outlet`, in place of any earlier one. */
export function streamToSession(
  server: Server,
  session: Session,
  outlet: Outlet,
  onClose?: () => void,
): ChangeListener {
  const listener: ChangeListener = {
    hear({ method, uri }) {
      if (outlet.stalled || (uri !== undefined && !session.uris.includes(uri))) return;
      outlet.send(server.encoder(session.revision).notification(method, uri === undefined ? undefined : { uri }));
    },
    close() {
      server.changes.delete(listener);
      if (session.stream === listener) session.stream = undefined;
      onClose?.();
    },
  };
  session.stream?.close();
  session.stream = listener;
  server.changes.add(listener);
  return listener;
}
