// Gives a class that was written for Photon the members that it expects, on our call.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isObject } from '../../common/json.ts';
import type { CallContext, Emission } from '../../server/catalog/definitions.ts';
import { currentContext } from '../../server/execution/context.ts';
import { isPhotonModule, moduleName } from '../discover.ts';
import { defineOverridable } from '../load/overridable.ts';
import { BASE_CLASS_MARK, ROOTS_FIX, UNSUPPORTED_MEMBERS } from './names.ts';

/** On the prototype of a module's class, because modules share the base class. */
const MODULE = Symbol('module');

interface Instance {
  [MODULE]?: { file: string; outsideCalls: CallContext };
}

export function callFor(what: string, instance: Instance = {}): CallContext {
  const call = currentContext() ?? instance[MODULE]?.outsideCalls;
  if (!call) throw new Error(`${what} needs a call, and this code runs outside any.`);
  return call;
}

/** A function whose properties cannot be used, for what Photon has as an object. Without `call`, neither can it be called. */
export function refusing(message: string, call?: (...args: never[]) => unknown): unknown {
  const refuse = (): never => {
    throw new Error(message);
  };
  const get = (_target: object, key: string | symbol): unknown => {
    // The start reads the source of each function that an instance has.
    if (key === Symbol.toPrimitive) return () => message;
    return typeof key === 'string' ? refuse() : undefined;
  };
  return new Proxy(call ?? refuse, { get });
}

const unsupported = (name: string): unknown => refusing(`this.${name} is not supported. ${UNSUPPORTED_MEMBERS[name]}`);

/** An event of any kind goes to the caller alone, whatever channel it names. */
export function emitTo(call: CallContext, event: unknown, data?: unknown): void {
  if (isObject(event)) call.emit(event as Emission);
  else call.log(event, { data });
}

/** Photon's helpers take their main value, or an object with all of them. */
const fieldsOf = (name: string, value: unknown): object => (isObject(value) ? value : { [name]: value });

function render(call: CallContext, format?: string, value?: unknown): void {
  if (format === 'progress') emitTo(call, { emit: format, ...fieldsOf('value', value) });
  else if (format === 'status' || format === 'toast') emitTo(call, { emit: format, ...fieldsOf('message', value) });
  else if (format !== undefined) emitTo(call, { emit: 'render', format, value });
}

/** The base class looks in `NAME/assets`, and a plain class in `NAME`. */
function assetPath(instance: Instance, path: string): string {
  const file = instance[MODULE]?.file;
  if (!file) throw new Error("this.assets() works only in a module's own class.");
  const folder = join(dirname(file), moduleName(file));
  return join(folder, BASE_CLASS_MARK in instance ? 'assets' : '', path);
}

type Load = boolean | { load?: boolean; encoding?: BufferEncoding | null };

function asset(instance: Instance, path: string, options: Load = false): string | Buffer {
  const { load, encoding = 'utf8' } = typeof options === 'boolean' ? { load: options } : options;
  return load ? readFileSync(assetPath(instance, path), { encoding }) : assetPath(instance, path);
}

export function callerOf({ caller }: CallContext): CallContext['caller'] & { name?: string } {
  const name = caller.claims?.name ?? caller.claims?.preferred_username;
  return typeof name === 'string' ? { ...caller, name } : caller;
}

const MEMBERS: Record<string, (call: CallContext, instance: Instance) => unknown> = {
  memory: (call) => call.memory,
  confirm: (call) => call.confirm,
  elicit: (call) => call.elicit,
  sample: (call) => call.sample,
  withLock: (call) => call.withLock,
  notifyResourceUpdated: (call) => call.notifyResourceUpdated,
  caller: callerOf,
  roots: (call) => refusing(`this.roots is not an array here. ${ROOTS_FIX}`, call.roots),
  // Photon's only builds a value for `yield`.
  ask: (call) => (first: Parameters<CallContext['ask']>[0] | string, second?: never, options?: object) =>
    typeof first === 'string' ? { ask: first, message: second, ...options } : call.ask(first, second),
  emit: (call) => emitTo.bind(undefined, call),
  render: (call) => render.bind(undefined, call),
  progress: (call) => (value: number | object, total: number, message?: string) =>
    typeof value === 'number' ? call.progress(value, total, message) : render(call, 'progress', value),
  status: (call) => (message: unknown, data?: unknown) =>
    render(call, 'status', { ...fieldsOf('message', message), data }),
  toast: (call) => render.bind(undefined, call, 'toast'),
  thinking:
    (call) =>
    (active = true) =>
      emitTo(call, { emit: 'thinking', active }),
  assets: (_call, instance) => asset.bind(undefined, instance),
  instanceName: () => '',
};

function defineMember(prototype: object, name: string): void {
  defineOverridable(prototype, name, (instance) => MEMBERS[name]?.(callFor(`this.${name}`, instance), instance));
}

/** Replaces the members on the base class itself, so that `super.emit()` and classes that are no modules get them too. */
export function adaptBaseClass(prototype: object): void {
  for (const name of Object.keys(MEMBERS)) defineMember(prototype, name);
  for (const name of Object.keys(UNSUPPORTED_MEMBERS))
    if (name in prototype) defineOverridable(prototype, name, () => unsupported(name));
}

/** Does nothing for a class that has no connection with Photon. */
export function adaptPhotonClass({ prototype }: { prototype: object }, file: string, outsideCalls: CallContext): void {
  if (!isPhotonModule(file) && !(BASE_CLASS_MARK in prototype)) return;
  Object.defineProperty(prototype, MODULE, { value: { file, outsideCalls }, configurable: true });
  for (let parent = prototype; parent; parent = Object.getPrototypeOf(parent))
    if ([BASE_CLASS_MARK, 'mcp', 'call'].every((name) => Object.hasOwn(parent, name))) adaptBaseClass(parent);
  for (const name of Object.keys(MEMBERS)) if (!(name in prototype)) defineMember(prototype, name);
}

/** The base class's constructor makes `channel`, as a function that does nothing. */
export function adaptPhotonInstance(instance: object): void {
  const made = Object.getOwnPropertyDescriptor(instance, 'channel')?.value;
  if (BASE_CLASS_MARK in instance && typeof made === 'function' && 'onPermission' in made)
    Object.defineProperty(instance, 'channel', { value: unsupported('channel'), enumerable: false });
}
