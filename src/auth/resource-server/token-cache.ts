import { hash, timingSafeEqual } from 'node:crypto';
import { BoundedMap } from '../../common/bounded-map.ts';
import { limits } from '../../common/limits.ts';
import { type Caller, TOKEN_HOLDER } from './caller.ts';
import type { TokenFault, Verify } from './verify.ts';

const digest = (token: string): Buffer => hash('sha256', token, 'buffer');

/** One caller object serves many calls, so no call may change it for the next. */
const frozenCopy = <T>(value: T): T => JSON.parse(JSON.stringify(value), (_key, item) => Object.freeze(item));

/** Turns bearer tokens into callers, and caches the ones that it has verified. */
export class TokenCache {
  readonly #verify: Verify | undefined;
  readonly #fixedDigest: Buffer | undefined;
  /** By the whole Authorization header, so that a hit needs no parsing. */
  readonly #entries = new BoundedMap<string, { caller: Caller; until: number }>(limits.verifiedTokens);

  constructor(verify: Verify | undefined, fixedToken: string | undefined) {
    this.#verify = verify;
    this.#fixedDigest = fixedToken === undefined ? undefined : digest(fixedToken);
  }

  get(header: string): Caller | undefined {
    const entry = this.#entries.get(header);
    return entry && Date.now() < entry.until ? entry.caller : undefined;
  }

  async verify(header: string, token: string): Promise<Caller | TokenFault> {
    if (this.#fixedDigest && timingSafeEqual(digest(token), this.#fixedDigest)) return this.#add(header, TOKEN_HOLDER);
    const verified = (await this.#verify?.(token)) ?? 'The token is not the one that this server expects.';
    if (typeof verified === 'string') return verified;
    const { issuer, subject, scopes, expiresAt, claims } = verified;
    const caller = frozenCopy({ id: subject, anonymous: false, issuer, scope: scopes.join(' '), claims });
    return this.#add(header, caller, expiresAt);
  }

  #add(header: string, caller: Caller, expiresAt = Number.POSITIVE_INFINITY): Caller {
    this.#entries.delete(header);
    // Not for the token's whole life, so that withdrawing a key also invalidates the tokens that it signed.
    this.#entries.set(header, { caller, until: Math.min(expiresAt, Date.now() + limits.verifiedTokenMs) });
    return caller;
  }
}
