// Runs mcprig on one set-up and prints what each command reported, as JSON. `run.js` starts this in a network
// namespace, with a scratch folder as the home and working folder.
//   node isolated.js <set-up> <mcprig.js> <command and flags>…
// A command after the word `proxy` is run through `mcprig proxy`.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { PORT, SETUPS } from './servers.js';

const START_MS = 120_000;
const PROXY_PORT = '3918';

const [name, cli, ...commands] = process.argv.slice(2);
const { command, env, url, token } = SETUPS.find((setup) => setup.name === name);
Object.assign(process.env, env);

function isListening(port) {
  const socket = connect(port, 'localhost');
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

async function listen(words, port) {
  const server = spawn(words[0], words.slice(1), { stdio: ['pipe', 'ignore', 'ignore'] });
  for (const deadline = Date.now() + START_MS; !(await isListening(port)); await sleep(100))
    if (server.exitCode !== null || Date.now() > deadline) throw new Error(`${words.join(' ')} does not listen.`);
}

const direct = url ? [url, ...(token ? ['-H', `Authorization: Bearer ${token}`] : [])] : ['--', ...command];

function mcprig(words, target = direct) {
  const began = performance.now();
  const { status, stdout } = spawnSync(process.execPath, [cli, ...words.split(' '), '--json', ...target], {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  return { exitCode: status, ms: Math.round(performance.now() - began), report: JSON.parse(stdout) };
}

/** The proxy serves the transport that the server does not. */
async function proxied() {
  const proxy = [process.execPath, cli, 'proxy'];
  if (url) return ['--', ...proxy, ...direct];
  await listen([...proxy, '--http', PROXY_PORT, ...direct], PROXY_PORT);
  return [`http://127.0.0.1:${PROXY_PORT}/mcp`];
}

execFileSync('ip', ['link', 'set', 'lo', 'up']);
if (url) await listen(command, PORT);
const runs = {};
for (const words of commands) {
  const [first, ...rest] = words.split(' ');
  runs[first] = first === 'proxy' ? mcprig(rest.join(' '), await proxied()) : mcprig(words);
}
// This is the first process of its PID namespace, so its exit ends the server too.
process.stdout.write(JSON.stringify(runs), () => process.exit());
