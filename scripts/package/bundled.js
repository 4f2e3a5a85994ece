// Bundles the applications in consumers/ with esbuild's default settings, and runs them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { httpServer } from './consumers/server.js';

/** `installation` has mcprig in its node_modules. `bare` has no node_modules in or above it. */
export async function checkBundledConsumers({ installation, bare, format, run }) {
  const sources = join(installation, `consumers-${format}`);
  cpSync(join(import.meta.dirname, 'consumers'), sources, { recursive: true });
  const extension = format === 'esm' ? '.mjs' : '.cjs';
  const { warnings } = await build({
    entryPoints: ['client.js', 'handler.js', 'vendor.js'].map((name) => join(sources, name)),
    bundle: true,
    platform: 'node',
    format,
    outdir: bare,
    outExtension: { '.js': extension },
  });
  assert.deepEqual(warnings, []);

  const site = httpServer().listen(0, '127.0.0.1');
  await once(site, 'listening');
  const targets = [
    { command: process.execPath, args: [join(import.meta.dirname, 'consumers/server.js')] },
    { url: `http://127.0.0.1:${site.address().port}/mcp` },
  ];
  try {
    for (const target of targets)
      assert.equal(await run(bare, process.execPath, `client${extension}`, JSON.stringify(target)), 'validated\n');
  } finally {
    site.close();
  }

  assert.equal(await run(bare, process.execPath, `vendor${extension}`), 'loaded\n');

  const handler = `handler${extension}`;
  const serveFrom = async (folder) =>
    JSON.parse(await run(folder, process.execPath, handler, join(sources, 'shop.mcp.ts')));
  const { code, fix } = await serveFrom(bare);
  assert.equal(code, 'library.not-installed');
  assert.match(fix, /^Install the mcprig/);
  cpSync(join(bare, handler), join(installation, handler));
  assert.deepEqual(await serveFrom(installation), { total: 2, refused: 'INPUT_INVALID' });
}
