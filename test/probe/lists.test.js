// Servers whose lists and capabilities disagree.
import { expect, test } from 'vitest';
import { connect } from '../../src/client/connect.ts';
import { overviewOf } from '../../src/features/probe/overview.ts';
import { LEGACY_SERVER, mockHttp, tool } from '../client/servers.js';

test.each([
  ['tools that it does not declare', {}, { tools: [tool('work')] }, ['work'], [/does not declare/]],
  ['no list that it declares', { tools: {} }, undefined, [], [/declares tools but does not serve/]],
  ['a bare 404 for an undeclared list', {}, (exchange) => exchange.status(404), [], []],
  ['silence for an undeclared list', {}, () => {}, [], [/taken to have none/]],
])('a server with %s', async (_what, capabilities, list, names, warnings) => {
  const { url } = await mockHttp({ initialize: { ...LEGACY_SERVER.initialize, capabilities }, 'tools/list': list });
  const client = await connect({ url });
  const warned = [];
  const { tools } = await overviewOf(client, { warn: (message) => warned.push(message) });
  await client.close();
  expect(tools.map(({ name }) => name)).toEqual(names);
  expect(warned).toEqual(warnings.map((pattern) => expect.stringMatching(pattern)));
});
