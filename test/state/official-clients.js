import * as sdk2 from '@modelcontextprotocol/client';
import { StdioClientTransport as Stdio2 } from '@modelcontextprotocol/client/stdio';
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as Stdio1 } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport as Http1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import * as types1 from '@modelcontextprotocol/sdk/types.js';
import { cleanUp } from '../support/cleanup.js';
import { BIN } from '../support/cli.js';
import { accept, CAN_ANSWER, DESK, EFFECTS, newStore } from './desk.js';

export const INFO = { name: 'test', version: '1' };

export function fillIn({ mode, requestedSchema }) {
  if (mode === 'url') return { action: 'accept' };
  const [[name, { type }]] = Object.entries(requestedSchema.properties);
  return accept({ [name]: { boolean: true, string: 'Ada', number: 36 }[type] });
}

const ANSWERS = [
  ['elicitation/create', types1.ElicitRequestSchema, ({ params }) => fillIn(params)],
  [
    'sampling/createMessage',
    types1.CreateMessageRequestSchema,
    () => ({ role: 'assistant', model: 'test', content: { type: 'text', text: 'Hello' } }),
  ],
  ['roots/list', types1.ListRootsRequestSchema, () => ({ roots: [{ uri: 'file:///project' }] })],
];

export const CLIENTS = ['client 2, modern', 'client 2, legacy', 'sdk 1'];

/** An official client that answers every question: at `url`, or without one on a stdio server of its own. */
export async function connect(kind, url, { answers = true, transport } = {}) {
  const isOld = kind === 'sdk 1';
  const versionNegotiation = { mode: kind.endsWith('modern') ? { pin: '2026-07-28' } : 'legacy' };
  const client = new (isOld ? Client1 : sdk2.Client)(INFO, { capabilities: CAN_ANSWER, versionNegotiation });
  if (answers)
    for (const [method, schema, answer] of ANSWERS) client.setRequestHandler(isOld ? schema : method, answer);
  const [Http, Stdio] = isOld ? [Http1, Stdio1] : [sdk2.StreamableHTTPClientTransport, Stdio2];
  const command = { command: process.execPath, args: [BIN, 'serve', DESK, '--store', newStore()], stderr: 'ignore' };
  await client.connect(
    url ? new Http(new URL(url), transport) : new Stdio({ ...command, env: { ...process.env, EFFECTS } }),
  );
  cleanUp(() => client.close());
  return client;
}
