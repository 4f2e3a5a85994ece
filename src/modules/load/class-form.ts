// Turns a module's class into plain definitions.
import { type JsonObject, own } from '../../common/json.ts';
import type { AnyDefinition, CallContext, EventDefinition } from '../../server/catalog/definitions.ts';
import { Context, currentContext } from '../../server/execution/context.ts';
import type { Member } from '../manifest.ts';
import { adaptPhotonInstance } from '../photon/members.ts';
import { defineOverridable } from './overridable.ts';

export type ModuleClass = new (...settings: unknown[]) => object;

const CALL_MEMBERS = Object.getOwnPropertyNames(Context.prototype).filter(
  (name) => name !== 'constructor',
) as (keyof CallContext)[];

/** What `this` gives outside any call. A packed server can start the same class again, in a new server. */
const outside = new WeakMap<object, CallContext>();

/**
 * Gives the class `this.signal` and the rest. They are getters on the real object, so `#private` fields work,
 * and they read the current run, so concurrent calls never see each other's. A member of the class's own wins.
 */
export function addCallMembers(target: object, outsideCalls: CallContext): void {
  outside.set(target, outsideCalls);
  for (const name of CALL_MEMBERS) {
    // Every function inherits a `caller` that only throws.
    if (name in target && !(name === 'caller' && typeof target === 'function' && !Object.hasOwn(target, name)))
      continue;
    defineOverridable(target, name, () => (currentContext() ?? outside.get(target))?.[name]);
  }
}

export function instantiate(Class: ModuleClass, settings: unknown[], outsideCalls: CallContext): object {
  addCallMembers(Class.prototype, outsideCalls);
  addCallMembers(Class, outsideCalls);
  const instance: Partial<Record<keyof CallContext, unknown>> = new Class(...settings);
  // A field such as `signal!: AbortSignal` is there only for its type, and would hide the real one.
  for (const name of CALL_MEMBERS)
    if (Object.hasOwn(instance, name) && instance[name] === undefined) delete instance[name];
  adaptPhotonInstance(instance);
  return instance;
}

type InstanceOf = (call: CallContext) => object;

const invoker =
  ({ method, isStatic, isShadowed }: Member, Class: ModuleClass, instanceOf: InstanceOf) =>
  (call: CallContext, values: unknown[]): unknown => {
    const owner = isStatic ? Class : instanceOf(call);
    return ((isShadowed ? Class.prototype : owner)[method] as (...args: unknown[]) => unknown).apply(owner, values);
  };

const orFallback = ({ hasFallback }: Member, args: JsonObject): JsonObject | undefined =>
  hasFallback && Object.keys(args).length === 0 ? undefined : args;

export function toDefinition(member: Member, Class: ModuleClass, instanceOf: InstanceOf): AnyDefinition {
  const { positional } = member;
  const invoke = invoker(member, Class, instanceOf);
  const run = (args: JsonObject, call: CallContext): unknown => {
    if (!positional) return invoke(call, [orFallback(member, args)]);
    const values = positional.flatMap(({ name, isRest }) => (isRest ? (own(args, name) ?? []) : [own(args, name)]));
    // An overloaded method may count its arguments.
    while (values.length > 0 && values.at(-1) === undefined) values.pop();
    return invoke(call, values);
  };
  return { ...member.definition, run };
}

export function toEventDefinition(member: Member, Class: ModuleClass, instanceOf: InstanceOf): EventDefinition {
  const invoke = invoker(member, Class, instanceOf);
  return {
    ...member.definition,
    payloadSchema: member.definition.payloadSchema as JsonObject,
    match: (args, payload, call) => invoke(call, [orFallback(member, args as JsonObject), payload]) as boolean,
  };
}
