// Starts a packed server on workerd, Bun or Deno.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { cli, NO_PRELOAD, start, until } from '../support/cli.js';
import { freePort } from '../support/programs.js';
import { project, repoPath } from '../support/project.js';

const programOf = (name) => repoPath(`test/runtimes/node_modules/.bin/${name}`);

/** Without them their tests are skipped, except in CI, where they fail. */
export const hasRuntimes = ['workerd', 'bun', 'deno'].every((name) => existsSync(programOf(name)));
if (!hasRuntimes && process.env.CI === 'true')
  throw new Error('workerd, Bun or Deno is missing. .ci/run installs them.');
if (!hasRuntimes)
  process.stderr.write('Skipping the tests that need workerd, Bun and Deno. Run: npm ci --prefix test/runtimes\n');

/** The folder that `pack` wrote. */
export async function packed(path, ...flags) {
  const out = join(project(), 'out');
  const { code, stderr } = await cli(['pack', path, '-o', out, ...flags]);
  expect(code, stderr).toBe(0);
  return out;
}

export const run = (name, args, { env, cwd } = {}) =>
  start(programOf(name), args, {
    cwd,
    env: { ...NO_PRELOAD, DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1', DENO_DIR: project(), NO_COLOR: '1', ...env },
  });

/** With the date that the manual gives. It can reach only loopback. */
export const workerdConfig = (
  port,
  variables,
  { flags = [], kvPort } = {},
) => `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      modules = [(name = "index.mjs", esModule = embed "index.mjs")],
      compatibilityDate = "2026-11-17",
      compatibilityFlags = ${JSON.stringify(flags)},
      bindings = [${Object.entries(variables).map(([name, text]) => `(name = "${name}", text = ${JSON.stringify(text)})`)}${kvPort ? '(name = "KV", kvNamespace = "kv")' : ''}],
    )),
    ${kvPort ? `(name = "kv", external = (address = "127.0.0.1:${kvPort}", http = ())),` : ''}
    (name = "internet", network = (allow = ["local"])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
);`;

const STARTS = {
  workerd(cwd, port, variables, options) {
    writeFileSync(join(cwd, `${port}.capnp`), workerdConfig(port, variables, options));
    return run('workerd', ['serve', `${port}.capnp`], { cwd });
  },
  // By itself, `bun index.mjs` would listen on every address.
  bun(cwd, port, env) {
    const code = `import worker from './index.mjs'; Bun.serve({ ...worker, hostname: '127.0.0.1', port: ${port} });`;
    return run('bun', ['--eval', code], { cwd, env });
  },
  deno: (cwd, port, env) =>
    run('deno', ['serve', '--allow-env', '--allow-net', '--host', '127.0.0.1', '--port', port, 'index.mjs'], {
      cwd,
      env,
    }),
};

export const RUNTIMES = Object.keys(STARTS);

/** A process of its own, with its `url`. */
export async function serveOn(runtime, out, variables, options) {
  const port = String(await freePort());
  const server = STARTS[runtime](out, port, variables, options);
  server.url = `http://127.0.0.1:${port}/mcp`;
  await until(() => server.child.exitCode !== null || fetch(server.url).then(Boolean, () => false), 50);
  expect(server.child.exitCode, server.stderr).toBeNull();
  return server;
}
