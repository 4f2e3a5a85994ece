// Opens the issuer's sign-in page, and reads the redirect URL if the user pastes it.
import { createInterface } from 'node:readline';
import { requireNow } from '../../src/common/installation.ts';
import { parseWebUrl } from '../../src/common/network.ts';

const say = (text: string): boolean => process.stderr.write(`${text}\n`);

/** A failure is ignored, since the link is printed too. */
export async function launch(page: URL): Promise<void> {
  const { default: open } = requireNow('open') as typeof import('open');
  (await open(page.href)).on('error', () => {});
}

/** It uses neither stdin nor stdout, which may be a host's connection. */
export function showPage(page: URL, launches: boolean): void {
  say(
    `${launches ? 'Opening a browser to sign in. If none opens, use' : 'To sign in, open'} this link:\n\n${page.href}\n`,
  );
  if (launches) launch(page).catch(() => {});
}

export function showSharedPage(page: URL): void {
  say(`Waiting for the sign-in that another mcprig opened. If its tab is closed, use this link:\n\n${page.href}\n`);
}

export async function visit(page: URL, signal: AbortSignal, launches: boolean): Promise<URL | undefined> {
  showPage(page, launches);
  say('If the browser is on another machine, its last page will fail to load. Paste that address here.');
  // Standard input may already have been read to its end, for arguments.
  if (signal.aborted || process.stdin.readableEnded) return undefined;
  for await (const line of createInterface({ input: process.stdin, terminal: false, signal })) {
    const url = parseWebUrl(line.trim());
    if (url?.searchParams.has('code') || url?.searchParams.has('error')) return url;
    if (line.trim()) say('That is not the address that the browser ended up at, which has code= in it. Try again.');
  }
  return undefined;
}
