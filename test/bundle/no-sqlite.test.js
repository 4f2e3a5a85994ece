// A packed server where there is neither `node:sqlite` nor libsql, as on Node 20.
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { cleanUp } from '../support/cleanup.js';
import { cli, start, until } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { textOf } from '../support/wire.js';

const DESK = `import { McpModule } from 'mcprig';
export default class Desk extends McpModule {
  async greet() {
    return 'Hello, ' + (await this.elicit({ ask: 'text', message: 'Name?' }));
  }
  /** @resource desk://card */
  card() { return 'A card'; }
  touch() { return this.notifyResourceUpdated('desk://card'); }
  async keep() { await this.memory.set('n', 1); return 'kept'; }
}`;

const WITHOUT_SQLITE = process.allowedNodeEnvironmentFlags.has('--no-experimental-sqlite')
  ? ['--no-experimental-sqlite']
  : [];
const NEEDS = /needs SQLite.*Node 22\.13.*npm install libsql.*Redis/;

let out;
beforeAll(async () => {
  out = join(project(), 'out');
  expect(await cli(['pack', project({ 'desk.mcp.ts': DESK }), '-o', out, '--no-check'])).toMatchObject({ code: 0 });
});

async function serve(nodeFlags, ...flags) {
  const env = { MCPRIG_HOME: project(), NODE_PATH: '' };
  const running = start(process.execPath, [...nodeFlags, join(out, 'server.mjs'), '--http', '0', ...flags], { env });
  [, running.url] = await running.logged(/ at (http:\S+)/);
  running.hasFile = () => existsSync(join(env.MCPRIG_HOME, 'store.db'));
  return running;
}

async function clientOf({ url }, era) {
  const accept = ({ requestedSchema }) => ({
    action: 'accept',
    content: { [Object.keys(requestedSchema.properties)[0]]: 'Ada' },
  });
  const client = await connect({ url }, { era, answer: { form: accept } });
  cleanUp(() => client.close());
  return client;
}

test.for(['modern', 'legacy'])('serves a %s client all but state, and says what that needs', async (era) => {
  const server = await serve(WITHOUT_SQLITE);
  const client = await clientOf(server, era);
  expect(textOf(await client.callTool('greet'))).toBe('Hello, Ada');
  const events = [];
  await client.listen({ resourceSubscriptions: ['desk://card'] }, (event) => events.push(event));
  await client.callTool('touch');
  await until(() => JSON.stringify(events).includes('desk://card'));
  expect(textOf(await client.callTool('keep'))).toMatch(NEEDS);
  expect([server.stderr.match(/Without SQLite/g).length, server.hasFile()]).toEqual([1, false]);
});

test('does not put the process in the place of a file that was named', async () => {
  const server = await serve(WITHOUT_SQLITE, '--store', join(project(), 'named.db'));
  expect(textOf(await (await clientOf(server, 'modern')).callTool('greet'))).toMatch(NEEDS);
});

test('keeps state with libsql beside it, or on a newer Node, and prints no warning', async () => {
  mkdirSync(join(out, 'node_modules'));
  symlinkSync(repoPath('node_modules/libsql'), join(out, 'node_modules/libsql'), 'junction');
  const server = await serve([]);
  expect(textOf(await (await clientOf(server, 'modern')).callTool('keep'))).toBe('kept');
  expect([server.hasFile(), server.stderr]).toEqual([true, expect.not.stringMatching(/warn/i)]);
});
