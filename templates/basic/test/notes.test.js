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
  test(`a note can be found, read and removed (${era})`, async (t) => {
    const client = await open(t, { era });
    const { structuredContent: note } = await client.callTool('add', { title: 'Milk', text: 'Buy two litres' });
    await client.callTool('add', { title: 'Keys', text: 'Under the mat' });

    const found = await client.callTool('search', { query: 'LITRES' });
    assert.deepEqual(found.structuredContent, { notes: [note], total: 1 });
    const { contents } = await client.readResource(`notes://${note.id}`);
    assert.equal(contents[0].text, '# Milk\n\nBuy two litres\n');

    await client.callTool('remove', { id: note.id });
    await assert.rejects(client.readResource(`notes://${note.id}`), /not found/);
  });
}

test('a note needs a title', async (t) => {
  const client = await open(t);
  const result = await client.callTool('add', { title: '', text: 'No title' });
  assert.equal(result.isError, true);
  assert.match(result.content[0].text, /title/);
});

test('NOTES_PAGE_SIZE limits a search', async (t) => {
  const client = await open(t, { env: { NOTES_PAGE_SIZE: '1' } });
  for (const title of ['One', 'Two']) await client.callTool('add', { title, text: '' });
  const { notes, total } = (await client.callTool('search')).structuredContent;
  assert.deepEqual([notes.length, total], [1, 2]);
});

test('the prompt quotes the notes on its topic', async (t) => {
  const client = await open(t);
  await client.callTool('add', { title: 'Milk', text: 'Buy two litres' });
  const { messages } = await client.getPrompt('summarise', { topic: 'milk' });
  assert.match(messages[0].content.text, /- Milk: Buy two litres/);
});
