// A server of event types in this process, whose callers name themselves in a header.
import { createServer } from 'node:http';
import { connect } from '../../src/client/index.ts';
import { createHandler } from '../../src/index.ts';
import { cleanUp } from '../support/cleanup.js';

export const NAME = 'order.shipped';

export const shipped = (more) => ({
  name: NAME,
  inputSchema: { type: 'object', properties: { region: { type: 'string', 'x-mcp-header': 'Region' } } },
  payloadSchema: { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] },
  match: ({ region }, order, { caller }) =>
    (!region || order.region === region) && (!order.owner || order.owner === caller.id),
  ...more,
});

export async function listening(listener) {
  const server = createServer(listener);
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  cleanUp(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

function authenticate({ headers }) {
  const [id, ...scopes] = (headers.get?.('x-user') ?? headers['x-user'] ?? '').split(' ');
  return id ? { id, scopes } : undefined;
}

export async function shop({ events = [shipped()], ...options } = {}) {
  const settings = { store: ':memory:', allowWebhook: 'http://127.0.0.1', ...(!options.noAuth && { authenticate }) };
  const handler = await createHandler({ name: 'shop', events }, { ...settings, ...options });
  const url = `${await listening(handler)}/mcp`;
  cleanUp(() => handler.close());
  return {
    url,
    close: handler.close,
    publish: (...payloads) => Promise.all(payloads.map((payload) => handler.publish(NAME, payload))),
    publishAs: handler.publish,
    async as(user = 'ann') {
      const client = await connect({ url, headers: { 'x-user': user } });
      cleanUp(() => client.close());
      return client;
    },
  };
}

export const numbers = (events) => events.map(({ data }) => data.n);
export const upTo = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);
export const orders = (count, from) => upTo(count, from).map((n) => ({ n }));

export const poll = (client, params) => client.request('events/poll', { name: NAME, ...params });
export const codeOf = (request) =>
  request.then(
    () => 'accepted',
    ({ rpc, details }) => (rpc ?? details.rpc).code,
  );
