// Our client against the official SDK's events extension, which shares no code with ours.
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { EventsExtension } from '@modelcontextprotocol/server/ext/events';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { connect, startWebhookReceiver } from '../../src/client/index.ts';
import { cleanUp } from '../support/cleanup.js';
import { codeOf, listening, NAME, numbers } from './shop.js';

async function webhookSender({ url, headers, body, signal }) {
  const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' });
  return { status: response.status, body: await response.text() };
}

test.each(['poll', 'push', 'webhook'])('by %s', async (mode) => {
  const receiver = await startWebhookReceiver();
  cleanUp(() => receiver.close());
  const events = new EventsExtension({
    getPrincipal: () => 'ann',
    webhookTtlMs: 60_000,
    webhookSender,
    trustedOrigins: [receiver.url],
    defaultNextPollMs: 10,
  });
  const shipped = events.registerEvent(NAME, {
    emitOnly: true,
    inputSchema: z.object({ region: z.string().meta({ 'x-mcp-header': 'Region' }) }),
    payloadSchema: z.object({ n: z.number(), region: z.string() }),
    match: (_context, { data }, { region }) => data.region === region,
  });
  const handler = createMcpHandler(() => new McpServer({ name: 'sdk', version: '1' }, { extensions: [events] }));
  const client = await connect({ url: `${await listening(toNodeHandler(handler))}/mcp` });
  cleanUp(() => client.close());

  const subscription = await client.followEvents(NAME, {
    arguments: { region: 'eu' },
    delivery: mode,
    receiver,
    minPollMs: 10,
  });
  for (const [n, region] of ['eu', 'us', 'eu'].entries()) await shipped.emit({ data: { n, region } });
  expect(numbers(await subscription.take(2)).sort()).toEqual([0, 2]);
  expect(subscription.cursor).toEqual(expect.any(String));
  shipped.remove();
  expect(await codeOf(subscription.take(1))).toBe(-32023);
});
