import type { JsonObject } from '../common/json.ts';
import { METHODS, type Method } from './methods.ts';
import { REVISIONS, type Revision, within } from './revisions.ts';

export interface Extension {
  /** Such as `io.modelcontextprotocol/tasks`. The prefix is mandatory. */
  readonly id: string;
  /** What is advertised under that id. */
  readonly settings: JsonObject;
  readonly methods?: Readonly<Record<string, Method>>;
}

/** A method with its name and the extension that defines it. */
export interface RegisteredMethod extends Method {
  readonly name: string;
  /** The extension that a client must declare to use it. */
  readonly extension: string | undefined;
}

const LABEL = '[a-z](?:[a-z\\d-]*[a-z\\d])?';
const EXTENSION_ID = new RegExp(`^${LABEL}(?:\\.${LABEL})*/[a-z\\d](?:[\\w.-]*[a-z\\d])?$`, 'i');

const maySend = (sender: 'client' | 'server', method: Method, revision: Revision): boolean =>
  (method.from === sender || method.from === 'both') &&
  within(revision, (sender === 'client' && method.fromClient) || method);

/** The core methods and those of every extension. */
export class Registry {
  // A name can mean different things in different revisions.
  readonly #methods = new Map<string, RegisteredMethod[]>();

  constructor(extensions: readonly Extension[] = []) {
    this.#add(METHODS, undefined);
    for (const { id, methods = {} } of extensions) {
      if (!EXTENSION_ID.test(id)) throw new TypeError(`Extension id "${id}" needs the form com.example/name.`);
      if (extensions.filter((other) => other.id === id).length > 1)
        throw new TypeError(`Extension ${id} is given twice.`);
      this.#add(methods, id);
    }
  }

  #add(methods: Readonly<Record<string, Method>>, extension: string | undefined): void {
    for (const [name, method] of Object.entries(methods)) {
      const sameName = this.#methods.get(name) ?? [];
      const taken = REVISIONS.find((each) => within(each, method) && sameName.some((other) => within(each, other)));
      if (taken) throw new TypeError(`Extension ${extension} defines ${name}, which ${taken} already has.`);
      this.#methods.set(name, [...sameName, { ...method, name, extension }]);
    }
  }

  /** The method that `sender` may send under this name in this revision. */
  find(name: string, revision: Revision, sender: 'client' | 'server'): RegisteredMethod | undefined {
    return this.#methods.get(name)?.find((method) => maySend(sender, method, revision));
  }
}
