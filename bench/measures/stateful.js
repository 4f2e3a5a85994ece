// The measures of questions, tasks, listeners, events and sessions. All are over HTTP.
import { EventEmitter, once } from 'node:events';
import { callTool, listen, streamEvents } from '../load/conversations.js';
import { initialize, textOf } from '../load/requests.js';
import { freePort, launch } from '../servers.js';
import { startCpuClock } from '../usage.js';

const LISTENERS = 1000;
const SESSIONS = 10_000;
const WARM_UP_CPU_MS = 2000;

const servesStateful = (feature) => (side) => side.statefulFeatures?.includes(feature);

async function start(side, feature, era = 'modern') {
  const serve = feature === 'events' ? side.serveEvents : side.serveStateful;
  const launchOnce = async () => {
    const port = await freePort();
    return launch(serve({ port }), { era, port });
  };
  if (side.keepsCache) await (await launchOnce()).stop();
  return launchOnce();
}

/** Warms up with `round`, which returns how much it did, and then samples what each of those costs. */
async function sampleRounds(round, startClock, pid) {
  const warmUpCpuMs = startCpuClock(pid);
  while (warmUpCpuMs() < WARM_UP_CPU_MS) await round();
  return {
    async sample() {
      const elapsed = startClock(pid);
      const count = await round();
      return elapsed() / count;
    },
  };
}

function startWallClock() {
  const began = performance.now();
  return () => performance.now() - began;
}

export const timePerConversation = (feature, conversation, { wall = false } = {}) => ({
  unit: 'time',
  rounds: 5,
  appliesTo: servesStateful(feature),
  async open(side, { roundMs }) {
    const { pid, client } = await start(side, feature);
    return sampleRounds(() => client.converse(conversation, roundMs), wall ? startWallClock : startCpuClock, pid);
  },
});

/** Returns a function that resolves when every listener has heard one more update. */
async function openListeners(client, feature = 'listen') {
  const [request, word] = feature === 'events' ? [streamEvents, 'events/event'] : [listen, 'resources/updated'];
  const all = new EventEmitter();
  let heard = 0;
  const hear = () => ++heard % LISTENERS === 0 && all.emit('heard');
  for (let count = 0; count < LISTENERS; count++) await client.stream(request, word, hear);
  return () => once(all, 'heard');
}

/** The server's CPU time for one update to reach every listener. The next is sent only then, so none are joined. */
export const fanOut = (feature = 'listen') => ({
  unit: 'time',
  rounds: 5,
  appliesTo: servesStateful(feature),
  async open(side, { roundMs }) {
    const { pid, client } = await start(side, feature);
    const heardByAll = await openListeners(client, feature);
    async function round() {
      let updates = 0;
      for (const end = performance.now() + roundMs; performance.now() < end; updates++) {
        await Promise.all([heardByAll(), client.send(callTool('touch'))]);
      }
      return updates;
    }
    return sampleRounds(round, startCpuClock, pid);
  },
});

/** How much the heap grows, after a collection, for each of `count` things that `fill` opens. */
const heapFor = (feature, era, count, fill) => ({
  unit: 'heap',
  rounds: 1,
  appliesTo: servesStateful(feature),
  async open(side) {
    const { client } = await start(side, feature, era);
    const heapUsed = async () => Number(textOf(await client.send(callTool('heap'))));
    const before = await heapUsed();
    await fill(client);
    const kilobytes = ((await heapUsed()) - before) / count / 1024;
    return { sample: () => kilobytes };
  },
});

export const heapPerListener = () => heapFor('listen', 'modern', LISTENERS, openListeners);

export const heapPerSession = () =>
  heapFor('sessions', 'legacy', SESSIONS, async (client) => {
    for (let count = 0; count < SESSIONS; count++) await client.send(initialize);
  });
