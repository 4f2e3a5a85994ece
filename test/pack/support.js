import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { connect } from 'mcprig/client';
import { expect } from 'vitest';
import { cleanUp } from '../support/cleanup.js';
import { cli, start } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';

/** A project that has these of our own packages installed. */
export function projectWith(packages, files, name) {
  const folder = project(files, name);
  for (const each of packages) {
    const link = join(folder, 'node_modules', each);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(repoPath(each === 'mcprig' ? '' : `node_modules/${each}`), link, 'junction');
  }
  return folder;
}

export const tryPack = async (path, flags = [], { out = join(project(), 'out'), ...options } = {}) => ({
  out,
  ...(await cli(['pack', path, '-o', out, '--json', ...flags], options)),
});

export async function packed(...args) {
  const result = await tryPack(...args);
  expect(result.json.ok, result.stdout).toBe(true);
  return result;
}

/** Each file under a folder, as text that keeps every byte. */
export const treeOf = (folder) =>
  Object.fromEntries(
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .map((path) => [relative(folder, path).replaceAll('\\', '/'), readFileSync(path, 'latin1')]),
  );

export const startPacked = (out, args = [], options = {}) =>
  start(process.execPath, [join(out, 'server.mjs'), ...args], { cwd: project(), ...options });

/** A client of the packed server. `stderr()` is the server's. */
export async function connectPacked(out, { args = [], env, ...options } = {}) {
  let stderr = '';
  const onStart = (child) =>
    child.stderr.on('data', (text) => {
      stderr += text;
    });
  const target = { command: process.execPath, args: [join(out, 'server.mjs'), ...args], env, cwd: project(), onStart };
  const client = await connect(target, { era: 'modern', ...options });
  cleanUp(() => client.close());
  const text = async (name, args = {}) => (await client.callTool(name, args)).content[0].text;
  return { client, text, stderr: () => stderr };
}

/** The files of an installed package. */
export const packageOf = (name, files, fields) =>
  Object.fromEntries(
    Object.entries({ 'package.json': JSON.stringify({ name, version: '2.1.0', ...fields }), ...files }).map(
      ([file, text]) => [`node_modules/${name}/${file}`, text],
    ),
  );
