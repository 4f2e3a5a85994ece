// Sends the calls of a project's `@isolated` methods to threads, each of which loads the project again.
import { existsSync, readFileSync } from 'node:fs';
import { tryWrite } from '../../common/cache-entry.ts';
import { messageOf } from '../../common/errors.ts';
import type { JsonObject } from '../../common/json.ts';
import { otherRuntime } from '../../common/runtime.ts';
import { ToolError } from '../../protocol/tool-error.ts';
import type { AnyDefinition, CallContext } from '../../server/catalog/definitions.ts';
import { ThreadPool } from '../../server/execution/isolated/pool.ts';
import type { ServerLog } from '../../server/log.ts';
import { decodeFields, encodeFields } from '../../server/state/field-codec.ts';
import type { Build } from '../cache.ts';
import { type Isolation, loadError, type Member } from '../manifest.ts';
import type { StoredInstances } from './stored-instances.ts';

export interface ThreadData {
  build: Build;
  /** For each module that has isolated methods, its constructor's arguments, encoded. */
  settings: Record<number, string>;
}

export interface ThreadInput {
  /** Positions in the build's files, and in that class's members. */
  module: number;
  member: number;
  args: string;
  /** The stored fields, if the method uses any. */
  fields: string | undefined;
}

const ONLY_DATA = 'Only data can be copied to the thread of an @isolated method';

function encodeArguments(args: JsonObject): string {
  try {
    return encodeFields(args);
  } catch (error) {
    throw new ToolError('EXECUTION_FAILED', `${ONLY_DATA}, and the argument ${messageOf(error)}.`);
  }
}

function refuseOnOtherRuntime(members: Member[]): void {
  const isolated = members.filter(({ isolation }) => isolation);
  if (!otherRuntime || !isolated[0]) return;
  throw loadError(
    isolated[0].place,
    `@isolated does not work on ${otherRuntime}, which cannot hold a thread to its memory limit. It is on ${isolated.map(({ method }) => method).join(', ')}.`,
    'Run the server on Node, or remove the tag.',
  );
}

export class IsolatedMethods {
  readonly #build: Build;
  readonly #data: ThreadData;
  readonly #pool: ThreadPool<ThreadInput>;
  /** A later compilation deletes the file, which each new thread needs. */
  readonly #code: string | undefined;

  constructor(build: Build, log: ServerLog, outsideCalls: (file: string) => CallContext) {
    const members = build.classes.flatMap((manifest) => manifest?.members ?? []);
    refuseOnOtherRuntime(members);
    this.#build = build;
    // Without its functions, which cannot be copied to a thread.
    this.#data = { build: JSON.parse(JSON.stringify(build)), settings: {} };
    this.#code = build.isPacked ? undefined : readFileSync(build.bundle, 'utf8');
    this.#pool = new ThreadPool({
      log,
      workerData: this.#data,
      memoryCaps: members.flatMap(({ isolation }) => isolation?.memoryBytes ?? []),
      outsideCalls: (module) => outsideCalls(build.files[module] as string),
    });
  }

  /** What runs in place of the method. */
  runnerOf(
    file: string,
    member: Member,
    settings: () => unknown[],
    stored: StoredInstances | undefined,
  ): AnyDefinition['run'] {
    const build = this.#build;
    const module = build.files.indexOf(file);
    const manifest = build.classes[module];
    if (!member.isStatic && !(module in this.#data.settings)) {
      const named = settings().map((value, position) => [manifest?.settings[position]?.name, value]);
      try {
        this.#data.settings[module] = encodeFields(Object.fromEntries(named));
      } catch (error) {
        throw loadError(
          member.place,
          `${ONLY_DATA}, and the setting ${messageOf(error)}.`,
          'Convert it in the constructor.',
        );
      }
    }
    const { memoryBytes, storedFields } = member.isolation as Isolation;
    const label = `${member.kind} ${member.definition.name}`;
    const place = { module, member: manifest?.members.indexOf(member) ?? -1 };
    return (args: JsonObject, call: CallContext) => {
      if (this.#code && !existsSync(build.bundle)) tryWrite(build.bundle, this.#code);
      const read = (): string | undefined => {
        const instance = storedFields.length > 0 ? stored?.of(call) : undefined;
        return instance && encodeFields(Object.fromEntries(storedFields.map((name) => [name, instance[name]])));
      };
      const fields = read();
      const onFields = (changed: string): void => {
        // An aborted call may no longer hold the state's lock.
        call.signal.throwIfAborted();
        if (read() !== fields) {
          const message = 'Other code changed the state during this call, whose own changes were not kept. Call again.';
          throw new ToolError('EXECUTION_FAILED', message);
        }
        stored?.replace(call, decodeFields(changed));
      };
      const input = { ...place, args: encodeArguments(args), fields };
      return this.#pool.run({ label, memoryBytes, input, onFields }, call);
    };
  }

  close(): void {
    this.#pool.close();
  }
}
