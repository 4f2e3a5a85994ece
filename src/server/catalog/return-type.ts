import type { JsonObject } from '../../common/json.ts';
import { quote } from '../../common/text.ts';
import { undeclaredRemover } from '../../schema/undeclared.ts';
import type { ServerLog } from '../log.ts';

/** Deletes the fields of a JSON value that must not be sent, and returns whether there were any. */
export type RemoveUndeclared = (value: unknown) => boolean;

/** An upstream API could make up names without end. */
const MOST_NAMED = 100;

/** A method's declared return type, or an event's payload type. A field that it lacks is not sent, and the log names that field once. */
export class DeclaredReturnType {
  readonly #schema: JsonObject;
  readonly #describe: () => string;
  readonly #lack: string;
  readonly #named = new Set<string>();
  #remove: ReturnType<typeof undeclaredRemover> | undefined;

  /** `describe` names the method and its place. */
  constructor(schema: JsonObject, describe: () => string, isPayload = false) {
    this.#lack = isPayload
      ? 'was published with fields that its payload type lacks'
      : 'returned fields that its return type lacks';
    this.#schema = schema;
    this.#describe = describe;
  }

  remover(log: ServerLog): RemoveUndeclared {
    return (value) => {
      this.#remove ??= undeclaredRemover(this.#schema);
      const removed = this.#remove(value);
      if (removed) this.#report(removed, log);
      return removed !== undefined;
    };
  }

  #report(removed: Set<string>, log: ServerLog): void {
    const paths = [...removed].filter((path) => !this.#named.has(path)).slice(0, MOST_NAMED - this.#named.size);
    if (paths.length === 0) return;
    for (const path of paths) this.#named.add(path);
    log.warn(
      `${this.#describe()} ${this.#lack}, so they are not sent: ${paths.map((path) => quote(path)).join(', ')}. To send one, add it to the type.`,
    );
  }
}
