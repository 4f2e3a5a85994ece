// Starts a side's server and connects the load generator for its transport.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectHttp } from './load/http.js';
import { callEcho } from './load/requests.js';
import { connectStdio } from './load/stdio.js';
import { startNode } from './processes.js';

export async function freePort() {
  const holder = createServer().listen(0, '127.0.0.1');
  await once(holder, 'listening');
  const { port } = holder.address();
  await once(holder.close(), 'close');
  return port;
}

async function isReady(port, healthPath) {
  try {
    if (healthPath) return (await fetch(`http://127.0.0.1:${port}${healthPath}`)).ok;
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    socket.destroy();
    return true;
  } catch {
    return false;
  }
}

export async function untilListening(server, port, healthPath) {
  let ended = false;
  server.ended.then(() => {
    ended = true;
  });
  server.child.stdout.resume();
  while (!(await isReady(port, healthPath))) {
    if (ended) throw server.exitError();
    await sleep(20);
  }
}

/** A crash first shows as a broken connection, when it is the server's own last words that explain it. */
async function throwCause(server, error) {
  throw await Promise.race([server.ended.then(server.exitError), sleep(200, error)]);
}

/** Runs a command as a server, on HTTP if given a port, and returns `{ pid, client, stop }` once it can be called. */
export async function launch(command, { era, port }) {
  const server = startNode(command);
  if (port) await untilListening(server, port, command.healthPath);
  const client = await (port ? connectHttp(port, era, command.headers) : connectStdio(server, era));
  const load = (...args) => client.load(...args).catch((error) => throwCause(server, error));
  return { pid: server.child.pid, client: { ...client, load }, stop: server.stop };
}

/** Starts a side's server with a warm cache, if it keeps one, and has it answer one call. */
export async function startServer(side, { transport, era, toolCount = 1 }) {
  async function start() {
    const port = transport === 'http' ? await freePort() : undefined;
    const server = await launch(await side.serve({ toolCount, port }), { era, port });
    await server.client.send(callEcho({ toolCount }));
    return server;
  }
  if (side.keepsCache) await (await start()).stop();
  return start();
}
