import { hash, timingSafeEqual } from 'node:crypto';
import type { TokenFault, VerifiedToken } from '../../auth/resource-server/verify.ts';
import { limits } from '../../common/limits.ts';
import { Recent } from '../../common/recent.ts';
import { type Caller, TOKEN_HOLDER } from '../../server/caller.ts';

export type Verify = (token: string) => Promise<VerifiedToken | TokenFault>;

const digest = (token: string): Buffer => hash('sha256', token, 'buffer');

/** One caller object serves many calls, so no call may change it for the next. */
const frozenCopy = <T>(value: T): T => JSON.parse(JSON.stringify(value), (_key, item) => Object.freeze(item));

/** Turns bearer tokens into callers, and remembers the ones that it has verified. */
export class Bearers {
  readonly #verify: Verify | undefined;
  readonly #fixedDigest: Buffer | undefined;
  /** By the whole Authorization header, so that a known one needs no parsing. */
  readonly #known = new Recent<string, { caller: Caller; until: number }>(limits.verifiedTokens);

  constructor(verify: Verify | undefined, fixedToken: string | undefined) {
    this.#verify = verify;
    this.#fixedDigest = fixedToken === undefined ? undefined : digest(fixedToken);
  }

  known(header: string): Caller | undefined {
    const known = this.#known.get(header);
    return known && Date.now() < known.until ? known.caller : undefined;
  }

  async identify(header: string, token: string): Promise<Caller | TokenFault> {
    if (this.#fixedDigest && timingSafeEqual(digest(token), this.#fixedDigest))
      return this.#remember(header, TOKEN_HOLDER);
    const verified = (await this.#verify?.(token)) ?? 'The token is not the one that this server expects.';
    if (typeof verified === 'string') return verified;
    const { issuer, subject, scopes, expiresAt, claims } = verified;
    const caller = frozenCopy({ id: subject, anonymous: false, issuer, scope: scopes.join(' '), claims });
    return this.#remember(header, caller, expiresAt);
  }

  #remember(header: string, caller: Caller, expiresAt = Number.POSITIVE_INFINITY): Caller {
    this.#known.delete(header);
    // Not for its whole life, so that withdrawing a key also ends the tokens that it signed.
    this.#known.set(header, { caller, until: Math.min(expiresAt, Date.now() + limits.verifiedTokenMs) });
    return caller;
  }
}
