// Decides whether a listener authenticates callers, and refuses setups that are unsafe without it.
import { usageError } from '../../common/errors.ts';
import { isLoopback, withoutFinalSlash } from '../../common/network.ts';
import type { Address } from '../../transport/http-listener.ts';

export interface AuthSettings {
  address: Address;
  publicUrl?: URL | undefined;
  allowHosts: string[];
  /** `--no-auth`: anyone who can reach the address may call. */
  open: boolean;
  /** Exactly as their tokens spell them. */
  issuers: string[];
  localIssuer: boolean;
}

export const TOKEN_VARIABLE = 'MCPRIG_BEARER_TOKEN';

/** The path of the protected resource metadata (RFC 9728) for an endpoint at `path`. */
export const metadataPathOf = (path: string): string =>
  `/.well-known/oauth-protected-resource${withoutFinalSlash(path)}`;

const HOW_TO_ENABLE = `Add --issuer URL or set ${TOKEN_VARIABLE}`;

function readFixedToken(variables: NodeJS.ProcessEnv): string | undefined {
  const token = variables[TOKEN_VARIABLE]?.trim();
  // An empty value is most likely a secret that was not injected, and must not leave the server open.
  if (token === undefined || /^[!-~]{16,}$/.test(token)) return token;
  const message = `${TOKEN_VARIABLE} must hold at least 16 characters of ASCII, with no space.`;
  throw usageError('serve.weak-token', message, 'Make one with: openssl rand -hex 32');
}

/** A name by which other machines reach the server, directly or through a proxy on this one. */
const exposedName = ({ address, publicUrl, allowHosts }: AuthSettings): string | undefined =>
  [address.hostname, publicUrl?.hostname ?? [], allowHosts].flat().find((name) => !isLoopback(name));

export class AuthPolicy {
  readonly #settings: AuthSettings;
  readonly #fix: string;
  readonly #variables: () => NodeJS.ProcessEnv;
  #fixed: { token: string | undefined } | undefined;

  /** `fix` goes with the error for a definition that needs a signed-in caller. */
  constructor(
    settings: AuthSettings,
    fix = `${HOW_TO_ENABLE}; try it with --local-issuer; or let everyone in with --no-auth.`,
    variables = () => process.env,
  ) {
    this.#variables = variables;
    this.#fix = fix;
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

  get isEnabled(): boolean {
    return this.fixedToken !== undefined || this.#settings.localIssuer || this.#settings.issuers.length > 0;
  }

  /** Throws unless callers are authenticated or the user has opted out. `subject` names what needs a token. */
  requireAuth(subject: () => string): void {
    if (this.isEnabled || this.#settings.open) return;
    const message = `${subject()} needs a signed-in caller, but authentication is not enabled.`;
    throw usageError('serve.unprotected', message, this.#fix);
  }

  /** Throws if other machines could reach a listener that authenticates nobody. */
  checkAddress(
    fix = `${HOW_TO_ENABLE}; stay on 127.0.0.1; or add --no-auth if the network or a proxy controls access.`,
  ): void {
    const exposed = exposedName(this.#settings);
    if (this.isEnabled || this.#settings.open || !exposed) return;
    throw usageError(
      'serve.unprotected',
      `${exposed} can be reached from other machines, but authentication is not enabled.`,
      fix,
    );
  }
}
