// One store's soak: errands at a steady rate, with trouble in between.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'mcprig/client';
import { startBalancer } from './balancer.js';
import { call, clientOptions, ERRANDS, eventually, listenForNews } from './errands.js';
import { Fleet } from './fleet.js';
import { Ledger } from './ledger.js';
import { Weights } from './memory.js';
import { processesMarked } from './processes.js';

export const ERAS = ['modern', 'legacy'];
const ERRANDS_A_SECOND = 20;
const MOST_AT_ONCE = 200;
/** A short run has its trouble closer together, so that it still meets each kind. */
export const LONGEST_CALM_MS = 4_000;

const tally = (counts) => [...counts].map(([name, count]) => `${count} ${name}`).join(', ') || 'none';

class Soak {
  ledger = new Ledger();
  tickets = new Set();
  listeners = [];
  weights = { instance: new Weights(), clients: new Weights() };
  #serial = 0;
  #underWay = new Set();

  constructor(options) {
    this.fleet = new Fleet(options, (message) => this.ledger.fault(message));
  }

  async open() {
    await this.fleet.start();
    this.balancer = await startBalancer(this.fleet);
    this.direct = await connect({ url: this.fleet.instances[0].url });
    this.clients = await Promise.all(ERAS.map((era) => connect({ url: this.balancer.url }, clientOptions(era))));
    this.listeners = await Promise.all(this.clients.map((client) => listenForNews(client, this.ledger)));
  }

  async load(until) {
    for (let turn = 0; performance.now() < until; turn++) {
      // The two counts share no factor, so each errand meets each era.
      if (this.#underWay.size < MOST_AT_ONCE) this.#begin(ERRANDS[turn % ERRANDS.length], this.clients[turn % 2]);
      await sleep(1_000 / ERRANDS_A_SECOND);
    }
    await Promise.all(this.#underWay);
  }

  async disturb(until, calmMs) {
    const troubles = [
      () => this.ledger.trouble('cut', this.balancer.cut),
      () => this.#replace(1, 'SIGKILL'),
      () => this.ledger.trouble('reload', () => this.#reload()),
      () => this.ledger.trouble('cut', this.balancer.cut),
      () => this.#replace(2, 'SIGTERM'),
      (turn) => this.#visit(ERAS[Math.floor(turn / troubles.length) % 2]),
    ];
    for (let turn = 0; performance.now() < until || turn < troubles.length; turn++) {
      await sleep(calmMs * (0.5 + Math.random()));
      await troubles[turn % troubles.length](turn).catch((error) => this.ledger.fault(error.message));
      this.weights.instance.add(JSON.parse(await call(this.direct, 'weigh')));
      globalThis.gc?.();
      this.weights.clients.add(process.memoryUsage());
    }
  }

  async close() {
    await Promise.all([this.direct, ...this.clients].map((client) => client.close()));
    this.balancer.close();
    await Promise.all(this.fleet.instances.map((_, index) => this.fleet.end(index, 'SIGTERM')));
  }

  #begin(errand, client) {
    const serial = ++this.#serial;
    const who = `${client.era} ${client.transport}`;
    const attempt = this.ledger.attempt(errand, serial, who, () => errand.run(client, serial, this));
    this.#underWay.add(attempt);
    return attempt.then(() => this.#underWay.delete(attempt));
  }

  async #replace(index, signal) {
    await this.ledger.trouble(signal, () => this.fleet.end(index, signal));
    await this.fleet.replace(index);
  }

  async #reload() {
    this.fleet.edit();
    await eventually('The new code', async () => Number(await call(this.direct, 'edition')) === this.fleet.edition);
  }

  /** A host that starts a server of its own on the same store, does each errand and leaves. */
  async #visit(era) {
    const client = await connect(this.fleet.stdio, clientOptions(era));
    await Promise.all(ERRANDS.map((errand) => this.#begin(errand, client)));
    await client.close();
  }
}

export async function soak({ name, store, folder, durationMs }) {
  const effects = join(folder, 'effects');
  const run = new Soak({ folder, store, effects });
  const { ledger, weights } = run;
  await run.open();
  const until = performance.now() + durationMs;
  await Promise.all([run.load(until), run.disturb(until, Math.min(LONGEST_CALM_MS, durationMs / 20))]);
  await run.close();
  return summarise(name, ledger, effects, [
    ['Instance heap', weights.instance, 'heapUsed'],
    ['Instance RSS', weights.instance, 'rss'],
    ['Client heap', weights.clients, 'heapUsed'],
  ]);
}

/** Judges a run that has ended. `memory` has a label, weights and a measure for each figure. */
export async function summarise(name, ledger, effects, memory) {
  const figures = {
    'Right answers': tally(ledger.answered),
    Trouble: tally(ledger.troubles),
    'Failed by it': tally(ledger.excused),
    'Side effects': ledger.audit(effects),
  };
  for (const [label, weight, measure] of memory) {
    const { figure, grows } = weight.judge(measure);
    figures[label] = figure;
    if (grows) ledger.fault(`${label} keeps growing.`);
  }
  await eventually('The end of every process', () => !processesMarked(effects)?.length).catch(() => {});
  const left = processesMarked(effects);
  figures['Processes left'] = left?.length ?? 'not known on this system';
  if (left?.length) ledger.fault(`Left running: ${left.join(' ')}`);
  return { name, figures, faults: ledger.faults };
}
