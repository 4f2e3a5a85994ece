import { join } from 'node:path';
import { expect, test } from 'vitest';
import { newStore } from '../state/desk.js';
import { CLIENTS, connect } from '../state/official-clients.js';
import { cleanUp } from '../support/cleanup.js';
import { cli, start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';
import { postModern, textOf } from '../support/wire.js';

const MODULE = `
import { isMainThread } from 'node:worker_threads';
import { McpModule, ToolError } from 'mcprig';

export default class Kiln extends McpModule {
  constructor(private heat = 900) {
    super();
  }

  /** @isolated 100MB */
  async fire(what: string) {
    if (what === 'glass') throw new ToolError('INPUT_INVALID', 'It would melt.');
    for (const kept = []; what === 'everything'; ) kept.push(Buffer.alloc(1 << 20, 1));
    return [what, this.heat, isMainThread, await this.confirm('Sure?')].join();
  }

  pid() {
    return String(process.pid);
  }
}`;

test('a packed server has --workers and @isolated', async () => {
  const out = join(project({}, 'out'), 'kiln');
  const packed = await cli(['pack', project({ 'kiln.mcp.ts': MODULE }), '-o', out]);
  expect(packed.code, packed.stderr).toBe(0);
  // Node 20 has no SQLite of its own, and the workers must not each keep their own sessions.
  if (!process.getBuiltinModule('node:sqlite')) {
    const refused = start(process.execPath, [join(out, 'server.mjs'), '--http', '0', '--workers', '2'], {
      env: { NODE_PATH: '' },
    });
    expect([await refused.exited, refused.stderr]).toEqual([2, expect.stringContaining('needs SQLite')]);
  }
  const env = { KILN_HEAT: '1200', NODE_PATH: repoPath('node_modules') };
  const args = [join(out, 'server.mjs'), '--http', '0', '--workers', '2', '--store', newStore()];
  const server = start(process.execPath, args, { env });
  cleanUp(() => server.stop('SIGKILL'));
  const [, url] = await server.logged(/on 2 workers at (http:\S+)/);
  const call = async (name, what) => (await postModern(url, 'tools/call', { name, arguments: { what } })).body.result;

  expect(textOf(await call('pid'))).not.toBe(textOf(await call('pid')));
  expect((await call('fire', 'glass'))._meta['mcprig/error'].code).toBe('INPUT_INVALID');
  expect(textOf(await call('fire', 'everything'))).toContain('memory limit of 100 MiB');
  for (const kind of CLIENTS) {
    const client = await connect(kind, url);
    expect(textOf(await client.callTool({ name: 'fire', arguments: { what: 'clay' } }))).toBe('clay,1200,false,true');
  }
  expect(await server.stop()).toBe(0);
});
