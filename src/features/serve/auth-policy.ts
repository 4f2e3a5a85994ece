// Whether an HTTP server checks its callers, and what it may not do if it does not.
import { usageError } from '../../common/errors.ts';
import { isLoopback, withoutFinalSlash } from '../../common/network.ts';
import { demandsToken } from '../../server/catalog/access-rule.ts';
import type { Entry } from '../../server/catalog/entries.ts';
import type { HttpSettings } from './serve-http.ts';

export const TOKEN_VARIABLE = 'MCPRIG_BEARER_TOKEN';

/** Where clients look for the issuer of the endpoint at this path. */
export const metadataPathOf = (path: string): string =>
  `/.well-known/oauth-protected-resource${withoutFinalSlash(path)}`;

const WAYS_TO_CHECK = `Add --issuer URL or set ${TOKEN_VARIABLE}`;

function readFixedToken(variables: NodeJS.ProcessEnv): string | undefined {
  const token = variables[TOKEN_VARIABLE]?.trim();
  // An empty one is most likely a secret that failed to arrive, and must not leave the server open.
  if (token === undefined || /^[!-~]{16,}$/.test(token)) return token;
  const message = `${TOKEN_VARIABLE} must hold at least 16 characters of ASCII, with no space.`;
  throw usageError('serve.weak-token', message, 'Make one with: openssl rand -hex 32');
}

/** A name by which other machines reach the server, directly or through a proxy on this one. */
const exposedName = ({ address, publicUrl, allowHosts }: HttpSettings): string | undefined =>
  [address.hostname, publicUrl?.hostname ?? [], allowHosts].flat().find((name) => !isLoopback(name));

export class AuthPolicy {
  readonly #settings: HttpSettings;
  readonly #remedy: string;
  readonly #variables: () => NodeJS.ProcessEnv;
  #fixed: { token: string | undefined } | undefined;

  /** `remedy` is the fix for a definition that needs a signed-in caller. */
  constructor(
    settings: HttpSettings,
    remedy = `${WAYS_TO_CHECK}; try it with --local-issuer; or let everyone in with --no-auth.`,
    variables = () => process.env,
  ) {
    this.#variables = variables;
    this.#remedy = remedy;
    this.#settings = settings;
    const exposed = exposedName(settings);
    if (settings.localIssuer && exposed) {
      const message = `The local issuer lets anyone in under any name, so it cannot protect ${exposed}.`;
      throw usageError('serve.local-issuer', message, 'Stay on 127.0.0.1, or name a real issuer with --issuer.');
    }
  }

  /** Read once, and only after the project's `.env` has been. */
  get fixedToken(): string | undefined {
    this.#fixed ??= { token: this.#settings.open ? undefined : readFixedToken(this.#variables()) };
    return this.#fixed.token;
  }

  get isOn(): boolean {
    return this.fixedToken !== undefined || this.#settings.localIssuer || this.#settings.issuers.length > 0;
  }

  /** Judges each definition as it is added: at the start, on a reload or at run time. */
  readonly vet = ({ access, label, origin }: Entry): void => {
    if (!demandsToken(access) || this.isOn || this.#settings.open) return;
    throw usageError(
      'serve.unprotected',
      `${origin ? `${origin()}: ` : ''}The ${label} needs a signed-in caller, and nothing would check who calls.`,
      this.#remedy,
    );
  };

  vetAddress(
    remedy = `${WAYS_TO_CHECK}; stay on 127.0.0.1; or add --no-auth if the network or a proxy does the checking.`,
  ): void {
    const exposed = exposedName(this.#settings);
    if (this.isOn || this.#settings.open || !exposed) return;
    throw usageError(
      'serve.unprotected',
      `${exposed} can be reached from other machines, and nothing would check who calls.`,
      remedy,
    );
  }
}
