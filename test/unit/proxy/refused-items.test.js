// The official clients judge each merged list, with and without the item that the proxy leaves out.
import { Client as Client2 } from '@modelcontextprotocol/client';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { expect, test } from 'vitest';
import { LISTS } from '../../../src/protocol/methods.ts';
import { fakeServer, hostOf, LEGACY, MODERN, tool } from './fake-server.js';

const info = { name: 'test', version: '1' };
const capabilities = { tools: {}, prompts: {}, resources: {} };
const HINTS = { resultType: 'complete', ttlMs: 0, cacheScope: 'private' };

const CLIENTS = [
  [LEGACY, () => new Client1(info)],
  [LEGACY, () => new Client2(info)],
  [MODERN, () => new Client2(info, { versionNegotiation: { mode: { pin: MODERN.revision } } })],
];

async function isAccepted(client, { revision }, list, items) {
  const results = {
    initialize: { protocolVersion: revision, capabilities, serverInfo: info },
    'server/discover': { supportedVersions: [revision], capabilities, ...HINTS },
    [LISTS[list]]: { [list]: items, ...(revision === MODERN.revision && HINTS) },
  };
  const transport = {
    async start() {},
    async close() {},
    async send({ id, method }) {
      if (id !== undefined) queueMicrotask(() => transport.onmessage({ jsonrpc: '2.0', id, result: results[method] }));
    },
  };
  await client.connect(transport);
  return client[`list${list[0].toUpperCase()}${list.slice(1)}`]().then(Boolean, () => false);
}

const GOOD = {
  tools: tool('good'),
  prompts: { name: 'good' },
  resources: { name: 'good', uri: 'good://1' },
  resourceTemplates: { name: 'good', uriTemplate: 'good://{id}' },
};
const output = (property) => ({ outputSchema: { type: 'object', properties: { a: property } } });

test.each([
  ['tools', { inputSchema: { properties: {} } }],
  ['tools', { inputSchema: undefined }],
  ['tools', { inputSchema: { type: 'object', properties: { a: true } } }],
  ['tools', { inputSchema: { type: 'object', required: true } }],
  ['tools', { inputSchema: { type: 'object', properties: { a: { $ref: '#/none' } } } }],
  ['tools', { description: null }],
  ['tools', { annotations: { readOnlyHint: 'yes' } }],
  ['tools', { outputSchema: { type: 'array' } }],
  ['tools', output({ $ref: '#/none' })],
  ['tools', output({ type: 'string', pattern: '\\-\\_' })],
  ['tools', output({ type: 'text' })],
  ['tools', output({ type: 'string' })],
  ['prompts', { arguments: [{ required: true }] }],
  ['resources', { name: undefined }],
  ['resources', { annotations: { priority: 2 } }],
  ['resources', { annotations: { lastModified: '2026-01-31' } }],
  ['resourceTemplates', { icons: [{}] }],
  ['resourceTemplates', { annotations: { lastModified: 'today' } }],
])('%s with %j is left out just when an official client would refuse the list', async (list, change) => {
  const odd = { ...JSON.parse(JSON.stringify(GOOD[list]).replaceAll('good', 'odd')), ...change };
  for (const profile of [LEGACY, MODERN]) {
    const clients = CLIENTS.filter(([each]) => each === profile);
    const allAccept = async (items) =>
      (await Promise.all(clients.map(([, create]) => isAccepted(create(), profile, list, items)))).every(Boolean);
    const servers = { a: fakeServer({ [list]: [GOOD[list]] }), b: fakeServer({ [list]: [odd] }) };
    const host = await hostOf(servers, {}, profile);
    await host.request(LISTS[list]);
    const { [list]: merged } = await host.request(LISTS[list]);
    const isFine = await allAccept([odd]);
    expect([profile.revision, merged.length, await allAccept(merged)]).toEqual([
      profile.revision,
      isFine ? 2 : 1,
      true,
    ]);
    expect(host.warnings).toEqual(isFine ? [] : [expect.stringMatching(/^Left out 1 \w+ of b, .*: "odd/)]);
  }
});
