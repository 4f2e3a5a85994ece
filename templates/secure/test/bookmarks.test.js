import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startServer } from 'mcprig/testing';

/** A fresh server, with an empty store. A fake caller stands in for a token, and its scopes are enforced. */
async function start(t) {
  const server = await startServer(new URL('..', import.meta.url));
  t.after(() => server.close());
  return server;
}

const BOTH = ['bookmarks:read', 'bookmarks:write'];
const EXAMPLE = { url: 'https://example.com', title: 'Example' };

for (const era of ['modern', 'legacy']) {
  test(`users can neither see nor delete each other's bookmarks (${era})`, async (t) => {
    const server = await start(t);
    const owner = await server.connect({ era, caller: { id: 'user-1', scopes: BOTH } });
    const other = await server.connect({ era, caller: { id: 'user-2', scopes: BOTH } });
    await owner.callTool('save', EXAMPLE);

    assert.deepEqual((await other.callTool('list')).structuredContent.bookmarks, []);
    assert.equal((await other.callTool('remove', { url: EXAMPLE.url })).isError, true);
    assert.deepEqual((await owner.callTool('list')).structuredContent.bookmarks, [EXAMPLE]);
  });
}

test('a token for reading cannot write', async (t) => {
  const server = await start(t);
  const reader = await server.connect({ caller: { id: 'user-1', scopes: ['bookmarks:read'] } });
  const names = (await reader.list('tools')).map(({ name }) => name);
  assert.deepEqual(names, ['list', 'whoami']);
  await assert.rejects(reader.callTool('save', EXAMPLE), /bookmarks:write/);
});

test('a caller without a token gets nothing', async (t) => {
  const server = await start(t);
  const stranger = await server.connect({ caller: 'anonymous' });
  assert.deepEqual(await stranger.list('tools'), []);
  await assert.rejects(stranger.callTool('whoami'), /Sign in/);
});
