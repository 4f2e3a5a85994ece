// The soak of `proxy` in front of a server of one era: servers die, and callers come and go. It needs Linux.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connect } from 'mcprig/client';
import { clientOptions, ERRANDS, eventually, listenForNews } from './errands.js';
import { BIN, NODE_FLAGS } from './fleet.js';
import { Ledger } from './ledger.js';
import { Weights } from './memory.js';
import { processesMarked, start } from './processes.js';
import { ERAS, LONGEST_CALM_MS, summarise } from './run.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** The other two test the server's store, not the proxy. */
const OWN_ERRANDS = ERRANDS.filter(({ name }) => !['keyed', 'lock'].includes(name));

/** Each server has a child that ignores SIGTERM and never ends by itself. */
const WITH_A_CHILD = ['sh', '-c', `(trap '' TERM; exec sleep 86400) >/dev/null 2>&1 & exec "$@"`, 'sh'];

function isChild(pid) {
  try {
    return readFileSync(`/proc/${pid}/comm`, 'utf8') === 'sleep\n';
  } catch {
    return false;
  }
}

class ProxySoak {
  ledger = new Ledger();
  weights = new Weights();
  listeners = [];
  #serial = 0;
  #era;
  #effects;
  #store;

  constructor(era, effects, store) {
    this.#store = store;
    this.#era = era;
    this.#effects = effects;
  }

  async open() {
    const flags = ['--http', '0', '--session-timeout', '15s'];
    const args = [...NODE_FLAGS, '--require', here('weigh.cjs'), ...this.#proxyArguments('http', ...flags)];
    this.proxy = await start(process.execPath, args, / at (http:\S+?\/mcp)/, { SOAK_EFFECTS: this.#effects });
    this.url = this.proxy.match[1];
  }

  /** A caller that stays for the whole run, and so outlives many servers. */
  async stay(client, until) {
    for (let turn = 0; performance.now() < until; turn++) {
      await this.#attempt(OWN_ERRANDS[turn % OWN_ERRANDS.length], client);
      await sleep(20);
    }
  }

  async disturb(until, calmMs) {
    const troubles = [
      () => this.ledger.trouble('server killed', () => this.#killServer()),
      (era) => this.#visit(era, { keepSession: false }),
      (era) => this.#visitOnStdio(era, 'SIGKILL'),
      () => this.ledger.trouble('server killed', () => this.#killServer()),
      (era) => this.#visit(era, { keepSession: true }),
      (era) => this.#visitOnStdio(era, 'SIGTERM'),
      (era) => this.#visitOnStdio(era),
    ];
    // The two counts share no factor, so each trouble meets each era.
    for (let turn = 0; performance.now() < until || turn < troubles.length; turn++) {
      await sleep(calmMs * (0.5 + Math.random()));
      await troubles[turn % troubles.length](ERAS[turn % 2]).catch((error) => this.ledger.fault(error.message));
      this.proxy.child.kill('SIGUSR2');
      this.weights.add(JSON.parse(await once(this.proxy.child.stdout, 'data')));
    }
  }

  /** Before the proxy ends, which would hide them: the children of dead servers, and the servers of callers that left. */
  async checkProcesses() {
    const holds = () => {
      const all = this.#processesOf('http');
      // Modern callers share one server for each set of capabilities, and one more is there for the handshake.
      return all.length <= 2 * 2 && all.filter(isChild).length * 2 === all.length;
    };
    await eventually('The end of idle servers', holds).catch(({ message }) => this.ledger.fault(message));
  }

  #proxyArguments(place, ...flags) {
    const server = [process.execPath, BIN, 'serve', here('work.mcp.js'), '--store', this.#store, '--task-ttl', '2m'];
    const mark = `SOAK_SERVER=${this.#effects}-${place}`;
    return [BIN, 'proxy', '--era', this.#era, '--env', mark, ...flags, '--', ...WITH_A_CHILD, ...server];
  }

  #processesOf(place) {
    return processesMarked(`SOAK_SERVER=${this.#effects}-${place}`);
  }

  #attempt(errand, client) {
    const serial = ++this.#serial;
    return this.ledger.attempt(errand, serial, `${client.era} ${client.transport}`, () =>
      errand.run(client, serial, this),
    );
  }

  #killServer() {
    const servers = this.#processesOf('http').filter((pid) => !isChild(pid));
    if (servers.length > 0) process.kill(Number(servers[Math.floor(Math.random() * servers.length)]), 'SIGKILL');
  }

  /** With `keepSession` it leaves without a word, as many clients do. */
  async #visit(era, how) {
    const client = await connect({ url: this.url }, clientOptions(era));
    await Promise.all(OWN_ERRANDS.map((errand) => this.#attempt(errand, client)));
    await this.ledger.trouble(how.keepSession ? 'caller vanished' : 'caller left', () => client.close(how));
  }

  /** A host that starts a proxy of its own, and ends it by a signal or by closing its input. */
  async #visitOnStdio(era, signal) {
    let proxy;
    const command = {
      command: process.execPath,
      args: this.#proxyArguments('stdio'),
      env: { SOAK_EFFECTS: this.#effects },
    };
    command.onStart = (child) => {
      proxy = child;
    };
    const client = await connect(command, clientOptions(era));
    await Promise.all(OWN_ERRANDS.map((errand) => this.#attempt(errand, client)));
    // Not by `close()`, which would end the proxy's descendants itself.
    await this.ledger.trouble(`host's ${signal ?? 'exit'}`, () => (signal ? proxy.kill(signal) : proxy.stdin.end()));
    await eventually(`The end of the servers after ${signal ?? 'exit'}`, () => this.#processesOf('stdio').length === 0);
    await client.close();
  }
}

export async function soakProxy({ era, folder, durationMs }) {
  const effects = join(folder, 'effects');
  const run = new ProxySoak(era, effects, join(folder, 'store.db'));
  await run.open();
  const clients = await Promise.all([...ERAS, ...ERAS].map((each) => connect({ url: run.url }, clientOptions(each))));
  run.listeners = await Promise.all(clients.slice(0, ERAS.length).map((client) => listenForNews(client, run.ledger)));
  const until = performance.now() + durationMs;
  const callers = clients.map((client) => run.stay(client, until));
  await Promise.all([...callers, run.disturb(until, Math.min(LONGEST_CALM_MS, durationMs / 20))]);
  await Promise.all(clients.map((client) => client.close()));
  await run.checkProcesses();
  const how = await run.proxy.stop('SIGKILL');
  if (how !== 'SIGKILL') run.ledger.fault(`The proxy died of ${how}:\n${run.proxy.output}`);
  const memory = [
    ['Proxy heap', run.weights, 'heapUsed'],
    ['Proxy RSS', run.weights, 'rss'],
  ];
  return summarise(`Proxy to a ${era} server`, run.ledger, effects, memory);
}
