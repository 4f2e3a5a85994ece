import type { IncomingMessage, ServerResponse } from 'node:http';
import { type Caller, GUEST } from '../../server/caller.ts';
import { Access } from '../../server/catalog/access.ts';
import { type Gate, MCP_PATH, refuseHttp } from '../../server/http/http.ts';
import type { Server } from '../../server/server.ts';
import { metadataPathOf } from './auth-policy.ts';
import type { Bearers } from './bearers.ts';

/** The OAuth resource server in front of the endpoint. */
export class TokenGate implements Gate {
  readonly access: Access;
  readonly #server: Server;
  readonly #bearers: Bearers;
  readonly #resource: string;
  readonly #issuers: readonly string[];
  readonly #metadataPaths: string[];

  constructor(server: Server, bearers: Bearers, resource: string, issuers: readonly string[]) {
    const { origin, pathname } = new URL(resource);
    const metadataPath = metadataPathOf(pathname);
    // With a fixed token alone there is nowhere to sign in, and so no metadata.
    this.#metadataPaths = issuers.length > 0 ? [metadataPath, metadataPathOf(MCP_PATH), metadataPathOf('/')] : [];
    this.access = new Access(issuers.length > 0 ? origin + metadataPath : undefined);
    this.#server = server;
    this.#bearers = bearers;
    this.#resource = resource;
    this.#issuers = issuers;
  }

  documentAt(path: string): string | undefined {
    if (!this.#metadataPaths.includes(path)) return undefined;
    const { catalog } = this.#server;
    const scopes = this.access.scopesOf(catalog);
    return JSON.stringify({
      resource: this.#resource,
      resource_name: catalog.info.name,
      authorization_servers: this.#issuers,
      scopes_supported: scopes.length > 0 ? scopes : undefined,
      bearer_methods_supported: ['header'],
    });
  }

  admit({ url = '', headers }: IncomingMessage, response: ServerResponse, next: (caller: Caller) => void): void {
    const { authorization = '' } = headers;
    if (url !== MCP_PATH && /[?&]access_token=/.test(url)) {
      const message = 'A token in the URL ends up in logs. Send it only in the Authorization header.';
      this.#refuse(response, authorization ? 400 : 401, message, 'invalid_request');
      return;
    }
    const known = this.#bearers.known(authorization);
    if (known) next(known);
    else if (/^bearer\b/i.test(authorization)) void this.#verify(authorization, response, next);
    else if (this.access.admitsAnonymous(this.#server.catalog)) next(GUEST);
    else this.#refuse(response, 401, 'This server needs a bearer token.');
  }

  async #verify(header: string, response: ServerResponse, next: (caller: Caller) => void): Promise<void> {
    const caller = await this.#bearers.identify(header, header.slice('bearer'.length).trim()).catch((error) => {
      this.#server.log.error("An issuer's keys cannot be read", error);
    });
    // A 401 would make the client throw away a token that may be good.
    if (!caller) refuseHttp(this.#server, response, 503, "The issuer's keys cannot be read just now. Try again.");
    else if (typeof caller === 'string') this.#refuse(response, 401, caller, 'invalid_token');
    else next(caller);
  }

  /** Lists hide what a token does not cover, so a client that asked for less than every scope would never learn of the rest. */
  #refuse(response: ServerResponse, status: number, message: string, error?: string): void {
    const scopes = this.access.scopesOf(this.#server.catalog);
    response.setHeader('www-authenticate', this.access.challenge(scopes, error, error && message));
    refuseHttp(this.#server, response, status, message);
  }
}
