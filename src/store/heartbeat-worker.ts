// Sends heartbeats from its own thread and connection, so that a blocked event loop still sends them.
import { setTimeout as sleep } from 'node:timers/promises';
import { workerData } from 'node:worker_threads';
import { BEAT_EVERY_MS, Heartbeat } from './heartbeat.ts';
import { SharedStore, type StoreLocation } from './shared.ts';

async function beatForEver({ location, instance }: { location: StoreLocation; instance: string }): Promise<never> {
  const heartbeat = new Heartbeat(new SharedStore(location));
  for (;;) await Promise.allSettled([heartbeat.beat(instance), sleep(BEAT_EVERY_MS)]);
}

void beatForEver(workerData);
