// The instances of a class that has stored state or settings: one, or one for each caller.
import { AsyncLocalStorage } from 'node:async_hooks';
import { messageOf } from '../../common/errors.ts';
import type { JsonObject } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import * as s from '../../protocol/shape.ts';
import { ownerOf } from '../../server/caller.ts';
import type { CallContext } from '../../server/catalog/definitions.ts';
import type { RunMiddleware } from '../../server/middleware/compose.ts';
import { withState } from '../../server/middleware/stateful.ts';
import type { Server } from '../../server/server.ts';
import { encodeFields } from '../../server/state/field-codec.ts';
import { type Field, StoredFields, TRANSIENT_FIX } from '../../server/state/stored-fields.ts';
import { Table } from '../../store/table.ts';
import { type ClassManifest, loadError } from '../manifest.ts';
import { callHook } from './hooks.ts';

export interface StoredClass {
  server: Server;
  file: string;
  module: string;
  manifest: ClassManifest;
  create(): JsonObject;
  /** What a lifecycle hook gets outside a call. */
  context: CallContext;
}

interface Instance {
  object: JsonObject;
  records: StoredFields[];
  isLocked?: boolean;
}

/** The owner of a state that all callers share. */
const EVERYONE = '';
const GUESTS = 'guests';

const replacementsOf = ({ records }: Instance): number => records.reduce((sum, each) => sum + each.replacements, 0);

export class StoredInstances {
  readonly #class: StoredClass;
  readonly #table: Table<string>;
  /** By owner, the least recently used first. */
  readonly #instances = new Map<string, Instance>();
  readonly #ofCall = new WeakMap<CallContext, JsonObject>();
  /** One caller's instance is closed during another's call, and must not act as that caller. */
  readonly #outsideCalls = AsyncLocalStorage.snapshot();
  /** Made at the start, so that a faulty constructor stops it. The first owner gets it. */
  #unused: JsonObject | undefined;

  constructor(stored: StoredClass, first: JsonObject) {
    this.#class = stored;
    this.#table = new Table(stored.server.store, 'state', s.string, { isDurable: true });
    try {
      const instance = this.#track(first, EVERYONE);
      if (stored.manifest.state?.isPerCaller) this.#unused = first;
      else this.#instances.set(EVERYONE, instance);
    } catch (error) {
      this.#refuseUnstorableField(first);
      throw loadError({ file: stored.file }, `The state cannot be stored: ${messageOf(error)}.`, TRANSIENT_FIX);
    }
  }

  /** The instance on which a call's method runs. */
  readonly of = (call: CallContext): JsonObject => this.#ofCall.get(call) as JsonObject;

  /** Puts new values in a call's stored fields. A call that is waiting for input still has the old objects, and fails. */
  replace(call: CallContext, fields: JsonObject): void {
    const object = Object.assign(this.of(call), fields);
    for (const instance of this.#instances.values())
      if (instance.object === object) for (const record of instance.records) record.replacements++;
  }

  readonly step: RunMiddleware = (run, next) => {
    const { server, module, manifest } = this.#class;
    const { caller } = run.job.origin;
    const owner = !manifest.state?.isPerCaller ? EVERYONE : caller.anonymous ? GUESTS : ownerOf(caller);
    // Settings alone do not make calls wait for each other.
    const isExclusive = manifest.state?.unlocked.includes(run.job.entry.declaredName ?? '') === false;
    let used: Instance | undefined;
    let replacements = 0;
    const lock = async () => {
      const release = isExclusive
        ? await server.executor.locks.acquire(run, `state of ${module} ${owner}`.trim())
        : undefined;
      return async () => {
        if (used) used.isLocked = false;
        await release?.();
      };
    };
    const load = async (): Promise<boolean> => {
      const instance = await this.#load(owner, run.context);
      const isSame = !used || !isExclusive || (used === instance && replacements === replacementsOf(instance));
      used = instance;
      replacements = replacementsOf(instance);
      this.#ofCall.set(run.context, instance.object);
      return isSame;
    };
    const save = async (): Promise<void> => {
      const saves = await Promise.allSettled(used?.records.map((record) => record.save()) ?? []);
      for (const each of saves) if (each.status === 'rejected') throw each.reason;
    };
    return withState(run, { lock, load, save }, next);
  };

  /** Without a hook that needs the state, the start does not wait for the store. */
  async onInitialize(context: CallContext): Promise<void> {
    const shared = this.#instances.get(EVERYONE);
    if (typeof shared?.object.onInitialize !== 'function') return;
    await this.#initialize(shared, context).catch((error) => {
      this.#refuseUnstorableField(shared.object);
      throw error;
    });
  }

  async onShutdown(): Promise<void> {
    const instances = [...this.#instances.values()];
    this.#instances.clear();
    await Promise.all(instances.map((instance) => this.#close(instance)));
  }

  #refuseUnstorableField(object: JsonObject): void {
    for (const { name, place } of this.#class.manifest.state?.fields ?? []) {
      try {
        encodeFields({ [name]: object[name] });
      } catch (error) {
        throw loadError(place, `The field ${name} cannot be stored: ${messageOf(error)}.`, TRANSIENT_FIX);
      }
    }
  }

  #track(object: JsonObject, owner: string): Instance {
    const { server, module, manifest } = this.#class;
    const record = (kind: string, fields: Field[] | undefined, holder: () => JsonObject): StoredFields[] => {
      if (!fields?.length) return [];
      const key = owner === GUESTS ? undefined : [encodeURIComponent(module), owner, kind].join(':');
      const label = `${kind} of ${module}`;
      const isPerCaller = owner !== EVERYONE;
      return [
        new StoredFields({ table: this.#table, key, label, owner: holder, fields, isPerCaller, warn: server.log.warn }),
      ];
    };
    const records = [
      ...record('state', manifest.state?.fields, () => object),
      ...record('settings', manifest.storedSettings?.fields, () => object.settings as JsonObject),
    ];
    return { object, records };
  }

  async #initialize({ object, records }: Instance, context: CallContext): Promise<void> {
    await Promise.all(records.map((record) => record.load()));
    await callHook(object, 'onInitialize', context);
    for (const record of records) record.checkpoint();
  }

  async #load(owner: string, context: CallContext): Promise<Instance> {
    let instance = this.#instances.get(owner);
    if (instance) {
      // It must not be closed while it loads.
      const found = Object.assign(instance, { isLocked: true });
      await Promise.all(found.records.map((record) => record.load())).catch((error) => {
        found.isLocked = false;
        throw error;
      });
    } else {
      const object = this.#unused ?? this.#class.create();
      this.#unused = undefined;
      instance = { ...this.#track(object, owner), isLocked: true };
      await this.#initialize(instance, context);
    }
    this.#instances.delete(owner);
    this.#instances.set(owner, instance);
    this.#evict();
    return instance;
  }

  #evict(): void {
    for (const [owner, instance] of this.#instances) {
      if (this.#instances.size <= limits.callerInstances) return;
      if (instance.isLocked) continue;
      this.#instances.delete(owner);
      void this.#outsideCalls(() => this.#close(instance));
    }
  }

  async #close({ object, records }: Instance): Promise<void> {
    const { server, file, context } = this.#class;
    await callHook(object, 'onShutdown', context).catch((error) =>
      server.log.error(`${file}: onShutdown threw`, error),
    );
    for (const record of records)
      await record.flush().catch((error) => server.log.error(`${file}: A change made outside a call is lost`, error));
  }
}
