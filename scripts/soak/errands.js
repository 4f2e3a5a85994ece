// What the clients do. Each errand has a serial number of its own, so an answer meant for another is seen to be wrong.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from './ledger.js';

export const PATIENCE_MS = 20_000;
const NEWS = 'soak://items/0';

export const clientOptions = (era) => ({
  era,
  timeoutMs: PATIENCE_MS,
  maxTimeMs: 2 * PATIENCE_MS,
  answer: {
    async form({ message }) {
      await sleep(100);
      return { action: 'accept', content: { value: `re:${message}` } };
    },
  },
});

/** A tool's text. Its failure is thrown, with its code. */
export async function call(client, name, args, options) {
  const { isError, content, _meta } = await client.callTool(name, args, options);
  if (isError) throw Object.assign(new Error(content[0].text), { code: _meta['mcprig/error'].code });
  return content[0].text;
}

export async function eventually(what, check) {
  for (const giveUpAt = performance.now() + PATIENCE_MS; !(await check()); await sleep(50))
    assert(performance.now() < giveUpAt, `${what} did not come.`);
}

export async function listenForNews(client, ledger) {
  const listener = { era: client.era, toldAt: 0 };
  const { closed } = await client.listen({ resourceSubscriptions: [NEWS] }, ({ event }) => {
    if (event !== 'lost') listener.toldAt = performance.now();
  });
  closed.catch((error) => ledger.fault(`The ${client.era} listener gave up: ${error.message}`));
  return listener;
}

const asking = (name) => ({
  name,
  acts: true,
  run: async (client, serial) => assert.equal(await call(client, name, { serial }), `re:${serial} re:${-serial}`),
});

export const ERRANDS = [
  {
    name: 'echo',
    async run(client, serial) {
      const padding = 'é\u2028😀 '.repeat(2 ** (serial % 13));
      assert((await call(client, 'echo', { serial, padding })) === `${serial} ${padding}`, 'The echo differs.');
    },
  },
  {
    name: 'read',
    async run(client, serial) {
      assert.equal((await client.readResource(`soak://items/${serial}`)).contents[0].text, `item ${serial}`);
    },
  },
  {
    name: 'charge',
    acts: true,
    run: async (client, serial) => assert.equal(await call(client, 'charge', { serial }), `charged ${serial}`),
  },
  {
    // Sent until it is answered, and then once more.
    name: 'keyed',
    acts: true,
    async run(client, serial) {
      const options = { idempotencyKey: randomUUID() };
      const isAnswered = () =>
        call(client, 'charge', { serial }, options).then(
          (text) => assert.equal(text, `charged ${serial}`) ?? true,
          (error) => (['call.outcome-unknown', 'RATE_LIMITED'].includes(codeOf(error)) ? false : Promise.reject(error)),
        );
      await eventually('The result', isAnswered);
      await eventually('The stored result', isAnswered);
    },
  },
  asking('held'),
  asking('resumed'),
  asking('task'),
  {
    name: 'lock',
    async run(client, _serial, { tickets }) {
      const ticket = Number(await call(client, 'ticket'));
      assert(!tickets.has(ticket), `Ticket ${ticket} was given twice.`);
      tickets.add(ticket);
    },
  },
  {
    name: 'listen',
    async run(client, _serial, { listeners }) {
      const began = performance.now();
      await call(client, 'announce');
      for (const listener of listeners) await eventually(`News for ${listener.era}`, () => listener.toldAt > began);
    },
  },
];
