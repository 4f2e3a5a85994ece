// Rules hold where authorization meets tasks, streams, caches, pages and batches, served or mounted.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createHandler } from 'mcprig';
import { beforeAll, describe, expect, test } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { serveHttp } from '../support/cli.js';
import { project } from '../support/project.js';
import {
  http,
  initializeRequest,
  legacyRequest,
  modernHeaders,
  modernRequest,
  open,
  postModern,
  textOf,
} from '../support/wire.js';
import { bearer, issuer } from './support.js';

const PAYROLL = `
  /**
   * @scope pay
   * @ui board
   */
  export default class {
    /** @async */
    async report() { return 'salaries'; }
    /** @resource pay://people/{id} */
    person(id: string) { return id; }
  }`;
const DESK = `
  import { McpModule } from 'mcprig';
  /** @auth optional */
  export default class extends McpModule {
    /** @cached 5m */
    tenant() { return String(this.caller.claims?.tenant) + Math.random(); }
    /** @resource desk://bell */
    bell() { return 'ding'; }
    publish(uri: string) {
      this.catalog.addResource({ name: 'late', uri, scopes: ['pay'], run: () => 'late' });
      for (const changed of [uri, 'desk://bell']) this.notifyResourceUpdated(changed);
    }
  }`;
const capabilities = { extensions: { 'io.modelcontextprotocol/tasks': {} } };

const served = async (folder, from) => (await serveHttp(folder, ['--issuer', from])).url;

async function mounted(folder, from) {
  const web = createServer();
  await once(web.listen(0, '127.0.0.1'), 'listening');
  const publicUrl = `http://127.0.0.1:${web.address().port}/api/mcp`;
  const handler = await createHandler(folder, { issuer: from, publicUrl });
  web.on('request', handler);
  cleanUp(() => handler.close().then(() => web.close().closeAllConnections()));
  return publicUrl;
}

describe.each([served, mounted].map((host) => [host.name, host]))('%s', (_name, host) => {
  let url, tokenWith, wide, narrow;

  beforeAll(async () => {
    const from = await issuer();
    url = await host(
      project({ 'payroll.mcp.ts': PAYROLL, 'desk.mcp.ts': DESK, 'ui/board.html': '<p>Pay</p>' }),
      from.origin,
    );
    tokenWith = async (claims) => bearer(await from.sign({ aud: url, ...claims }));
    [wide, narrow] = await Promise.all([tokenWith({ scope: 'pay' }), tokenWith({})]);
  });

  const ask = (headers, method, params) => postModern(url, method, params, { headers, capabilities });
  const inSession = async (headers, revision = '2025-11-25') => ({
    ...headers,
    'mcp-session-id': (await http(url, { body: initializeRequest(revision), headers })).headers['mcp-session-id'],
  });
  const legacy = (headers, method, params) => http(url, { headers, body: legacyRequest(method, params) });

  async function hear(headers, notifications) {
    const body = notifications && modernRequest('subscriptions/listen', { notifications }, capabilities);
    const stream = await open(
      url,
      body ? { body, headers: { ...modernHeaders(body), ...headers } } : { method: 'GET', headers },
    );
    return () => stream.text;
  }

  test("a task needs its tool's scopes, even of its owner", async () => {
    const { taskId } = (await ask(wide, 'tools/call', { name: 'report' })).body.result;
    const session = await inSession(narrow);
    const refusals = await Promise.all([
      ask(narrow, 'tasks/get', { taskId }),
      ask(narrow, 'tasks/cancel', { taskId }),
      ask(narrow, 'tasks/update', { taskId, inputResponses: {} }),
      legacy(session, 'tasks/result', { taskId }),
    ]);
    for (const { status, headers } of refusals) {
      expect(status).toBe(403);
      expect(headers['www-authenticate']).toContain('scope="pay"');
    }
    expect((await legacy(session, 'tasks/list')).body.result.tasks).toEqual([]);
    await expect.poll(await hear(narrow, { taskIds: [taskId] })).toContain('"taskIds":[]');
    await expect.poll(await hear(wide, { taskIds: [taskId] })).toContain('salaries');
    expect((await legacy({ ...session, ...wide }, 'tasks/list')).body.result.tasks).toHaveLength(1);
  });

  test('a resource that is newer than a subscription is heard of only by those who may read it', async () => {
    const uris = ['pay://late', 'desk://bell'];
    const session = await inSession(narrow);
    for (const uri of uris) await legacy(session, 'resources/subscribe', { uri });
    const filter = { resourceSubscriptions: uris };
    const streams = await Promise.all([hear(wide, filter), hear(narrow, filter), hear({}, filter), hear(session)]);
    await ask(wide, 'tools/call', { name: 'publish', arguments: { uri: 'pay://late' } });
    for (const heard of streams) await expect.poll(heard).toContain('"uri":"desk://bell"');
    expect(streams.map((heard) => heard().includes('"uri":"pay://late"'))).toEqual([true, false, false, false]);
  });

  test('a cached result outlasts a token, but not a change in its claims', async () => {
    const text = async (claims) =>
      textOf((await ask(await tokenWith(claims), 'tools/call', { name: 'tenant' })).body.result);
    const first = await text({ tenant: 'north', jti: '1' });
    expect(await text({ tenant: 'north', jti: '2' })).toBe(first);
    expect(await text({ tenant: 'south', jti: '3' })).toMatch(/^south/);
  });

  test('pages, templates and their completion are hidden and refused, in a batch too', async () => {
    const requests = [
      ['resources/read', { uri: 'ui://payroll/board' }],
      ['resources/read', { uri: 'pay://people/7' }],
      [
        'completion/complete',
        { ref: { type: 'ref/resource', uri: 'pay://people/{id}' }, argument: { name: 'id', value: '' } },
      ],
    ];
    for (const [headers, status] of [
      [wide, 200],
      [narrow, 403],
      [{}, 401],
    ]) {
      for (const request of requests) expect((await ask(headers, ...request)).status).toBe(status);
      const body = requests.map((request) => legacyRequest(...request));
      const batch = await http(url, { headers: await inSession(headers, '2025-03-26'), body });
      expect(batch.body.map((reply) => 'result' in reply)).toEqual(Array(3).fill(status === 200));
      for (const list of ['resources/list', 'resources/templates/list'])
        expect(/pay/.test(JSON.stringify((await ask(headers, list)).body.result))).toBe(status === 200);
    }
  });
});
