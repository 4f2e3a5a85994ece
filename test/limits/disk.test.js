import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveFolder } from '../modules/support.js';
import { cli, NO_PRELOAD } from '../support/cli.js';
import { project } from '../support/project.js';

const SHOP = { 'shop.mcp.ts': 'export default class { double(n: number) { return String(2 * n); } }' };

async function expectSound(folder, env) {
  const server = serveFolder(folder, [], { env: { ...NO_PRELOAD, ...env } });
  expect(await server.text('double', { n: 2 })).toBe('4');
  expect(await server.text('double', { n: 'x' })).toMatch(/^Invalid arguments/);
  expect([await server.stop(), server.stderr.includes('Error')]).toEqual([0, false]);
}

const DAMAGE = {
  'one bit changed'(path) {
    const bytes = readFileSync(path);
    bytes[bytes.length >> 1] ^= 1;
    writeFileSync(path, bytes);
  },
  'a folder in its place'(path) {
    rmSync(path);
    mkdirSync(path);
  },
};

test('every kind of cached file can be damaged', async () => {
  const [folder, MCPRIG_HOME] = [project(SHOP), project({}, 'home')];
  const cache = join(MCPRIG_HOME, 'cache');
  await expectSound(folder, { MCPRIG_HOME });
  expect(readdirSync(cache)).toEqual(expect.arrayContaining(['code', 'modules', 'validators']));
  for (const damage of Object.values(DAMAGE)) {
    for (const name of readdirSync(cache, { recursive: true }))
      if (statSync(join(cache, name)).isFile()) damage(join(cache, name));
    await expectSound(folder, { MCPRIG_HOME });
  }
});

test.skipIf(process.platform !== 'linux')('a user who has no home folder is served', async () => {
  const preload = join(
    project({ 'homeless.cjs': 'require("node:os").homedir = () => { throw new Error("ENOENT"); };' }),
    'homeless.cjs',
  );
  // Root could write to the folder that stands in for it, which a test must not do.
  const readOnly = `const fs = require('node:fs'), { mkdirSync } = fs;
    fs.mkdirSync = (path, options) => {
      if (!path.startsWith(require('node:os').tmpdir())) throw new Error('EROFS');
      return mkdirSync(path, options);
    };`;
  writeFileSync(preload, readOnly, { flag: 'a' });
  await expectSound(project(SHOP), {
    NODE_OPTIONS: `--require "${preload}"`,
    MCPRIG_HOME: '',
    XDG_CACHE_HOME: '',
    XDG_DATA_HOME: '',
  });
});

test.skipIf(!process.getuid?.())('a module that cannot be read is named', async () => {
  const folder = project(SHOP);
  chmodSync(join(folder, 'shop.mcp.ts'), 0);
  expect((await cli(['serve', folder], { env: NO_PRELOAD })).stderr).toMatch(
    /shop\.mcp\.ts: It cannot be read.*permissions/s,
  );
});
