// One browser sign-in for several processes. The first writes its authorization request to a file, and the others wait.
// The callback's port is the lock: the system frees it when its process dies, and the next process listens there for the
// tab that is already open.
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryReadFile, writeAtomically } from '../../common/files.ts';
import { tryParseJson } from '../../common/json.ts';
import { limits } from '../../common/limits.ts';
import { MODERN } from '../../protocol/revisions.ts';
import * as s from '../../protocol/shape.ts';
import { signInError } from '../errors.ts';
import { type Callback, openCallback } from './callback.ts';
import { type CredentialFile, oauthClient, type SignIn } from './credentials.ts';

const POLL_MS = 200;
/** Some hosts start a server, stop it and start it again. A process that starts later than this opens the page again. */
const RESTART_MS = 30_000;

const authorization = s.object({ page: s.string, client: oauthClient, state: s.string, verifier: s.string });
const pendingList = s.array(s.object({ terms: s.string, openedAt: s.number, authorization }));

type Pending = s.Infer<typeof pendingList>[number];

/** An authorization request whose redirect this process will receive. */
export interface Listening {
  authorization: Pending['authorization'];
  callback: Callback;
  opensBrowser: boolean;
}

export class SharedSignIn {
  /** Whether it got as far as the issuer's page, in this process or another. */
  hasShownPage = false;
  readonly #file: CredentialFile;
  readonly #path: string;
  readonly #findResult: () => SignIn | undefined;
  readonly #onJoin: (page: URL) => void;
  readonly #stop = new AbortController();
  /** The `state` of the request that this process started or is waiting for. */
  #state: string | undefined;

  /** `findResult` returns a stored sign-in that makes this one needless, such as one from `mcprig login`. */
  constructor(file: CredentialFile, findResult: () => SignIn | undefined, onJoin: (page: URL) => void) {
    this.#file = file;
    this.#path = `${file.path}.pending`;
    this.#findResult = findResult;
    this.#onJoin = onJoin;
  }

  /** Ends when `signIn` has stored its result, or another process has stored one or failed. */
  async run(signIn: (signal: AbortSignal) => Promise<SignIn>, signal: AbortSignal | undefined): Promise<SignIn> {
    const stopped = signal ? AbortSignal.any([signal, this.#stop.signal]) : this.#stop.signal;
    try {
      return await Promise.race([signIn(stopped), this.#watch(stopped)]);
    } finally {
      this.#stop.abort();
      // A process that is only stopping leaves the request to the others.
      if (!signal?.aborted) await this.#file.locked(() => this.#replace(undefined));
    }
  }

  /** Resolves when this process is the one that listens. `start` is called only if no request with these terms is pending. */
  async takeTurn(terms: string, start: () => Promise<Listening>): Promise<Listening> {
    const { signal } = this.#stop;
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const listening = await this.#file.locked(async () => {
        // `#watch` ends the wait in these cases.
        if (signal.aborted || this.#findResult() || this.#hasEnded()) return undefined;
        const pending = this.#read().find((each) => each.terms === terms);
        const taken = await (pending ? this.#join(pending) : start());
        if (taken?.opensBrowser) this.#replace({ terms, openedAt: Date.now(), authorization: taken.authorization });
        return taken;
      });
      this.hasShownPage ||= this.#state !== undefined;
      if (listening) return listening;
    }
  }

  async #join({ authorization, openedAt }: Pending): Promise<Listening | undefined> {
    const { client, state, page } = authorization;
    const isFirstTry = this.#state === undefined;
    this.#state = state;
    const callback = await openCallback(client.redirectUri ?? '', state).catch(() => undefined);
    const opensBrowser = callback !== undefined && isFirstTry && Date.now() - openedAt > RESTART_MS;
    if (isFirstTry && !opensBrowser) this.#onJoin(new URL(page));
    return callback && { authorization, callback, opensBrowser };
  }

  async #watch(signal: AbortSignal): Promise<SignIn> {
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      // In this order, because a request is removed after its result is stored.
      const [hasEnded, result] = [this.#hasEnded(), this.#findResult()];
      if (result) return result;
      if (hasEnded)
        throw signInError('not-finished', 'The sign-in in the browser was refused or not finished.', 'Sign in again.');
    }
  }

  #hasEnded(): boolean {
    return this.#state !== undefined && !this.#read().some(({ authorization }) => authorization.state === this.#state);
  }

  /** A file that cannot be read costs one more browser tab, so it is treated as empty. */
  #read(): Pending[] {
    const json = tryParseJson(tryReadFile(this.#path)?.toString() ?? '');
    if (pendingList.at(MODERN).check(json)) return [];
    // Its listener reports the timeout itself, if it still runs.
    return (json as Pending[]).filter(({ openedAt }) => Math.abs(Date.now() - openedAt) < limits.signInMs + RESTART_MS);
  }

  /** Replaces or removes this process's request. Call this only while the credentials are locked. */
  #replace(pending: Pending | undefined): void {
    const others = this.#read().filter(({ authorization }) => authorization.state !== this.#state);
    const all = pending ? [pending, ...others] : others;
    if (all.length === 0) rmSync(this.#path, { force: true });
    else writeAtomically(this.#path, JSON.stringify(all));
    this.#state = pending?.authorization.state;
  }
}
