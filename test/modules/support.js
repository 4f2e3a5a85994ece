import { renameSync, writeFileSync } from 'node:fs';
import { cli } from '../support/cli.js';
import { project } from '../support/project.js';
import { serveStdio, textOf } from '../support/wire.js';

/** Serves a folder on stdio. `text` is a call's text, and `tools` the listed tools by name. */
export function serveFolder(folder, args, options) {
  const server = serveStdio(folder, args, options);
  server.folder = folder;
  server.text = async (name, values) => {
    const { result, error } = await server.modern('tools/call', { name, arguments: values });
    return error ? error.message : textOf(result);
  };
  server.tools = async () => {
    const { tools } = (await server.modern('tools/list')).result;
    return Object.fromEntries(tools.map((tool) => [tool.name, tool]));
  };
  return server;
}

export const serveFiles = (files, args, options) => serveFolder(project(files), args, options);

/** Runs a server that is expected not to start. */
export const startFiles = (files, args = [], options = {}) => cli(['serve', project(files), ...args], options);

export const errorOf = (result) => result._meta?.['mcprig/error'];

/** Saves as editors do, by putting a new file in the old one's place. */
export function saveAtomically(path, text) {
  writeFileSync(`${path}~`, text);
  renameSync(`${path}~`, path);
}
