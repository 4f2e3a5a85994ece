// The thread of `@isolated` methods. It runs the project's code again, and has its own instance of each class.
import { isDeepStrictEqual } from 'node:util';
import { workerData } from 'node:worker_threads';
import { messageOf } from '../../common/errors.ts';
import type { Eventually } from '../../common/eventually.ts';
import type { JsonObject } from '../../common/json.ts';
import { enableSourceMaps } from '../../patches/source-maps.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import { resultOf } from '../../server/execution/generators.ts';
import type { Channel } from '../../server/execution/isolated/channel.ts';
import type { ThreadOutcome, ThreadTask } from '../../server/execution/isolated/protocol.ts';
import { contextOutsideCalls, openOutsideCalls, ThreadRun } from '../../server/execution/isolated/thread-run.ts';
import { containStrayErrors } from '../../server/execution/stray-errors.ts';
import { decodeFields, encodeFields } from '../../server/state/field-codec.ts';
import { TRANSIENT_FIX } from '../../server/state/stored-fields.ts';
import type { Bundle, ClassManifest, Isolation, Member } from '../manifest.ts';
import { adaptPhotonClass } from '../photon/members.ts';
import { addCallMembers, instantiate, type ModuleClass, toDefinition } from './class-form.ts';
import { callHook } from './hooks.ts';
import type { ThreadData, ThreadInput } from './isolated.ts';
import { runBundle } from './run-bundle.ts';

const { build, settings }: ThreadData = workerData;

const outsideChannels = new Map<number, Channel>();
const instances = new Map<number, JsonObject>();
let bundle: Promise<Bundle> | undefined;

function outsideCallsOf(module: number): Channel {
  const channel = outsideChannels.get(module) ?? openOutsideCalls(module);
  outsideChannels.set(module, channel);
  return channel;
}

const endThread = process.exit.bind(process);
const logError = (what: string, error: unknown): void =>
  outsideCallsOf(0).notify('fail', error instanceof Error ? error : messageOf(error), what);
void containStrayErrors({ error: logError }).then(endThread);
enableSourceMaps();

/** What worked on the main thread may fail a second time, as listening on a port does. */
async function again<T>(what: string, work: () => Eventually<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof ToolError) throw error;
    const message = `${what} failed when it ran again in the thread of an @isolated method: ${messageOf(error)}. Guard what must run only once with isMainThread from node:worker_threads.`;
    throw new ToolError('EXECUTION_FAILED', message, { cause: error });
  }
}

/** The object on which the method runs. Where each caller has a state, no instance serves two calls. */
async function ownerFor({ module, fields }: ThreadInput, manifest: ClassManifest, member: Member) {
  bundle ??= again('Top-level code', () => runBundle(build));
  const Class = (await bundle).default[module]?.default as ModuleClass;
  const context = contextOutsideCalls(outsideCallsOf(module));
  adaptPhotonClass(Class, build.files[module] as string, context);
  addCallMembers(Class, context);
  if (member.isStatic) return { Class, owner: Class as object as JsonObject };
  const withFields = (instance: JsonObject) => Object.assign(instance, fields ? decodeFields(fields) : {});
  let instance = instances.get(module);
  if (!instance) {
    const args = Object.values(decodeFields(settings[module] as string));
    // In a list, since an instance with a method named `then` must not be awaited.
    const [created] = await again('The constructor', () => [instantiate(Class, args, context) as JsonObject] as const);
    await again('onInitialize', () => callHook(withFields(created), 'onInitialize', context));
    instance = created;
    if (!manifest.state?.isPerCaller) instances.set(module, instance);
  }
  return { Class, owner: withFields(instance) };
}

/** Undefined for what cannot be copied, such as a function in an untyped field. */
function copyOf(value: unknown): unknown {
  try {
    return structuredClone(value);
  } catch {
    return undefined;
  }
}

/** Returns a check for a write that the compiler could not see, such as one through a variable. */
function guardFields(owner: JsonObject, declared: string[]): () => Error | undefined {
  // A field such as `declare caller: Caller` only gives a member its type.
  const names = declared.filter((name) => Object.hasOwn(owner, name));
  const before = names.map((name) => copyOf(owner[name]));
  return () => {
    const changed = names.find((name, position) => !isDeepStrictEqual(copyOf(owner[name]), before[position]));
    if (changed === undefined) return undefined;
    const cause =
      'Mark the class @stateful, use this.memory, or mark the field @transient if each thread may have its own.';
    const message = `The call changed the field ${changed}, which an @isolated method cannot share with other calls.`;
    return new ToolError('EXECUTION_FAILED', message, { cause });
  };
}

function encodeStored(owner: JsonObject, names: string[]): string {
  try {
    return encodeFields(Object.fromEntries(names.map((name) => [name, owner[name]])));
  } catch (error) {
    const message = `The state cannot be stored: ${messageOf(error)}. The changes were not kept. ${TRANSIENT_FIX}`;
    throw new ToolError('EXECUTION_FAILED', message);
  }
}

export default async function runTask(task: ThreadTask<ThreadInput>): Promise<ThreadOutcome> {
  const { input } = task;
  const manifest = build.classes[input.module] as ClassManifest;
  const member = manifest.members[input.member] as Member;
  const { storedFields, constantFields } = member.isolation as Isolation;
  let fields: string | undefined;
  const outcome = await new ThreadRun(task, outsideCallsOf(input.module)).run(async () => {
    const { Class, owner } = await ownerFor(input, manifest, member);
    const checkFields = guardFields(owner, constantFields);
    const method = toDefinition(member, Class, () => owner);
    return async (run) => {
      try {
        return await resultOf(method.run(decodeFields(input.args), run.context), run);
      } finally {
        const lostWrite = checkFields();
        // This also ends the thread, so that no later call sees the change.
        if (lostWrite) run.abort(lostWrite);
        if (input.fields !== undefined) fields = encodeStored(owner, storedFields);
      }
    };
  });
  return { ...outcome, fields: fields === input.fields ? undefined : fields };
}
