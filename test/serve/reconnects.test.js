// SDK 1.x reconnects to every stream that closes without a result.
import { ResourceUpdatedNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../state/official-clients.js';
import { BIN, serveHttp, start, until } from '../support/cli.js';
import { project } from '../support/project.js';

const NOTES = `import { once } from 'node:events';
import { ProtocolError } from 'mcprig';
export const resources = [{ name: 'note', uri: 'note://{id}', run: () => 'text' }];
export const tools = [
  { name: 'wait', run(_args, call) { call.progress(1); return once(call.signal, 'abort'); } },
  { name: 'fail', run(_args, call) { call.progress(1); throw new ProtocolError(-32602, 'No.'); } },
  { name: 'touch', run: ({ uri }, call) => call.notifyResourceUpdated(uri), inputSchema: { type: 'object' } },
];`;

const SERVERS = {
  serve: async (folder) => (await serveHttp(folder)).url,
  async proxy(folder) {
    const proxy = start(process.execPath, [BIN, 'proxy', '--http', '0', '--', process.execPath, BIN, 'serve', folder]);
    return until(() => /http:\S+\/mcp/.exec(proxy.stderr)?.[0]);
  },
};

const ENDINGS = {
  'is cancelled'(client) {
    const stop = new AbortController();
    return client.callTool({ name: 'wait' }, undefined, { signal: stop.signal, onprogress: () => stop.abort() });
  },
  'gets an error response': (client) => client.callTool({ name: 'fail' }, undefined, { onprogress() {} }),
};

describe.each(Object.keys(SERVERS))('%s', (command) => {
  let url;
  beforeAll(async () => {
    url = await SERVERS[command](project({ 'notes.mcp.js': NOTES }));
  });

  test.each(Object.keys(ENDINGS))('keeps one notification stream after a streamed call that %s', async (ending) => {
    const gets = [];
    const watched = async (to, init) => {
      const response = await fetch(to, init);
      if (init.method === 'GET') gets.push(response.status);
      return response;
    };
    const client = await connect('sdk 1', url, { transport: { fetch: watched } });
    const updated = [];
    client.setNotificationHandler(ResourceUpdatedNotificationSchema, ({ params }) => updated.push(params.uri));
    const uris = ['note://a', 'note://b'];
    for (const uri of uris) await client.subscribeResource({ uri });
    await until(() => gets.length === 1);

    await expect(ENDINGS[ending](client)).rejects.toThrow();
    await until(() => gets.length > 1);
    for (const uri of uris) await client.callTool({ name: 'touch', arguments: { uri } });
    await until(() => updated.includes('note://b'));
    expect({ gets, updated }).toEqual({ gets: [200, 405], updated: uris });
  });
});
