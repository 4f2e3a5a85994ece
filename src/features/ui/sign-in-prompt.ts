// Holds a sign-in's link for the page to show, until the sign-in is over.
import type { Browser } from '../../auth/client/options.ts';
import { usageError } from '../../common/errors.ts';
import { parseWebUrl } from '../../common/network.ts';

export class SignInPrompt {
  onChange = (): void => {};
  #waiting: { page: URL; finish(redirect?: URL): void } | undefined;

  get page(): string | undefined {
    return this.#waiting?.page.href;
  }

  readonly visit: Browser = (page, signal) =>
    new Promise<URL | undefined>((resolve) => {
      const finish = (redirect?: URL): void => {
        if (this.#waiting?.page === page) this.#waiting = undefined;
        this.onChange();
        resolve(redirect);
      };
      this.#waiting = { page, finish };
      if (signal.aborted) finish();
      signal.addEventListener('abort', () => finish());
      this.onChange();
    });

  /** For a browser on another machine, which cannot reach the callback. */
  paste(address: string): void {
    const url = parseWebUrl(address.trim());
    if (!url?.searchParams.has('code') && !url?.searchParams.has('error'))
      throw usageError(
        'usage',
        'That is not the address that the browser ended up at.',
        'Paste the one that has code= in it.',
      );
    this.#waiting?.finish(url);
  }
}
