// Who may use the page. The secret is in the path and not in a cookie, which every other port of this host would get.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { crypto, isSameSecret } from '../../common/crypto.ts';
import { HttpGuard } from '../../transport/http-guard.ts';

const ONE_TIME_MS = 120_000;

const newSecret = (): string => crypto().randomBytes(24).toString('base64url');

export class Access {
  readonly secret = newSecret();
  readonly #guard = new HttpGuard({ hosts: [], origins: [], anyAddress: false });
  #oneTime: { secret: string; until: number; isUsed: boolean } | undefined;

  /** For the browser's command line, which other users of the machine can read. */
  newOneTimeSecret(): string {
    this.#oneTime = { secret: newSecret(), until: Date.now() + ONE_TIME_MS, isUsed: false };
    return this.#oneTime.secret;
  }

  /** Stricter than for an MCP endpoint: a page on another loopback port, such as an App, is refused too. */
  isForeign(request: IncomingMessage, response: ServerResponse): boolean {
    const { host, origin } = request.headers;
    const isOwnOrigin = origin === `http://${host}` || (origin === undefined && request.method === 'GET');
    return !isOwnOrigin || this.#guard.refusal(request, response) !== undefined;
  }

  check(given: string): 'secret' | 'one-time' | 'used' | 'wrong' {
    if (isSameSecret(given, this.secret)) return 'secret';
    const oneTime = this.#oneTime;
    if (!oneTime || !isSameSecret(given, oneTime.secret)) return 'wrong';
    if (oneTime.isUsed) return 'used';
    oneTime.isUsed = Date.now() < oneTime.until;
    return oneTime.isUsed ? 'one-time' : 'wrong';
  }
}
