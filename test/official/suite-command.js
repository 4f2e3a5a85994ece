import fs from 'node:fs';
import { repoPath } from '../support/project.js';

const HOOKS = new URL('node-20-hooks.js', import.meta.url).href;
const REGISTER = `data:text/javascript,import { register } from 'node:module'; register(${JSON.stringify(HOOKS)});`;

/** What Node takes to run the official suite. */
export const SUITE_ARGS = [
  ...(fs.globSync ? [] : ['--import', REGISTER]),
  repoPath('node_modules/@modelcontextprotocol/conformance/dist/index.js'),
];
