// Decides whether a listener authenticates callers, and refuses setups that are unsafe without it.
import { usageError } from '../../common/errors.ts';
import { isLoopback, withoutFinalSlash } from '../../common/network.ts';
import type { Address } from '../../transport/http-listener.ts';
import type { Authenticate } from './authenticate-function.ts';

export interface AuthSettings {
  address: Address;
  publicUrl?: URL | undefined;
  allowHosts: string[];
  /** `--no-auth`: anyone who can reach the address may call. */
  open: boolean;
  /** Exactly as their tokens spell them. */
  issuers: string[];
  localIssuer: boolean;
  /** An embedding application's own check. */
  authenticate?: Authenticate | undefined;
}

export const TOKEN_VARIABLE = 'MCPRIG_BEARER_TOKEN';

/** The path of the protected resource metadata (RFC 9728) for an endpoint at `path`. */
export const metadataPathOf = (path: string): string =>
  `/.well-known/oauth-protected-resource${withoutFinalSlash(path)}`;

const HOW_TO_ENABLE = `Add --issuer URL, set ${TOKEN_VARIABLE} or export an authenticate function from a module`;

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
  /** Call it only after the project's `.env` has been read. */
  readonly variables: () => NodeJS.ProcessEnv;
  #modulesAuthenticate: boolean | undefined;
  #fixed: { token: string | undefined } | undefined;

  /** `fix` goes with the error for a definition that needs a signed-in caller. */
  constructor(
    settings: AuthSettings,
    fix = `${HOW_TO_ENABLE}; try it with --local-issuer; or let everyone in with --no-auth.`,
    variables = () => process.env,
  ) {
    this.variables = variables;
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
    this.#fixed ??= { token: this.#settings.open ? undefined : readFixedToken(this.variables()) };
    return this.#fixed.token;
  }

  get isEnabled(): boolean {
    const { localIssuer, issuers } = this.#settings;
    return this.fixedToken !== undefined || localIssuer || issuers.length > 0 || this.hasFunction;
  }

  /** Whether an `authenticate` function checks callers. */
  get hasFunction(): boolean {
    return !this.#settings.open && Boolean(this.#settings.authenticate ?? this.#modulesAuthenticate);
  }

  /** Whether nobody is checked, although the user has not asked for that. */
  get isOpenByDefault(): boolean {
    return !this.isEnabled && !this.#settings.open;
  }

  /** Whether the user has turned every check off. */
  get isOptedOut(): boolean {
    return this.#settings.open;
  }

  /** Call this at each load of the modules. A listener is set up once, so a reload must give the same answer. */
  noteModules(exportAuthenticate: boolean): void {
    if (this.#settings.open) return;
    if (exportAuthenticate && this.#settings.authenticate)
      throw usageError('usage', 'A module exports authenticate, and the handler was given one too.', 'Remove one.');
    this.#modulesAuthenticate ??= exportAuthenticate;
    if (exportAuthenticate === this.#modulesAuthenticate) return;
    const message = `The export "authenticate" was ${exportAuthenticate ? 'added' : 'removed'}, which takes effect only at the start.`;
    throw usageError('module.invalid', message, 'Restart the server, or undo that change.');
  }

  /** Throws unless callers are authenticated or the user has opted out. `subject` names what needs a token. */
  requireAuth(subject: () => string): void {
    if (!this.isOpenByDefault) return;
    const message = `${subject()} needs a signed-in caller, but authentication is not enabled.`;
    throw usageError('serve.unprotected', message, this.#fix);
  }

  /** Throws if other machines could reach a listener that authenticates nobody. */
  checkAddress(fix?: string): void {
    const exposed = exposedName(this.#settings);
    if (!this.isOpenByDefault || !exposed) return;
    // A proxy or a mock has no modules.
    const how = this.#modulesAuthenticate === undefined ? `Add --issuer URL or set ${TOKEN_VARIABLE}` : HOW_TO_ENABLE;
    throw usageError(
      'serve.unprotected',
      `${exposed} can be reached from other machines, but authentication is not enabled.`,
      fix ?? `${how}; stay on 127.0.0.1; or add --no-auth if the network or a proxy controls access.`,
    );
  }
}
