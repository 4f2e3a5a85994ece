// `record` and `replay`. The server behind them is the floor's, so that their own cost shows.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { callEcho } from '../load/requests.js';
import { startNode } from '../processes.js';
import { scratchFolder } from '../scratch.js';
import { freePort, launch } from '../servers.js';
import { floor, mcprig, mcprigBin } from '../sides.js';

const era = 'modern';
const WARM_UP_CALLS = 10_000;
const CALLS_A_SAMPLE = 1_000;

const floorOnStdio = ['--', process.execPath, ...floor.serve({ toolCount: 1 }).args];
const record = (file, ...rest) => ({ args: [mcprigBin, 'record', '-o', file, ...rest] });
const median = (samples) => samples.toSorted((a, b) => a - b)[samples.length >> 1];
const appliesTo = (side) => side === mcprig;

async function directAndProxied(transport) {
  const file = join(scratchFolder('recordings'), `${transport}.jsonl`);
  if (transport === 'stdio')
    return [await launch(floor.serve({ toolCount: 1 }), { era }), await launch(record(file, ...floorOnStdio), { era })];
  const port = await freePort();
  const direct = await launch(floor.serve({ toolCount: 1, port }), { era, port });
  const proxyPort = await freePort();
  const proxy = record(file, `http://127.0.0.1:${port}/mcp`, '--http', String(proxyPort));
  return [direct, await launch(proxy, { era, port: proxyPort })];
}

/** The median round trip through the proxy less that without it, one call at a time and in turns. */
export const proxyLatency = (transport) => ({
  unit: 'time',
  rounds: 7,
  appliesTo,
  async open() {
    const servers = await directAndProxied(transport);
    const request = callEcho();
    async function sample(calls = CALLS_A_SAMPLE) {
      const times = [[], []];
      for (let call = 0; call < 2 * calls; call++) {
        const start = performance.now();
        await servers[call % 2].client.send(request);
        times[call % 2].push(performance.now() - start);
      }
      return median(times[1]) - median(times[0]);
    }
    await sample(WARM_UP_CALLS);
    return { sample };
  },
});

/** Made by `record` itself, each call sent after the answer to the last. */
async function recordingOf(exchanges) {
  const file = join(scratchFolder('recordings'), `${exchanges}.jsonl`);
  if (existsSync(file)) return file;
  const { client, stop } = await launch(record(file, ...floorOnStdio), { era });
  for (let call = 0; call < exchanges; call++) await client.send(callEcho({ text: `Hello, number ${call}` }));
  await stop();
  return file;
}

const PRINT_PEAK = 'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';

async function openReplay(exchanges) {
  const file = await recordingOf(exchanges);
  return async () => {
    const start = performance.now();
    const replay = startNode({
      args: ['--import', PRINT_PEAK, mcprigBin, 'replay', file, '--json', '--allow-calls', 'echo', ...floorOnStdio],
    });
    const [output, log, exitCode] = await Promise.all([
      text(replay.child.stdout),
      text(replay.child.stderr),
      replay.ended,
    ]);
    const ms = performance.now() - start;
    if (exitCode !== 0 || !output.includes(`"${exchanges} answers compared."`))
      throw new Error(`wrong report\n${output.slice(0, 500)}${log}`);
    return { ms, megabytes: Number(/peak (\d+)/.exec(log)[1]) / 1024 };
  };
}

const ofOneReplay = (unit, figure) => (exchanges) => ({
  unit,
  rounds: 3,
  appliesTo,
  async open() {
    const replay = await openReplay(exchanges);
    return { sample: async () => (await replay())[figure] };
  },
});

export const replayTime = ofOneReplay('time', 'ms');
export const replayMemory = ofOneReplay('memory', 'megabytes');

/** 1 if the time is linear in the number of exchanges. */
export const replayGrowth = (few, many) => ({
  unit: 'factor',
  rounds: 3,
  appliesTo,
  async open() {
    const [short, long] = [await openReplay(few), await openReplay(many)];
    return { sample: async () => (await long()).ms / many / ((await short()).ms / few) };
  },
});
