// Each file in golden/ is a conversation: ">" lines are sent as they stand, and "<" lines are what must come back.
// After a deliberate change, `npx vitest run test/serve/golden -u` rewrites the "<" lines.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveHttp } from '../support/cli.js';
import { repoPath } from '../support/project.js';
import { open, serveStdio } from '../support/wire.js';
import { alone } from './lab.js';

const FOLDER = repoPath('test/serve/golden');
const ARGS = ['--name', 'shop'];
const SHOWN_HEADERS = ['content-type', 'mcp-session-id', 'allow', 'cache-control', 'x-accel-buffering'];

const conversations = (transport) => readdirSync(FOLDER).filter((name) => name.endsWith(`.${transport}.txt`));

/** Plays each paragraph's ">" lines, and compares the whole file with what happened. */
async function replay(name, exchange) {
  const paragraphs = [];
  for (const paragraph of readFileSync(join(FOLDER, name), 'utf8').trim().split('\n\n')) {
    const kept = paragraph.split('\n').filter((line) => !line.startsWith('<'));
    const sent = kept.filter((line) => line.startsWith('> ')).map((line) => line.slice(2));
    const received = sent.length > 0 ? await exchange(sent) : [];
    paragraphs.push([...kept, ...received.map((line) => `< ${line}`.trimEnd())].join('\n'));
  }
  const transcript = `${paragraphs.join('\n\n')}\n`.replace(/(?<=ref |"correlationId":")[\da-f]{12}/g, '$REF');
  await expect(transcript).toMatchFileSnapshot(join(FOLDER, name));
}

test.each(conversations('stdio'))('%s', async (name) => {
  const server = serveStdio(FOLDER, ARGS, alone());
  const lines = () => server.stdout.split('\n').slice(0, -1);
  let read = 0;
  await replay(name, async (sent) => {
    for (const line of sent) server.send(line);
    await expect
      .poll(
        () =>
          server
            .messages()
            .slice(read)
            .some((message) => !message.method),
        { interval: 2 },
      )
      .toBe(true);
    const received = lines().slice(read);
    read += received.length;
    return received;
  });
  server.child.stdin.end();
  expect(await server.exited).toBe(0);
  expect(lines().slice(read)).toEqual([]);
});

test.each(conversations('http'))('%s', async (name) => {
  const { url } = await serveHttp(FOLDER, ARGS, alone());
  let session = 'none yet';
  await replay(name, async ([method, ...rest]) => {
    const body = /^[{[]/.test(rest.at(-1)) ? rest.pop() : undefined;
    const headers = Object.fromEntries(rest.map((line) => line.replace('$SESSION', session).split(': ')));
    const response = await open(url, { method, headers, body });
    // The bytes are compared, so nothing is parsed.
    response.messages = () => [];
    await response.ended;
    session = response.headers['mcp-session-id'] ?? session;
    return [
      String(response.status),
      ...SHOWN_HEADERS.filter((header) => response.headers[header]).map(
        (header) => `${header}: ${response.headers[header]}`,
      ),
      ...(response.text ? response.text.replace(/\n$/, '').split('\n') : []),
    ].map((line) => line.replaceAll(session, '$SESSION').replace(/^id: .+/, 'id: $EVENT'));
  });
});
