// One process's sign-in to one server. Sending a stored token needs no OAuth library, so those load only to sign in or
// refresh.
import { messageOf, ToolkitError } from '../../common/errors.ts';
import type { Challenge } from '../challenge.ts';
import { signInError } from '../errors.ts';
import { CredentialFile, needsRenewal, type SignIn, withChoicesOf } from './credentials.ts';
import { loginCommand } from './login-command.ts';
import { checkParameters, type SessionOptions } from './options.ts';
import type { SignInContext } from './sign-in.ts';

const loadSignIn = () => import('./sign-in.ts');

export class OAuthSession {
  readonly server: URL;
  readonly options: SessionOptions;
  readonly #file: CredentialFile;
  #current: SignIn | undefined;
  #hasReadFile = false;
  /** Serialises renewals, so that requests that are refused together share one. */
  #renewal: Promise<unknown> = Promise.resolve();
  /** Why a shared sign-in failed. A host retries with nobody present, and each retry would open another tab. */
  #unfinished: ToolkitError | undefined;

  constructor(server: URL, options: SessionOptions) {
    checkParameters(options.parameters);
    this.server = server;
    this.options = options;
    this.#file = new CredentialFile(server);
  }

  get current(): SignIn | undefined {
    if (!this.#hasReadFile && !this.#current) this.#adopt(this.#stored());
    this.#hasReadFile = true;
    return this.#current;
  }

  /** The sign-in that requests have used so far. Unlike `current`, this reads no file. */
  get adopted(): SignIn | undefined {
    return this.#current;
  }

  /** The sign-in to send, renewed first if it is about to expire. */
  async fresh(): Promise<SignIn | undefined> {
    const { current } = this;
    if (!current || !needsRenewal(current)) return current;
    const { resourceMetadata, tokens } = current;
    await this.renew(current, { schemes: [], scopes: [], resourceMetadata }).catch((error) => {
      // Otherwise the old token may still work, or the server's next challenge will name the current metadata.
      const isSignInError = error instanceof ToolkitError && error.blame === 'sign-in';
      if (Date.now() >= (tokens.expiresAt ?? 0) && !isSignInError) throw error;
    });
    return this.#current;
  }

  /** Replaces the tokens of `stale` without user interaction. Returns whether it did. */
  renew(stale: SignIn | undefined, challenge: Challenge): Promise<boolean> {
    return this.#replace(stale, async () => {
      if (this.options.grant) return this.#signIn(challenge, stale?.scopes ?? this.options.scopes);
      const newer = this.#newerThan(stale);
      if (newer) return newer;
      const stored = this.#stored();
      return stored?.tokens.refresh
        ? (await loadSignIn()).refresh(this.server, this.options, stored, challenge)
        : undefined;
    });
  }

  /**
   * Replaces `stale` with a new sign-in. A browser sign-in is stored. One from a `grant` is not, so that it never
   * overwrites a user's.
   */
  signInAgain(
    stale: SignIn | undefined,
    challenge: Challenge,
    scopes: readonly string[] | undefined,
    signal?: AbortSignal,
  ): Promise<boolean> {
    const { grant, onSharedSignIn } = this.options;
    const obtain = (more: Partial<SignInContext>) => this.#signIn(challenge, scopes, more);
    return this.#replace(stale, async () => {
      if (grant) return obtain({ signal });
      if (!onSharedSignIn) return this.#store(() => obtain({ signal }));
      if (this.#unfinished) throw this.#unfinished;
      const { SharedSignIn } = await import('./shared-sign-in.ts');
      const shared = new SharedSignIn(this.#file, () => this.#newerThan(stale, scopes), onSharedSignIn);
      return shared
        .run((stop) => this.#store(() => obtain({ signal: stop, shared })), signal)
        .catch((error) => {
          if (!shared.hasShownPage || signal?.aborted) throw error;
          const fix = `Restart this server in the host, or sign in with: ${loginCommand(this.server, { ...this.options, scopes })}`;
          this.#unfinished = signInError('not-finished', messageOf(error), fix, error);
          throw this.#unfinished;
        });
    });
  }

  /** For `login`: signs in without waiting for a 401, and stores the result whatever the grant. */
  async logIn(challenge: Challenge | undefined): Promise<SignIn> {
    const signIn = await this.#store(() => this.#signIn(challenge, this.options.scopes, { checksClient: true }));
    this.#adopt(signIn);
    return signIn;
  }

  #replace(stale: SignIn | undefined, obtain: () => Promise<SignIn | undefined>): Promise<boolean> {
    const replaced = this.#renewal.then(async () => this.#current !== stale || this.#adopt(await obtain()));
    this.#renewal = replaced.catch(() => {});
    return replaced;
  }

  async #signIn(
    challenge: Challenge | undefined,
    scopes?: readonly string[],
    more?: Partial<SignInContext>,
  ): Promise<SignIn> {
    const { grant } = this.options;
    // If no issuer is named, the client's secret goes only to the first issuer that it was used with.
    const earlier = [...(grant && this.#current ? [this.#current] : []), ...this.#file.read()];
    return (await loadSignIn()).signIn(this.server, this.options, { challenge, scopes, earlier, ...more });
  }

  async #store(obtain: () => Promise<SignIn>): Promise<SignIn> {
    // Taking the lock detects an unwritable folder before the user signs in.
    await this.#file.locked(() => {});
    const signIn = await obtain();
    await this.#file.locked(() => this.#file.put(signIn));
    return signIn;
  }

  /** Another process may have signed in or refreshed since we looked. */
  #newerThan(stale: SignIn | undefined, scopes: readonly string[] = []): SignIn | undefined {
    const stored = this.#stored();
    if (!stored || stored.tokens.access === stale?.tokens.access || needsRenewal(stored)) return undefined;
    return scopes.every((scope) => stored.scopes.includes(scope)) ? stored : undefined;
  }

  #stored(): SignIn | undefined {
    const { grant, issuer, clientId, dpop, resource, parameters = {} } = this.options;
    const fits = (each: SignIn): boolean =>
      each.issuer === (issuer ?? each.issuer) &&
      each.client.id === (clientId ?? each.client.id) &&
      (resource === undefined || resource === (withChoicesOf(each, {}).resource ?? each.resource)) &&
      Object.entries(parameters).every(([name, value]) => each.choices?.parameters?.[name] === value) &&
      (!dpop || each.tokens.dpopKey !== undefined);
    return grant ? undefined : this.#file.read().find(fits);
  }

  #adopt(signIn: SignIn | undefined): boolean {
    if (!signIn) return false;
    const { tokens, client } = signIn;
    const secrets = { access_token: tokens.access, refresh_token: tokens.refresh, client_secret: client.secret };
    for (const [name, value] of Object.entries(secrets)) if (value) this.options.onSecret?.(name, value);
    this.#current = signIn;
    this.#unfinished = undefined;
    return true;
  }
}
