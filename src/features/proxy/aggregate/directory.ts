// The names under which several servers' tools, or their prompts, are listed, and the way back from each.
import { dig, type JsonObject } from '../../../common/json.ts';
import type { NameMap } from '../../../sampling/tool-names.ts';
import { prefixed, shownNames, unprefixed } from './names.ts';

type Found = [server: string, name: string];

interface Listed {
  /** The server's own name for each prefixed one. */
  names: Map<string, string>;
  shown: NameMap;
  /** The tools that the server's Apps may call. */
  forApps: Set<string>;
}

const visibilityOf = (tool: JsonObject): unknown[] => {
  const visibility = dig(tool, '_meta', 'ui', 'visibility');
  return Array.isArray(visibility) ? visibility : ['model', 'app'];
};

export const hasPage = (tool: JsonObject): boolean =>
  (dig(tool, '_meta', 'ui', 'resourceUri') ?? dig(tool, '_meta', 'ui/resourceUri')) !== undefined;

export class Directory {
  readonly #servers: ReadonlySet<string>;
  readonly #listed = new Map<string, Listed>();

  constructor(servers: Iterable<string>) {
    this.#servers = new Set(servers);
  }

  learn(server: string, items: readonly JsonObject[]): void {
    const own = items.map(({ name }) => String(name));
    const shown = shownNames(server, own);
    const forApps = items.some(hasPage) ? items.filter((tool) => visibilityOf(tool).includes('app')) : [];
    this.#listed.set(server, {
      names: new Map(own.map((name) => [shown.sent(prefixed(server, name)), name])),
      shown,
      forApps: new Set(forApps.map(({ name }) => String(name))),
    });
  }

  /** A tool that only Apps see keeps its name if it can, because a host looks up an App's call in the list. */
  nameOf(server: string, item: JsonObject): string {
    const name = String(item.name);
    if (!visibilityOf(item).includes('model') && String(this.find(name)) === String([server, name])) return name;
    return this.#listed.get(server)?.shown.sent(prefixed(server, name)) ?? prefixed(server, name);
  }

  /** Where a listed name leads. An App does not know of the prefix, so its tools are also found by their own names. */
  find(name: string): Found | undefined {
    const [server = ''] = unprefixed(name) ?? [];
    const own = this.#listed.get(server)?.names.get(name);
    if (own !== undefined) return [server, own];
    const [owner, ...others] = this.appServers(name);
    return owner !== undefined && others.length === 0 ? [owner, name] : undefined;
  }

  /** The servers whose Apps may call a tool of this name. None may take a name that starts with another's prefix. */
  appServers(name: string): string[] {
    const [prefix = ''] = unprefixed(name) ?? [];
    const candidates = this.#servers.has(prefix) ? [prefix] : [...this.#servers];
    return candidates.filter((server) => this.#listed.get(server)?.forApps.has(name));
  }
}
