// What the soak serves. Each side effect is a line in a file, so that not even kill -9 can hide one.
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const EDITION = 0;

/** @param {number} serial */
function act(serial) {
  appendFileSync(String(process.env.SOAK_EFFECTS), `${serial}\n`);
}

export default class Work {
  /**
   * @param {number} serial
   * @param {string} padding
   * @readOnly
   */
  echo(serial, padding) {
    return `${serial} ${padding}`;
  }

  /**
   * @param {number} serial
   * @resource soak://items/{serial}
   */
  item(serial) {
    return `item ${serial}`;
  }

  /** @param {number} serial */
  async charge(serial) {
    this.progress(1, 2);
    await sleep(100);
    act(serial);
    await sleep(100);
    return `charged ${serial}`;
  }

  /**
   * It acts before it asks, so it must be held and never run again.
   * @param {number} serial
   */
  async held(serial) {
    act(serial);
    return `${await this._ask(serial)} ${await this._ask(-serial)}`;
  }

  /**
   * @param {number} serial
   * @resumable
   */
  async resumed(serial) {
    const answers = `${await this._ask(serial)} ${await this._ask(-serial)}`;
    act(serial);
    return answers;
  }

  /**
   * @param {number} serial
   * @async required
   */
  async task(serial) {
    await sleep(100);
    return this.held(serial);
  }

  /**
   * Without the lock, two calls would be given one ticket.
   * @locked
   */
  async ticket() {
    const ticket = 1 + ((await this.memory.get('ticket')) ?? 0);
    await sleep(20);
    await this.memory.set('ticket', ticket);
    return String(ticket);
  }

  async announce() {
    await this.notifyResourceUpdated('soak://items/0');
    return 'announced';
  }

  /** @readOnly */
  edition() {
    return String(EDITION);
  }

  /** @readOnly */
  weigh() {
    globalThis.gc();
    return JSON.stringify(process.memoryUsage());
  }

  /** @param {number} number */
  _ask(number) {
    return this.elicit({ ask: 'text', message: String(number) });
  }
}
