// The members of `this` in a thread, each of which asks the real one on the main thread.

import type { Eventually } from '../../../common/eventually.ts';
import { asJson } from '../../../secrets/redactor.ts';
import type { CallContext, PublishOptions } from '../../catalog/definitions.ts';
import { decodePayload, type EncodedPayload, encodePayload } from '../../events/payload.ts';
import { Handles } from '../../state/handles.ts';
import { Memory } from '../../state/memory.ts';
import { storable } from '../../state/values.ts';
import type { Handler } from './channel.ts';

const NOTIFICATIONS = ['progress', 'log', 'emit', 'notifyResourceUpdated', 'releaseConnection'] as const;
const INPUT_REQUESTS = ['ask', 'confirm', 'elicit', 'sample', 'roots'] as const;
const REQUESTS = [...INPUT_REQUESTS, 'exchangeToken', 'becomeTask', 'withLock'] as const;
const STORES = { memory: Memory, handles: Handles };

/** The position of the value that each of these methods stores. */
const STORED_ARGUMENT: Record<string, number> = { 'memory.set': 1, 'handles.create': 0 };

type StoreName = keyof typeof STORES;
type Change = (current: unknown) => unknown;

export type ForwardedMembers = Pick<
  CallContext,
  (typeof NOTIFICATIONS)[number] | (typeof REQUESTS)[number] | StoreName | 'publish'
>;

export interface Sender {
  notify(name: string, ...args: unknown[]): void;
  call(name: string, ...args: unknown[]): Promise<unknown>;
}

const methodsOf = (store: StoreName): string[] =>
  Object.getOwnPropertyNames(STORES[store].prototype).filter((name) => name !== 'constructor');

const table = <T>(names: readonly string[], make: (name: string) => T): Record<string, T> =>
  Object.fromEntries(names.map((name) => [name, make(name)]));

/** For the main thread. */
export function handlersOf(context: CallContext, beforeInputRequest?: () => void): Record<string, Handler> {
  const invoke = (owner: object, name: string, args: unknown[]) => Reflect.apply(Reflect.get(owner, name), owner, args);
  const handlers = table<Handler>(
    [...NOTIFICATIONS, ...REQUESTS],
    (name) =>
      (...args) =>
        invoke(context, name, args),
  );
  for (const name of INPUT_REQUESTS)
    handlers[name] = (...args) => {
      beforeInputRequest?.();
      return invoke(context, name, args);
    };
  for (const store of ['memory', 'handles'] as const)
    for (const method of methodsOf(store))
      handlers[`${store}.${method}`] = (...args) => invoke(context[store], method, args);
  handlers.publish = (name: string, payload: EncodedPayload, options?: PublishOptions) =>
    context.publish(name, decodePayload(payload), options);
  return handlers;
}

/** Values are checked here, since JSON would turn a Map into `{}` on the way. */
function storeOver(sender: Sender, store: StoreName): object {
  const checked = (name: string, arg: unknown, position: number): unknown => {
    if (position === STORED_ARGUMENT[name]) return storable(arg);
    return typeof arg === 'function' ? async (current: unknown) => storable(await (arg as Change)(current)) : arg;
  };
  return table(methodsOf(store), (method) => async (...args: unknown[]) => {
    const name = `${store}.${method}`;
    return sender.call(name, ...args.map((arg, position) => checked(name, arg, position)));
  });
}

/** For the thread. */
export function membersOver(sender: Sender): ForwardedMembers {
  const loggable = (arg: unknown): unknown => (arg === undefined ? arg : asJson(arg));
  return {
    ...table(
      NOTIFICATIONS,
      (name) =>
        (...args: unknown[]) =>
          sender.notify(name, ...args.map(loggable)),
    ),
    ...table(
      REQUESTS,
      (name) =>
        (...args: unknown[]) =>
          sender.call(name, ...args),
    ),
    publish: async (name, payload, options) =>
      void (await sender.call('publish', name, encodePayload(payload), options)),
    memory: storeOver(sender, 'memory'),
    handles: storeOver(sender, 'handles'),
    // The result stays in this thread, so it can be any value.
    async withLock<T>(name: string, work: () => Eventually<T>): Promise<T> {
      let result: T | undefined;
      await sender.call('withLock', name, async () => {
        result = await work();
      });
      return result as T;
    },
  } as ForwardedMembers;
}
