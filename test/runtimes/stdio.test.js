import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { untilOutput } from '../support/cli.js';
import { project } from '../support/project.js';
import { modernRequest, textOf } from '../support/wire.js';
import { hasRuntimes, packed, run } from './runtimes.js';

const NOISY = `import { execSync } from 'node:child_process';
import { log } from 'node:console';
import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { Worker } from 'node:worker_threads';

console.log('noise: top level');

async function talk() {
  for (const name of ['log', 'info', 'debug', 'dir', 'group', 'count']) console[name]('noise: ' + name);
  console.table(['noise: table']);
  process.stdout.write('noise: stdout\\n');
  writeSync(1, 'noise: descriptor\\n');
  execSync('echo noise: child', { stdio: 'inherit' });
  // On Deno these two cannot be patched.
  (globalThis.Deno ? console.error : log)('noise: imported');
  await once(new Worker(\`console.\${globalThis.Deno ? 'error' : 'log'}('noise: thread')\`, { eval: true }), 'exit');
  if (globalThis.Bun) await Bun.write(Bun.stdout, 'noise: own\\n');
  else Deno.stdout.writeSync(Buffer.from('noise: own\\n'));
  return 'x'.repeat(2 ** 21);
}

export const tools = [{ name: 'talk', run: talk }];`;

const NOISES = 'top level,log,info,debug,dir,group,count,table,imported,stdout,descriptor,child,thread,own'.split(',');

describe.skipIf(!hasRuntimes)('a server that is packed for Node', () => {
  let file;
  beforeAll(async () => {
    file = join(await packed(project({ 'noisy.mcp.js': NOISY })), 'server.mjs');
  });

  test.each([['bun'], ['deno', 'run', '--allow-all']])('keeps stdout for the protocol on %s', async (name, ...args) => {
    const server = run(name, [...args, file]);
    server.child.stdin.write(`${JSON.stringify(modernRequest('tools/call', { name: 'talk' }))}\n`);
    await untilOutput(server.child.stdout, () => server.stdout.endsWith('}\n'));
    server.child.stdin.end();
    expect(await server.exited, server.stderr).toBe(0);
    expect(server.stdout.match(/noise.*/g)).toBeNull();
    expect(textOf(JSON.parse(server.stdout).result).length).toBe(2 ** 21);
    expect(NOISES.filter((noise) => !server.stderr.includes(`noise: ${noise}`))).toEqual([]);
  });
});
