// The primary process of `--workers`. It runs no module: it starts the workers, replaces them and stops them.
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../../common/duration.ts';
import { ToolkitError } from '../../../common/errors.ts';
import { plural } from '../../../common/text.ts';
import { ServerLog } from '../../../server/log.ts';
import { type Address, listen } from '../../../transport/http-listener.ts';
import { WorkerProcess } from './worker-process.ts';

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 30_000;
/** The delay starts again from the first once a worker has served for this long. */
const STABLE_MS = 60_000;

/** node:cluster would pick another port whenever no worker is listening. */
async function freePort(address: Address): Promise<number> {
  const listener = await listen(address, (request) => request.destroy());
  await listener.close(Promise.resolve());
  return Number(new URL(listener.origin).port);
}

export class Primary {
  readonly #count: number;
  readonly #log = new ServerLog();
  readonly #workers = new Set<WorkerProcess>();
  readonly #stopping = new AbortController();
  #failure: ToolkitError | undefined;
  #port = 0;

  constructor(count: number) {
    this.#count = count;
  }

  async run(address: Address, signalled: Promise<void>): Promise<void> {
    void signalled.then(() => this.#stop());
    // After a second signal.
    process.once('exit', () => {
      for (const worker of this.#workers) worker.kill();
    });
    this.#port = address.port || (await freePort(address));
    // Alone, so that the modules are compiled and their packages installed once.
    const first = this.#start(true);
    const start = await this.#started(first);
    this.#log.readSettings(start?.logSettings);
    const others = Array.from({ length: this.#isStopping ? 0 : this.#count - 1 }, () => this.#start(false));
    const supervised = Promise.all([first, ...others].map((worker) => this.#supervise(worker)));
    await Promise.all(others.map((worker) => this.#started(worker)));
    if (start && !this.#isStopping) {
      this.#log.note(start.banner.replace(/ at \S+$/, ` on ${plural(this.#count, 'worker')}$&`));
    }
    await supervised;
    if (this.#failure) throw this.#failure;
  }

  get #isStopping(): boolean {
    return this.#stopping.signal.aborted;
  }

  #start(isFirst: boolean): WorkerProcess {
    const worker = new WorkerProcess({ primary: process.pid, port: this.#port, isFirst });
    this.#workers.add(worker);
    void worker.ended.then(() => this.#workers.delete(worker));
    if (this.#isStopping) worker.stop();
    return worker;
  }

  /** At the start, a worker that cannot listen ends the command. */
  async #started(worker: WorkerProcess): WorkerProcess['listening'] {
    const start = await worker.listening;
    if (!start) this.#stop(await worker.ended);
    return start;
  }

  /** Replaces a worker, and its replacements in turn, until the server stops. */
  async #supervise(first: WorkerProcess): Promise<void> {
    let delayMs = FIRST_DELAY_MS;
    if (!(await first.listening)) return;
    for (let worker = first; ; worker = this.#start(false)) {
      const hasListened = await worker.listening;
      const listenedAt = performance.now();
      const error = await worker.ended;
      if (this.#isStopping && hasListened && !worker.hasEndedCleanly) this.#noteFailedDrain(error);
      // While others serve, what kept this one from starting may pass.
      if (!hasListened && ![...this.#workers].some(({ isListening }) => isListening)) this.#stop(error);
      if (this.#isStopping) return;
      if (performance.now() - listenedAt > STABLE_MS) delayMs = FIRST_DELAY_MS;
      this.#log.error(
        `A worker ${hasListened ? 'ended' : 'could not start'}, and another starts in ${formatDuration(delayMs)}`,
        error,
      );
      await sleep(delayMs, undefined, { signal: this.#stopping.signal }).catch(() => {});
      if (this.#isStopping) return;
      delayMs = Math.min(delayMs * 2, LONGEST_DELAY_MS);
    }
  }

  #noteFailedDrain(error: ToolkitError): void {
    this.#log.error('A worker did not finish draining', error);
    this.#failure ??= new ToolkitError({
      code: 'serve.worker-ended',
      blame: 'peer',
      message: 'The server has stopped, but some calls or onShutdown hooks may not have finished.',
      fix: 'The log above names each worker that did not drain, and why.',
    });
  }

  #stop(failure?: ToolkitError): void {
    if (this.#isStopping) return;
    this.#failure = failure;
    this.#stopping.abort();
    for (const worker of this.#workers) worker.stop();
  }
}
