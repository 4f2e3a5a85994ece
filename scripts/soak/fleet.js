// Three instances on one store. The first reloads and lasts the whole run, and the others are ended and replaced.
import { copyFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { start } from './processes.js';

export const BIN = fileURLToPath(new URL('../../bin/mcprig.js', import.meta.url));
const MODULE = new URL('work.mcp.js', import.meta.url);
/** The cap holds for the compiler's thread too. */
export const NODE_FLAGS = ['--max-old-space-size=128', '--expose-gc'];

export class Fleet {
  instances = [];
  edition = 0;
  #module;
  #onFault;

  constructor({ folder, store, effects }, onFault) {
    this.#module = join(folder, 'work.mcp.js');
    this.#onFault = onFault;
    this.stdio = {
      command: process.execPath,
      args: [...NODE_FLAGS, BIN, 'serve', this.#module, '--store', store],
      env: { SOAK_EFFECTS: effects },
    };
  }

  async start() {
    copyFileSync(MODULE, this.#module);
    await this.#launch(0, '--watch');
    await Promise.all([this.#launch(1), this.#launch(2)]);
  }

  async end(index, signal) {
    const instance = this.instances[index];
    instance.isEnding = true;
    const how = await instance.stop(signal);
    if (signal === 'SIGTERM' && how !== 0) this.#onFault(`SIGTERM ended an instance with ${how}:\n${instance.output}`);
  }

  replace(index) {
    return this.#launch(index);
  }

  edit() {
    const source = readFileSync(MODULE, 'utf8').replace('EDITION = 0', `EDITION = ${++this.edition}`);
    writeFileSync(`${this.#module}~`, source);
    renameSync(`${this.#module}~`, this.#module);
  }

  async #launch(index, ...flags) {
    const { command, args, env } = this.stdio;
    // What is abandoned has to expire well within the run, or it would look like a leak.
    const lifetimes = ['--answer-timeout', '1m', '--task-ttl', '2m', '--session-timeout', '1m'];
    const instance = await start(
      command,
      [...args, '--http', '0', ...lifetimes, ...flags],
      / at (http:\S+?\/mcp)/,
      env,
    );
    instance.url = instance.match[1];
    instance.exited.then(
      (how) => instance.isEnding || this.#onFault(`An instance died of ${how}:\n${instance.output}`),
    );
    this.instances[index] = instance;
  }
}
