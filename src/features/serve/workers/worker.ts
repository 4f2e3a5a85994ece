// A worker's side of `--workers`: an ordinary server that reports to the primary.
import { asToolkitError, usageError } from '../../../common/errors.ts';
import { deferred } from '../../../common/eventually.ts';
import { describeChangedField } from '../../../modules/manifest.ts';
import { stayAliveWhileBinding } from '../../../patches/cluster-listen.ts';
import { ServerLog } from '../../../server/log.ts';
import type { Server } from '../../../server/server.ts';
import { noSqlite, sqliteDriver } from '../../../store/sqlite-driver.ts';
import { IN_MEMORY, isRemoteStore } from '../../../store/store.ts';
import type { HttpSettings } from '../http-settings.ts';
import { type Assignment, HEARTBEAT_MS, type Report, STOP_MESSAGE } from './protocol.ts';

/** What `serve` does differently in a worker. */
export interface WorkerRole {
  primary: number;
  /** Called before any module runs. */
  check(server: Server): void;
  /** Called in place of logging the start line. */
  onListening(server: Server, banner: string): void;
}

export type Serve<Options> = (options: Options, signalled: () => Promise<void>) => Promise<void>;

const report = (mcprig: Report): Promise<unknown> =>
  new Promise((sent) => process.send?.({ mcprig }, undefined, {}, sent));

function longestCallMs({ catalog, callTimeoutMs }: Server): number {
  const { tools, resources, resourceTemplates, prompts, schedules } = catalog;
  const entries = [tools, resources, resourceTemplates, prompts].flatMap((each) => [...each.values()]);
  const all = [...entries, ...schedules.map(({ entry }) => entry)];
  return all.reduce((longest, { definition }) => Math.max(longest, definition.timeoutMs ?? 0), callTimeoutMs);
}

function requireSharedStore({ store }: Server): void {
  const { address } = store.location;
  // Without SQLite, the default store would keep sessions in each worker's memory.
  if (!isRemoteStore(address) && !sqliteDriver()) throw noSqlite();
  if (address !== IN_MEMORY) return;
  throw usageError(
    'usage',
    `--workers needs a store that the workers share, and ${IN_MEMORY} is in one process.`,
    'Give --store a file or a Redis URL, or leave out --workers.',
  );
}

function warnOfChangedFields({ catalog, log }: Server): void {
  for (const { changedFields = [] } of catalog.modules.values())
    for (const field of changedFields)
      log.warn(
        describeChangedField(field, 'the other workers will not see', 'Mark the class @stateful, use this.memory'),
      );
}

export async function runWorker<Options>(
  { primary, port, isFirst }: Assignment,
  serve: Serve<Options>,
  options: Options,
  settings: HttpSettings,
  signalled: () => Promise<void>,
): Promise<void> {
  // The primary was killed. This is the real `exit`, which `serve` is about to replace.
  process.prependListener('disconnect', process.exit.bind(process, 1));
  const told = deferred();
  process.on('message', (message) => message === STOP_MESSAGE && told.resolve());
  const log = new ServerLog();
  log.isRepeatingStart = !isFirst;
  const worker: WorkerRole = {
    primary,
    check: requireSharedStore,
    onListening(server, banner) {
      warnOfChangedFields(server);
      log.isRepeatingStart = false;
      const { MCPRIG_LOG_FORMAT, MCPRIG_LOG_LEVEL } = process.env;
      const logSettings = { MCPRIG_LOG_FORMAT, MCPRIG_LOG_LEVEL };
      void report({ kind: 'listening', banner, longestCallMs: longestCallMs(server), logSettings });
      setInterval(() => report({ kind: 'heartbeat' }), HEARTBEAT_MS).unref();
    },
  };
  const http = { ...settings, address: { ...settings.address, port } };
  // Until the modules have started, the channel must not keep alive top-level code that can never finish.
  process.channel?.unref();
  stayAliveWhileBinding();
  const stopRequested = (): Promise<void> => {
    process.channel?.ref();
    return Promise.race([signalled(), told.promise]);
  };
  try {
    await serve({ ...options, http, log, worker }, stopRequested);
  } catch (thrown) {
    const { code, blame, message, fix, details } = asToolkitError(thrown);
    await report({ kind: 'failed', error: { code, blame, message, fix, details } });
  }
}
