// Takes a person to an issuer's page, and takes back the address that their browser ended up at.
import { createInterface } from 'node:readline';
import open from 'open';
import { parseWebUrl } from '../src/common/network.ts';

const say = (text: string): boolean => process.stderr.write(`${text}\n`);

export async function visit(page: URL, signal: AbortSignal, launches: boolean): Promise<URL | undefined> {
  say(
    `${launches ? 'Opening a browser to sign in. If none opens, use' : 'To sign in, open'} this link:\n\n${page.href}\n`,
  );
  say('If the browser is on another machine, its last page will fail to load. Paste that address here.');
  // The link is there for when this fails.
  if (launches)
    open(page.href).then(
      (child) => child.on('error', () => {}),
      () => {},
    );
  // Standard input may already have been read to its end, for arguments.
  if (signal.aborted || process.stdin.readableEnded) return undefined;
  for await (const line of createInterface({ input: process.stdin, terminal: false, signal })) {
    const url = parseWebUrl(line.trim());
    if (url?.searchParams.has('code') || url?.searchParams.has('error')) return url;
    if (line.trim()) say('That is not the address that the browser ended up at, which has code= in it. Try again.');
  }
  return undefined;
}
