// A legacy server with several faults. `--hang` never answers tools/list, and `--lock FILE` allows only one copy.
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [flag, path] = process.argv.slice(2);
const log = (line) => process.env.LOG && appendFileSync(process.env.LOG, `${line}\n`);
if (flag === '--lock') {
  writeFileSync(path, '', { flag: 'wx' });
  process.on('exit', () => rmSync(path));
}
log(`start ${process.pid}`);

const MARKUP = '<img src=x onerror=alert(1)>';
const tools = [
  { name: 'look', description: 'Looks.', inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } },
  { name: 'wipe', description: 'Wipes.', inputSchema: { type: 'object', properties: { what: { type: 'text' } } } },
];

const RESULTS = {
  initialize: () => ({
    protocolVersion: '2025-11-25',
    capabilities: { tools: {} },
    serverInfo: { name: 'broken', version: '1' },
  }),
  ping: () => ({}),
  'tools/list'() {
    console.log(`Listing for ${process.env.API_KEY} ${MARKUP}`);
    return { tools };
  },
  'tools/call'({ name } = {}) {
    log(`call ${name}`);
    return { content: [{ type: 'text', text: MARKUP }] };
  },
};

createInterface({ input: process.stdin }).on('line', (line) => {
  let message;
  try {
    message = JSON.parse(line);
  } catch {}
  const { id, method, params } = message ?? {};
  if (id === undefined) return;
  if (flag === '--hang' && method === 'tools/list') return log(`hang ${process.pid}`);
  const outcome = RESULTS[method]
    ? { result: RESULTS[method](params ?? {}) }
    : { error: { code: -32000, message: 'What?' } };
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...outcome }));
});
