// What was asked, what came of it, and whether a failure had a cause.
import { AssertionError } from 'node:assert';
import { existsSync, readFileSync } from 'node:fs';

const MOST_FAULTS = 20;

/** The failures that each kind of trouble may honestly cause. Any other, at any other time, is a fault. */
const BROKEN = ['call.outcome-unknown', 'http.connection-lost'];
const EXCUSES = {
  cut: BROKEN,
  SIGKILL: [...BROKEN, 'INTERRUPTED'],
  SIGTERM: [...BROKEN, 'INTERRUPTED', 'closing'],
  'server killed': ['server failed', 'INTERRUPTED'],
};

/** A busy process may notice a trouble only this long after it. */
const AFTERMATH_MS = 1_000;

export function codeOf(error) {
  if (error.message.includes('is shutting down')) return 'closing';
  if (error.message.includes('The server behind the proxy failed')) return 'server failed';
  return error.rpc?.data?.code ?? error.code ?? error.message;
}

const count = (tally, key) => tally.set(key, (tally.get(key) ?? 0) + 1);

export class Ledger {
  faults = [];
  answered = new Map();
  excused = new Map();
  troubles = new Map();
  #troubleEnded = {};
  #mustHaveActed = [];

  fault(message) {
    if (this.faults.length < MOST_FAULTS) this.faults.push(message);
  }

  async trouble(kind, cause) {
    count(this.troubles, kind);
    this.#troubleEnded[kind] = Number.POSITIVE_INFINITY;
    await cause();
    this.#troubleEnded[kind] = performance.now() + AFTERMATH_MS;
  }

  async attempt({ name, acts }, serial, who, work) {
    const began = performance.now();
    try {
      await work();
      count(this.answered, name);
      if (acts) this.#mustHaveActed.push(serial);
    } catch (error) {
      const code = codeOf(error);
      const hasCause = Object.keys(EXCUSES).some(
        (kind) => this.#troubleEnded[kind] >= began && EXCUSES[kind].includes(code),
      );
      if (hasCause) count(this.excused, code);
      else
        this.fault(`${name} ${serial} (${who}): ${error instanceof AssertionError ? 'wrong' : code}: ${error.message}`);
    }
  }

  /** No call acted twice, and each that said it had acted did. Returns how many there were. */
  audit(effectsFile) {
    const acted = new Set();
    for (const serial of existsSync(effectsFile) ? readFileSync(effectsFile, 'utf8').match(/\d+/g).map(Number) : []) {
      if (acted.has(serial)) this.fault(`Call ${serial} acted twice.`);
      acted.add(serial);
    }
    for (const serial of this.#mustHaveActed) if (!acted.has(serial)) this.fault(`Call ${serial} never acted.`);
    return acted.size;
  }
}
