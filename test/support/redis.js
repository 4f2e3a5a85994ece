import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createClient } from '@redis/client';
import { cleanUp } from './cleanup.js';
import { start, until } from './cli.js';
import { findProgram, freePort } from './programs.js';
import { project } from './project.js';

const REDIS = findProgram('redis-server');

export const hasRedis = REDIS !== undefined;

/** A real Redis on loopback. Unless it is `durable`, it comes back empty from a `kill`. */
export async function startRedis({ durable = false } = {}) {
  const port = await freePort();
  const persistence = durable ? ['--appendonly', 'yes', '--appendfsync', 'always'] : [];
  const args = ['--bind', '127.0.0.1', '--port', port, '--dir', project({}, 'redis'), '--save', '', ...persistence];
  let running;
  const redis = {
    port,
    url: `redis://127.0.0.1:${port}`,
    async start() {
      running = start(REDIS, args.map(String));
      await until(() => running.stdout.includes('Ready to accept connections'));
    },
    kill: () => running.stop('SIGKILL'),
    async send(...command) {
      const client = await createClient({ url: redis.url }).connect();
      return client.sendCommand(command).finally(() => client.destroy());
    },
  };
  await redis.start();
  return redis;
}

/** A way to Redis that can fail for those who use it alone. */
export async function routeTo(redis) {
  const links = new Set();
  let isCut = false;
  const proxy = createServer((near) => {
    if (isCut) return void near.destroy();
    const link = [near, connect(redis.port, '127.0.0.1')];
    links.add(link);
    for (const socket of link) socket.setNoDelay().on('error', () => near.destroy());
    near.pipe(link[1]).pipe(near);
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const route = {
    url: `redis://127.0.0.1:${proxy.address().port}`,
    /** How many have been opened, in all. */
    connections: () => links.size,
    cut() {
      isCut = true;
      for (const socket of [...links].flat()) socket.destroy();
    },
    mend() {
      isCut = false;
    },
    /** The present connections stay open and carry nothing, as when a machine vanishes. New ones work. */
    silence() {
      for (const socket of [...links].flat()) socket.unpipe().resume();
    },
  };
  cleanUp(() => {
    route.cut();
    proxy.close();
  });
  return route;
}
