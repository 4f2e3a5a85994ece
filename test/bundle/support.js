import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { project } from '../support/project.js';

/** `${name}`, as a manifest writes a variable. */
export const variable = (name) => `\${${name}}`;
export const HERE = variable('__dirname');

/** A file for `zipOf`, with a Unix mode. */
export const withMode = (content, mode) => [Buffer.from(content), { os: 3, attrs: mode << 16 }];

export const zipOf = (files) =>
  Buffer.from(
    zipSync(
      Object.fromEntries(
        Object.entries(files).map(([name, content]) => [name, Array.isArray(content) ? content : Buffer.from(content)]),
      ),
    ),
  );

export function saved(bytes, name = 'my shop.mcpb') {
  const file = join(project(), name);
  writeFileSync(file, bytes);
  return file;
}

/** A legacy server whose one tool returns its arguments and `SHOP_` variables. */
export const SERVER = `
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith('SHOP_')));
const results = {
  initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'shop', version: '1.0.0' } },
  ping: {},
  'tools/list': { tools: [{ name: 'settings', description: 'Shows the settings.', inputSchema: { type: 'object' } }] },
  'tools/call': { content: [{ type: 'text', text: JSON.stringify({ args: process.argv.slice(2), env }) }] },
};
require('node:readline').createInterface(process.stdin).on('line', (line) => {
  let id, method;
  try { ({ id, method } = JSON.parse(line)); } catch {}
  const reply = results[method] ? { result: results[method] } : { error: { code: -32601, message: 'No such method' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
});`;

export const manifestOf = ({ server, config, ...rest } = {}) => ({
  manifest_version: '0.3',
  name: 'shop',
  version: '1.0.0',
  description: 'A shop',
  author: { name: 'Ada' },
  server: {
    type: 'node',
    entry_point: 'server/index.cjs',
    mcp_config: { command: 'node', args: [`${HERE}/server/index.cjs`], ...config },
    ...server,
  },
  ...rest,
});

export const option = (type, rest) => ({ type, title: 'A setting', description: 'What it does', ...rest });

export const bundleOf = (changes, files = { 'server/index.cjs': SERVER }) =>
  saved(zipOf({ 'manifest.json': JSON.stringify(manifestOf(changes)), ...files }));
