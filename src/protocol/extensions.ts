// How a method, a list and an extension are described. `methods.ts` has the tables.
import type { JsonObject } from '../common/json.ts';
import { REVISIONS, type Revision, type RevisionRange, within } from './revisions.ts';
import type { Shape } from './shape.ts';
import type { ServerCapabilities } from './shapes/base.ts';

export type Side = 'client' | 'server';

/** `params` and `result` leave out `_meta`, `resultType` and cache hints: the era adapters add and read those. */
export interface Method extends RevisionRange {
  readonly from: Side | 'both';
  /** The revisions in which a client may send it, where those are fewer than for a server. */
  readonly fromClient?: RevisionRange;
  readonly params: Shape;
  /** Absent on a notification. */
  readonly result?: Shape;
  /** The core capability that the server declares if it serves this. */
  readonly capability?: keyof ServerCapabilities;
  /** The setting of its extension that the server turns on if it serves this. */
  readonly setting?: string;
  readonly cacheable?: true;
  /** Idempotent: sending it twice does no harm. */
  readonly repeatable?: true;
  /** The parameter that the `Mcp-Name` header mirrors. */
  readonly nameParam?: string;
  /** The list whose item of that name has the `inputSchema` of `arguments`, which says what `Mcp-Param-*` headers mirror. */
  readonly argumentsOf?: string;
}

/** A paginated list of what a server offers. */
export interface List {
  readonly method: string;
  /** The field that identifies an item. */
  readonly key: string;
  /** What messages call an item. */
  readonly noun: string;
  /** `notifications/KIND/list_changed` announces a change to it, to a stream whose filter has `KINDListChanged`. */
  readonly kind: string;
}

export interface Extension {
  /** Such as `io.modelcontextprotocol/tasks`. The prefix is mandatory. */
  readonly id: string;
  /** For the manual: its name, and the stage and date of the text that we follow. */
  readonly about: { readonly title: string; readonly stage: string; readonly date: string };
  /** What our server declares under that id. */
  readonly settings: JsonObject;
  /** A client may use its methods only if it declares the extension too. */
  readonly isNegotiated?: true;
  /** The side that declares it in `initialize` too, as the official SDKs do, although no legacy revision has the field. */
  readonly inHandshake?: Side;
  readonly methods?: Readonly<Record<string, Method>>;
  /** By the key that holds the items in a result. */
  readonly lists?: Readonly<Record<string, List>>;
}

/** A method with its name and the extension that defines it. */
export interface RegisteredMethod extends Method {
  readonly name: string;
  readonly extension: Extension | undefined;
}

const LABEL = '[a-z](?:[a-z\\d-]*[a-z\\d])?';
const EXTENSION_ID = new RegExp(`^${LABEL}(?:\\.${LABEL})*/[a-z\\d](?:[\\w.-]*[a-z\\d])?$`, 'i');

const maySend = (sender: Side, method: Method, revision: Revision): boolean =>
  (method.from === sender || method.from === 'both') &&
  within(revision, (sender === 'client' && method.fromClient) || method);

/** The core methods and those of every extension. */
export class Registry {
  // A name can mean different things in different revisions.
  readonly #methods = new Map<string, RegisteredMethod[]>();

  constructor(core: Readonly<Record<string, Method>>, extensions: readonly Extension[] = []) {
    this.#add(core, undefined);
    for (const extension of extensions) {
      const { id, methods = {} } = extension;
      if (!EXTENSION_ID.test(id)) throw new TypeError(`Extension id "${id}" needs the form com.example/name.`);
      if (extensions.filter((other) => other.id === id).length > 1)
        throw new TypeError(`Extension ${id} is given twice.`);
      this.#add(methods, extension);
    }
  }

  #add(methods: Readonly<Record<string, Method>>, extension: Extension | undefined): void {
    for (const [name, method] of Object.entries(methods)) {
      const sameName = this.#methods.get(name) ?? [];
      const taken = REVISIONS.find((each) => within(each, method) && sameName.some((other) => within(each, other)));
      if (taken) throw new TypeError(`Extension ${extension?.id} defines ${name}, which ${taken} already has.`);
      this.#methods.set(name, [...sameName, { ...method, name, extension }]);
    }
  }

  get all(): RegisteredMethod[] {
    return [...this.#methods.values()].flat();
  }

  /** The method of this name in any revision, and the core one if there are two. */
  named(name: string): RegisteredMethod | undefined {
    return this.#methods.get(name)?.[0];
  }

  /** The method that `sender` may send under this name in this revision. */
  find(name: string, revision: Revision, sender: Side): RegisteredMethod | undefined {
    return this.#methods.get(name)?.find((method) => maySend(sender, method, revision));
  }
}
