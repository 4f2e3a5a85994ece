// `npm run bench:crossing -- [bridge]...`: what crosses each bridge. The tables go to stdout, and each failure to stderr.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { mcprigBridge, peerBridges } from './bridges.js';
import { FEATURES, until } from './crossing/features.js';
import { connectHost, overHttp, overStdio } from './crossing/host.js';
import { installPeers } from './install.js';
import { exitOnSignals, startNode, stopAll } from './processes.js';
import { markdownTable } from './report.js';
import { scratchFolder } from './scratch.js';
import { freePort, untilListening } from './servers.js';

const SERVER = fileURLToPath(new URL('crossing/server.js', import.meta.url));
const DEADLINE_MS = 8_000;
/** A bridge on stdio starts within this too, which on a busy machine is slow. */
const CONNECT_MS = 30_000;

const PAIRS = ['legacy', 'modern'].flatMap((host) => ['legacy', 'modern'].map((server) => ({ host, server })));
const labelOf = ({ host, server }) => `${host[0]}${server[0]}`.toUpperCase();

const DIRECTIONS = { toHttp: 'Host on HTTP, server on stdio', toStdio: 'Host on stdio, server on HTTP' };

/** No bridge at all. Every feature must cross it within an era, or the host or the server here is at fault. */
const control = {
  id: 'control',
  toHttp: ({ server, port }) => ({ args: [...server, String(port)] }),
  toStdio: ({ server }) => ({ args: server }),
};

const inTime = (work, ms = DEADLINE_MS) =>
  Promise.race([work, sleep(ms, undefined, { ref: false }).then(() => Promise.reject(new Error('No answer')))]);

let folders = 0;

async function start(bridge, direction, pair, { lingers = false } = {}) {
  const folder = scratchFolder(`crossing-${++folders}`);
  if (lingers) writeFileSync(join(folder, 'linger'), '');
  const port = await freePort();
  const setup = { server: [SERVER, pair.server, folder], era: pair.server, port, url: `http://127.0.0.1:${port}/mcp` };
  if (direction === 'toStdio') await untilListening(startNode(control.toHttp(setup)), port);
  const running = startNode(bridge[direction](setup));
  if (direction === 'toHttp') await untilListening(running, port);
  const transport = direction === 'toHttp' ? overHttp(setup.url, pair.host) : overStdio(running.child);
  return { folder, running, host: await inTime(connectHost(transport, pair.host), CONNECT_MS) };
}

/** After a failure everything is started again, so that one feature cannot spoil the next. */
async function featuresThatCross(bridge, direction, pair) {
  const crossed = [];
  const explain = (what, error) =>
    console.error(
      `${bridge.id} ${direction} ${labelOf(pair)}: ${what}: ${error.message.replace(/\s+/g, ' ').slice(0, 200)}`,
    );
  let started;
  for (const [name, use] of Object.entries(FEATURES)) {
    started ??= await start(bridge, direction, pair).catch((error) => explain('Connecting', error));
    if (!started) break;
    try {
      await inTime(use(started.host, started.folder));
      crossed.push(name);
    } catch (error) {
      explain(name, error);
      started = await stopAll().then(() => undefined);
    }
  }
  await stopAll();
  return crossed;
}

function isOurServer(pid, folder) {
  return existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(folder);
}

/** With a server that keeps running when its input ends. */
async function leavesProcess(bridge, signal) {
  const { folder, running, host } = await start(bridge, 'toHttp', PAIRS[0], { lingers: true });
  await FEATURES.Tools(host);
  running.child.kill(signal);
  const pids = readFileSync(join(folder, 'pids'), 'utf8').match(/\d+/g).map(Number);
  const left = () => pids.filter((pid) => isOurServer(pid, folder));
  await until(() => left().length === 0, 'end', DEADLINE_MS).catch(() => {});
  const survivors = left();
  for (const pid of survivors) process.kill(pid, 'SIGKILL');
  await stopAll();
  return survivors.length > 0;
}

async function columnOf(bridge, direction) {
  const crossed = [];
  for (const pair of PAIRS) crossed.push(await featuresThatCross(bridge, direction, pair));
  const cells = Object.keys(FEATURES).map((name) => {
    const pairs = PAIRS.filter((_, index) => crossed[index].includes(name));
    return [name, pairs.length === PAIRS.length ? 'all' : pairs.map(labelOf).join(' ') || 'none'];
  });
  for (const signal of direction === 'toHttp' ? ['SIGTERM', 'SIGKILL'] : [])
    cells.push([`The server after \`${signal}\``, (await leavesProcess(bridge, signal)) ? 'left running' : 'ended']);
  return new Map(cells);
}

exitOnSignals();
const all = [{ id: 'mcprig', label: 'mcprig', ...mcprigBridge }, ...peerBridges];
const names = process.argv.slice(2);
if (names.some((name) => !all.some(({ id }) => id === name))) {
  console.error(`Usage: npm run bench:crossing -- [bridge]...\n\nBridges: ${all.map(({ id }) => id).join(' ')}`);
  process.exit(2);
}
installPeers();

for (const [direction, title] of Object.entries(DIRECTIONS)) {
  for (const pair of PAIRS.filter(({ host, server }) => host === server))
    if ((await featuresThatCross(control, direction, pair)).length < Object.keys(FEATURES).length)
      throw new Error('A feature does not work even with no bridge.');
  const bridges = all.filter((bridge) => bridge[direction] && (names.length === 0 || names.includes(bridge.id)));
  const columns = [];
  for (const bridge of bridges) columns.push(await columnOf(bridge, direction));
  const rows = [...(columns[0]?.keys() ?? [])].map((name) => [name, ...columns.map((column) => column.get(name))]);
  if (rows.length > 0) console.log(`${markdownTable([[title, ...bridges.map(({ label }) => label)], ...rows])}\n`);
}
console.log('LM is a legacy host with a modern server, and so on. "all" is all four pairs.');
