// Which server a resource URI belongs to. A URI stays as its server wrote it, unless that already means another server's.
import { BoundedMap } from '../../../common/bounded-map.ts';
import { limits } from '../../../common/limits.ts';
import { isPageUri } from '../../../protocol/apps.ts';

const QUALIFIED = /^(?:proxy|ui):\/\/mcprig\/([a-z\d-]+)\/(.*)$/is;

/** A URI or template that names its server. Hosts show an App's page only if its scheme is `ui`. */
export const qualified = (server: string, uri: string): string =>
  `${isPageUri(uri) ? 'ui' : 'proxy'}://mcprig/${server}/${uri}`;

export function unqualified(uri: string): [server: string, uri: string] | undefined {
  const [, server, own] = QUALIFIED.exec(uri) ?? [];
  return server === undefined || own === undefined ? undefined : [server, own];
}

/** What every expansion of a template starts with. */
const literalStart = (template: string): string => template.split('{', 1)[0] ?? '';

/**
 * The URIs and templates that a host has been shown unchanged, each with its server. One belongs to the first server in
 * order that lists it, however slow that server is, so that a URI that a host has saved keeps its meaning.
 */
export class UriOwners {
  readonly #uris = new BoundedMap<string, string>(limits.routedUris);
  /** By their literal start. No two servers have starts that could lead to the same URI. */
  readonly #templates = new BoundedMap<string, string>(limits.routedUris);

  /** In order: the first server whose lists are not known yet, and all those after it. */
  readonly waiting: string[];

  constructor(servers: readonly string[]) {
    this.waiting = [...servers];
  }

  ownerOf(uri: string): string | undefined {
    const owner = this.#uris.get(uri);
    if (owner !== undefined) return owner;
    for (const [start, server] of this.#templates) if (uri.startsWith(start)) return server;
    return undefined;
  }

  /** The form in which a host is shown a URI in this server's list. */
  showUri(server: string, uri: string): string {
    const owner = this.ownerOf(uri) ?? (this.#mayClaim(server) ? server : undefined);
    if (QUALIFIED.test(uri) || uri.length > limits.uriLength || owner !== server) return qualified(server, uri);
    this.#uris.set(uri, server);
    return uri;
  }

  /** For a URI in a result, which any other server may turn out to list. */
  showLink(server: string, uri: string): string {
    if (this.waiting.length === 0 || this.ownerOf(uri) !== undefined) return this.showUri(server, uri);
    // A host may open a web link itself. It gets no owner, so a read of it is never guessed.
    return /^https?:/i.test(uri) ? uri : qualified(server, uri);
  }

  showTemplate(server: string, template: string): string {
    const start = literalStart(template);
    if (this.#templates.get(start) === server) return template;
    const overlaps = (other: string): boolean => other.startsWith(start) || start.startsWith(other);
    const isTaken =
      !this.#mayClaim(server) ||
      // One that may expand to any scheme would take every URI from the other servers.
      !start.includes(':') ||
      QUALIFIED.test(template) ||
      [...this.#templates].some(([other, owner]) => owner !== server && overlaps(other)) ||
      [...this.#uris].some(([uri, owner]) => owner !== server && uri.startsWith(start));
    if (isTaken) return qualified(server, template);
    this.#templates.set(start, server);
    return template;
  }

  #mayClaim(server: string): boolean {
    return this.waiting.indexOf(server) <= 0;
  }
}
