import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from 'mcprig/testing';

/** A client of a fresh server, with an empty store. */
async function open(t, options) {
  const client = await connect(new URL('..', import.meta.url), options);
  t.after(() => client.close());
  return client;
}

for (const era of ['modern', 'legacy']) {
  test(`a host finds the page through the tool (${era})`, async (t) => {
    const client = await open(t, { era });
    const tools = Object.fromEntries((await client.list('tools')).map((tool) => [tool.name, tool._meta.ui]));
    assert.deepEqual(tools.tick.visibility, ['app']);
    const [page] = (await client.readResource(tools.show.resourceUri)).contents;
    assert.equal(page.mimeType, 'text/html;profile=mcp-app');
    assert.match(page.text, /<title>Checklist/);
  });
}

test('only ticked items are cleared', async (t) => {
  const client = await open(t);
  await client.callTool('add', { text: 'Pack the tent' });
  const [tent, map] = (await client.callTool('add', { text: 'Buy a map' })).structuredContent.items;
  await client.callTool('tick', { id: tent.id, done: true });
  assert.deepEqual((await client.callTool('clearDone')).structuredContent.items, [map]);
});

test('a host without pages gets the list as text', async (t) => {
  const client = await open(t);
  await client.callTool('add', { text: 'Pack the tent' });
  assert.match((await client.callTool('show')).content[0].text, /Pack the tent/);
});
