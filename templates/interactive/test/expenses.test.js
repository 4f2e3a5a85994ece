import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect, DECLINE } from 'mcprig/testing';

/** A client of a fresh server, with an empty store. It gives `answers` in order. */
async function open(t, options) {
  const client = await connect(new URL('..', import.meta.url), options);
  t.after(() => client.close());
  return client;
}

const unpaid = async (client) => (await client.callTool('unpaid')).structuredContent.expenses;
const TRAIN = { what: 'Train', cents: 4200, category: 'travel' };

for (const era of ['modern', 'legacy']) {
  test(`a large claim asks for its category and a reason, and is kept once (${era})`, async (t) => {
    const client = await open(t, { era, answers: ['equipment', 'The old one broke'] });
    const { structuredContent: expense } = await client.callTool('claim', { what: 'Laptop', cents: 150_000 });
    assert.deepEqual([expense.category, expense.reason], ['equipment', 'The old one broke']);
    assert.deepEqual(await unpaid(client), [expense]);
  });

  test(`paying out is a task that waits for a yes (${era})`, async (t) => {
    const client = await open(t, { era, answers: [true] });
    await client.callTool('claim', TRAIN);
    const { task } = await client.startTool('payOut');
    assert.deepEqual((await client.followTask(task.taskId)).structuredContent, { paid: 1, totalCents: 4200 });
    assert.equal(client.asked[0].message, 'Pay 42.00 in all?');
    assert.deepEqual(await unpaid(client), []);
  });
}

test('nothing is claimed if the user declines', async (t) => {
  const client = await open(t, { answers: [DECLINE] });
  assert.equal((await client.callTool('claim', { what: 'Lunch', cents: 900 })).isError, true);
  assert.deepEqual(await unpaid(client), []);
});

test('nothing is paid if the user says no', async (t) => {
  const client = await open(t, { answers: [false] });
  await client.callTool('claim', TRAIN);
  assert.equal((await client.callTool('payOut')).structuredContent.paid, 0);
  assert.equal((await unpaid(client)).length, 1);
});
