// `npm run soak -- [duration] [--proxy]`: a cluster on each store, or a proxy to each era, under mixed load and trouble.
// Exits 1 if anything goes wrong.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { constants, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram } from '../test/support/programs.js';
import { startRedis } from './soak/processes.js';
import { soakProxy } from './soak/proxy.js';
import { ERAS, soak } from './soak/run.js';

const isProxy = process.argv.includes('--proxy');
const [duration = '10m'] = process.argv.slice(2).filter((word) => word !== '--proxy');
const [, amount, unit] = /^([1-9]\d*)(s|m)$/.exec(duration) ?? [];
if (!amount) {
  console.error(
    'Usage: npm run soak -- [duration] [--proxy]\n\nThe duration is written like 30s or 10m, which is the default.',
  );
  process.exit(2);
}
const durationMs = amount * (unit === 'm' ? 60_000 : 1_000);
const WIND_DOWN_MS = 120_000;

const scratch = mkdtempSync(join(tmpdir(), 'mcprig-soak-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
// A signal alone would skip the exit listeners that end the servers and remove the scratch folder.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(128 + constants.signals[signal]));
setTimeout(() => {
  console.error('FAULT The run did not end by itself.');
  process.exit(1);
}, durationMs + WIND_DOWN_MS).unref();

// Every process inherits this. Nothing else is left in it, such as a proxy or a store of the user's.
for (const name of Object.keys(process.env)) if (!/^(PATH|SystemRoot|CI)$/i.test(name)) delete process.env[name];
Object.assign(process.env, { HOME: scratch, MCPRIG_HOME: join(scratch, 'home') });

function folderFor(name) {
  mkdirSync(join(scratch, name));
  return join(scratch, name);
}

async function soakStores() {
  const redisProgram = findProgram('redis-server');
  const redis = redisProgram && (await startRedis(redisProgram, scratch));
  const stores = Object.entries({ SQLite: join(scratch, 'store.db'), ...(redis && { Redis: redis.url }) });
  const reports = await Promise.all(
    stores.map(([name, store]) => soak({ name, store, folder: folderFor(name), durationMs })),
  );
  await redis?.stop('SIGTERM');
  return reports;
}

const soakProxies = () => Promise.all(ERAS.map((era) => soakProxy({ era, folder: folderFor(era), durationMs })));

const reports = await (isProxy ? soakProxies() : soakStores());
for (const { name, figures, faults } of reports) {
  console.log(name);
  for (const [label, figure] of Object.entries(figures)) console.log(`  ${label.padEnd(16)} ${figure}`);
  for (const fault of faults) console.log(`  FAULT ${fault}`);
}
const isClean = reports.every(({ faults }) => faults.length === 0);
console.log(
  `${isClean ? 'Clean' : 'Not clean'} after ${amount}${unit}, at a load average of ${loadavg()[1].toFixed(1)}.`,
);
process.exitCode = isClean ? 0 : 1;
