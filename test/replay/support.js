import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { EVERYTHING as SCRIPT, targetWords } from '../client/servers.js';
import { cli, startCli } from '../support/cli.js';
import { project, repoPath } from '../support/project.js';

export const EVERYTHING = ['--require', repoPath('test/replay/fixtures/quick-research.cjs'), SCRIPT];
export const SHOP = repoPath('test/replay/fixtures/shop.mcp.ts');

export const newFile = (name = 'talk.jsonl') => join(project(), name);
export const read = (file) => readFileSync(file, 'utf8');
export const linesOf = (file) =>
  read(file)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

export function copyOf(file) {
  const copy = newFile();
  copyFileSync(file, copy);
  return copy;
}

/** Starts a command that listens on a free port, and adds its `url`. */
export async function listening([command, ...args], options) {
  const running = startCli([command, '--http', '0', ...args], options);
  [, running.url] = await running.logged(/ at (http:[^\s"]+)[\s"]/);
  return running;
}

export const replay = (files, target, flags = [], options = {}) =>
  cli(['replay', ...[files].flat(), '--json', ...flags, ...targetWords(target)], options);

export const ALL = ['--allow-calls', 'all'];

export const findingsOf = ({ json }) =>
  json.checks?.filter(({ status }) => status === 'fail' || status === 'warn') ?? json;
export const differencesOf = ({ json }) => json.sections?.flatMap(({ data }) => data.differences) ?? [json.error];
export const pathsOf = (run) =>
  differencesOf(run).map(({ method, subject = method, path, message }) => message ?? `${subject}#${path}`);

export function expectClean(run) {
  expect(findingsOf(run)).toEqual([]);
  expect(run.code).toBe(0);
}

const GREETING = {
  protocolVersion: '2025-11-25',
  capabilities: { tools: {} },
  serverInfo: { name: 'scripted', version: '1' },
};

const HANDSHAKE = [
  {
    client: {
      id: 0,
      method: 'initialize',
      params: {
        protocolVersion: '2025-11-25',
        capabilities: { elicitation: {} },
        clientInfo: { name: 'test', version: '1' },
      },
    },
  },
  { server: { id: 0, result: GREETING } },
  { client: { method: 'notifications/initialized' } },
];

export const text = (value) => ({ content: [{ type: 'text', text: value }] });
export const call = (id, name, args = {}) => ({
  client: { id, method: 'tools/call', params: { name, arguments: args } },
});
export const answer = (id, result) => ({ server: { id, result: typeof result === 'string' ? text(result) : result } });

const framed = (frame) => (typeof frame === 'object' ? { jsonrpc: '2.0', ...frame } : frame);

/** What the client of these events writes to a server's stdin, after a handshake. */
export const inputOf = (events) =>
  [...HANDSHAKE, ...events].flatMap(({ client }) => (client ? `${JSON.stringify(framed(client))}\n` : [])).join('');

/** A recording of a legacy session, written from the format's specification. */
export function recordingOf(events, file = newFile()) {
  const lines = [...HANDSHAKE, ...events].map(({ client, server, at }, index) => ({
    in: 'a',
    at: at ?? index,
    client: framed(client),
    server: framed(server),
  }));
  const opening = { recording: 1, conversation: 'a', transport: 'stdio' };
  writeFileSync(file, [opening, ...lines].map((line) => `${JSON.stringify(line)}\n`).join(''));
  return file;
}

/** A legacy server on stdio whose tools are the functions in `source`, an object literal. */
export const scripted = (source) => [repoPath('test/replay/fixtures/scripted.js'), source];
