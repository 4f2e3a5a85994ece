// The reference server on stdio: `node stdio.js [fault]`, where the fault is named after the check that catches it.
import { unchanging, untagged } from '../faults.js';
import { error, ok } from './features.js';
import { core } from './reference.js';

const fault = process.argv[2];
let isDiscovered = false;

/** Faults that tie something to the process. */
const STATEFUL = {
  'stateless.first-request'(c) {
    isDiscovered ||= c.method === 'server/discover';
    return c.modern && !isDiscovered ? error(-32600) : undefined;
  },
  'stateless.any-connection': (c) => pagedBy(String(process.pid), c),
  'stateless.same-lists': (c) =>
    c.method === 'prompts/list' ? ok({ prompts: [{ name: `p${process.pid}` }] }) : undefined,
};

function pagedBy(own, { method, params: { cursor } }) {
  if (method !== 'tools/list') return undefined;
  return cursor === undefined ? ok({ tools: [], nextCursor: own }) : cursor === own ? ok({ tools: [] }) : error(-32602);
}

/** Ways to treat a second handshake. The first agrees to any version, which only a new process can show. */
let firstHandshake;
const HANDSHAKES = {
  async 'keeps-version'(c, next) {
    if (c.method !== 'initialize') return next();
    firstHandshake ??= ok({ ...(await next()).result, protocolVersion: c.params.protocolVersion });
    return firstHandshake;
  },
  async 'refuses-second-handshake'(c, next) {
    if (c.method !== 'initialize') return next();
    if (firstHandshake) return error(-32600);
    firstHandshake = await next();
    return firstHandshake;
  },
};

/** A legacy server that answers any other version with its oldest. */
const speaking =
  (...versions) =>
  ({ modern, method, params }) => {
    if (method === 'initialize' && !versions.includes(params.protocolVersion)) params.protocolVersion = versions[0];
    return modern ? error(-32601) : undefined;
  };

const OTHERS = {
  'oldest-only': speaking('2024-11-05'),
  'offers-oldest': speaking('2024-11-05', '2025-06-18'),
  'legacy-only': (c) => (c.modern ? error(-32601) : undefined),
  'events.cancel': (c) => (c.method === 'notifications/cancelled' ? { status: 202 } : undefined),
  untagged: unchanging(untagged),
};

const take = core({ fault: { ...STATEFUL, ...HANDSHAKES, ...OTHERS }[fault] });
const emit = (message) => process.stdout.write(`${JSON.stringify(message)}\n`);

async function handle(line) {
  const isList = line.includes('"prompts/list"');
  if (fault === 'hangs' || (fault === 'stalls' && line.includes('/list"'))) return;
  if (fault === 'server.survives' && isList) throw new Error(`No prompts for ${process.env.API_KEY}`);
  if (fault === 'jsonrpc.survives-malformed') JSON.parse(line);
  if (fault === 'complains' && line.includes('"method":7')) {
    console.log('Bad line');
    emit({ jsonrpc: '2.0', method: 'notifications/message', params: { level: 'bad' } });
  }
  if (fault === 'server.rate-limit' && isList) {
    const flood = `${JSON.stringify({ jsonrpc: '2.0', method: 'notifications/message', params: { level: 'info', data: 1 } })}\n`;
    const pour = () => process.stdout.write(flood.repeat(1_000), pour);
    return pour();
  }
  const { response } = await take(line, { emit });
  if (response) emit(response);
}

if (fault === 'stdio.clean-stdout') console.log('\u001b[2JServer started');
if (fault === 'stdio.utf8') {
  const greeting = '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"café"}}\n';
  process.stdout.write(Buffer.from(greeting, 'latin1'));
}
if (fault === 'says-goodbye') process.stdin.on('end', () => console.log('Goodbye'));
if (fault === 'stdio.exits-on-eof') setInterval(() => {}, 1_000);

let rest = '';
if (fault !== 'stdio.split-writes') process.stdin.setEncoding('utf8');
process.stdin.on('data', (chunk) => {
  // Whatever is written while it is busy reaches it as one chunk.
  if (fault === 'stdio.split-writes' && chunk.includes('initialized'))
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200);
  const lines = (rest + chunk).split('\n');
  rest = lines.pop();
  const isJoined = fault === 'stdio.joined-writes' && lines.length >= 3;
  for (const line of isJoined ? lines.slice(0, 1) : lines) handle(line);
});
