import { type IncomingRequest, MCP_PATH, type OutgoingResponse, sendError } from '../../transport/http-adapter.ts';
import { writeChallenge } from '../challenge.ts';
import { metadataPathOf } from './auth-policy.ts';
import { type Caller, GUEST } from './caller.ts';
import type { TokenCache } from './token-cache.ts';

/** What is being protected. These are functions because a reload can change them. */
export interface ProtectedResource {
  name(): string;
  /** Every scope that some part of it requires. */
  scopes(): string[];
  /** Whether some part of it can be used without a token. */
  allowsAnonymous(): boolean;
}

export interface AuthenticatorOptions {
  /** The resource identifier. */
  url: string;
  /** None if only the fixed token is accepted. */
  issuers: readonly string[];
  tokens: TokenCache;
  /** Called once, with the URL of the protected resource metadata if there is any. */
  protect(metadataUrl: string | undefined): ProtectedResource;
  onKeysError(error: unknown): void;
}

/** The OAuth resource server: it identifies each caller by bearer token, before the request's body is read. */
export class Authenticator {
  readonly resource: ProtectedResource;
  readonly #options: AuthenticatorOptions;
  readonly #metadataUrl: string | undefined;
  readonly #metadataPaths: string[] = [];

  constructor(options: AuthenticatorOptions) {
    const { origin, pathname } = new URL(options.url);
    // With only a fixed token there is nowhere to sign in, and so no metadata.
    if (options.issuers.length > 0) {
      this.#metadataUrl = origin + metadataPathOf(pathname);
      this.#metadataPaths = [pathname, MCP_PATH, '/'].map(metadataPathOf);
    }
    this.#options = options;
    this.resource = options.protect(this.#metadataUrl);
  }

  /** The protected resource metadata as JSON, if it is served at this path. */
  metadataAt(path: string): string | undefined {
    if (!this.#metadataPaths.includes(path)) return undefined;
    const scopes = this.resource.scopes();
    return JSON.stringify({
      resource: this.#options.url,
      resource_name: this.resource.name(),
      authorization_servers: this.#options.issuers,
      scopes_supported: scopes.length > 0 ? scopes : undefined,
      bearer_methods_supported: ['header'],
    });
  }

  /** Either calls `next`, or sends a refusal. */
  authenticate({ url, headers }: IncomingRequest, response: OutgoingResponse, next: (caller: Caller) => void): void {
    const authorization = String(headers.authorization ?? '');
    if (url !== MCP_PATH && /[?&]access_token=/.test(url)) {
      const message = 'A token in the URL ends up in logs. Send it only in the Authorization header.';
      this.#refuse(response, authorization ? 400 : 401, message, 'invalid_request');
      return;
    }
    const cached = this.#options.tokens.get(authorization);
    if (cached) next(cached);
    else if (/^bearer\b/i.test(authorization)) void this.#verify(authorization, response, next);
    else if (this.resource.allowsAnonymous()) next(GUEST);
    else this.#refuse(response, 401, 'This server needs a bearer token.');
  }

  async #verify(header: string, response: OutgoingResponse, next: (caller: Caller) => void): Promise<void> {
    const { tokens, onKeysError } = this.#options;
    const caller = await tokens.verify(header, header.slice('bearer'.length).trim()).catch(onKeysError);
    // A 401 would make the client discard a token that may be valid.
    if (!caller) sendError(response, 503, "The issuer's keys cannot be read just now. Try again.");
    else if (typeof caller === 'string') this.#refuse(response, 401, caller, 'invalid_token');
    else next(caller);
  }

  /** The challenge names every scope: lists hide what a token does not cover, so a client could not discover the rest. */
  #refuse(response: OutgoingResponse, status: number, message: string, error?: string): void {
    const challenge = { error, description: error && message, scopes: this.resource.scopes() };
    response.setHeader('www-authenticate', writeChallenge({ ...challenge, resourceMetadata: this.#metadataUrl }));
    sendError(response, status, message);
  }
}
