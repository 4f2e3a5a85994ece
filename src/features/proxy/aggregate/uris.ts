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

/** The URIs and templates that a host has been shown unchanged, each with its server. */
export class UriOwners {
  readonly #uris = new BoundedMap<string, string>(limits.routedUris);
  /** By their literal start. No two servers have starts that could lead to the same URI. */
  readonly #templates = new BoundedMap<string, string>(limits.routedUris);

  ownerOf(uri: string): string | undefined {
    const owner = this.#uris.get(uri);
    if (owner !== undefined) return owner;
    for (const [start, server] of this.#templates) if (uri.startsWith(start)) return server;
    return undefined;
  }

  /** The form in which a host is shown this server's URI. */
  showUri(server: string, uri: string): string {
    if (QUALIFIED.test(uri) || uri.length > limits.uriLength || (this.ownerOf(uri) ?? server) !== server)
      return qualified(server, uri);
    this.#uris.set(uri, server);
    return uri;
  }

  showTemplate(server: string, template: string): string {
    const start = literalStart(template);
    if (this.#templates.get(start) === server) return template;
    const overlaps = (other: string): boolean => other.startsWith(start) || start.startsWith(other);
    const isTaken =
      // One that may expand to any scheme would take every URI from the other servers.
      !start.includes(':') ||
      QUALIFIED.test(template) ||
      [...this.#templates].some(([other, owner]) => owner !== server && overlaps(other)) ||
      [...this.#uris].some(([uri, owner]) => owner !== server && uri.startsWith(start));
    if (isTaken) return qualified(server, template);
    this.#templates.set(start, server);
    return template;
  }
}
