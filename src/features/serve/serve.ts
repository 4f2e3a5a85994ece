import { ToolkitError } from '../../common/errors.ts';
import { settlesWithin } from '../../common/eventually.ts';
import { limits } from '../../common/limits.ts';
import { discover } from '../../modules/discover.ts';
import { type HostOptions, ModuleHost } from '../../modules/host.ts';
import { projectOf } from '../../modules/packed.ts';
import { ProjectVariables } from '../../modules/settings/variables.ts';
import { claimStdio } from '../../patches/claim-stdio.ts';
import { enableSourceMaps } from '../../patches/source-maps.ts';
import { containStrayErrors } from '../../server/execution/stray-errors.ts';
import { Server, type ServerOptions } from '../../server/server.ts';
import { serveStdio } from '../../server/stdio.ts';
import type { HttpSettings } from './http-settings.ts';
import { requireParts } from './packed-parts.ts';
import { scheduleNotice } from './schedule-notice.ts';
import { definitionCheck } from './server-auth.ts';
import { locateStore } from './store-location.ts';
import { Watchdog } from './watchdog/watchdog.ts';
import type { WorkerRole } from './workers/worker.ts';

export interface ServeOptions extends HostOptions, Omit<ServerOptions, 'store'> {
  /** A file or a Redis URL. Without one, projects share a default file. */
  store?: string | undefined;
  /** Runs `@scheduled` methods. */
  schedule?: boolean | undefined;
  /** stdio is served without it. */
  http?: HttpSettings | undefined;
  installOnly?: boolean | undefined;
  /** Set in each process that `--workers` starts. */
  worker?: WorkerRole | undefined;
}

const LAST_WRITES_MS = 5_000;
/** A host that closes our input sends SIGTERM, and then SIGKILL, within seconds. */
const TASK_GRACE_AFTER_EOF_MS = 1_000;

/** Serves until `signalled` resolves, a module exits or, on stdio, until the client closes stdin. */
export async function serve(options: ServeOptions, signalled: () => Promise<void>): Promise<void> {
  const { http, packed } = options;
  const policy = http && new (await import('../../auth/resource-server/auth-policy.ts')).AuthPolicy(http);
  // Before any module runs, since its first line may print.
  const stdio = http ? undefined : claimStdio(packed?.mayStartProcesses);
  const variables = new ProjectVariables(packed ? projectOf(packed) : discover(options.path, options.skills));
  const store = locateStore(options);
  if (packed) requireParts(packed, { store: store.address, http, variables: variables.settings });
  const server = new Server({
    ...options,
    store,
    stateKeys: variables.stateKeys,
    checkEntry: policy && definitionCheck(policy),
    authPolicy: policy,
  });
  server.log.readSettings(variables.settings);
  if (options.installOnly) return void (await new ModuleHost(server, options, variables).prepare());
  options.worker?.check(server);
  await server.store.check();
  let exitStatus = 0;
  const exitCalled = containStrayErrors(server.log).then((status) => {
    exitStatus = status;
  });
  const watchdog = new Watchdog(server, options.worker?.primary);
  server.beforeRun = watchdog.watch;
  const stop = (): Promise<void> => Promise.race([signalled().then(watchdog.stopping), exitCalled]);
  enableSourceMaps();
  const host = new ModuleHost(server, options, variables);
  await host.start();
  const scheduler = options.schedule ? new (await import('../../server/scheduler.ts')).Scheduler(server) : undefined;
  const notice = scheduleNotice(server.catalog, options.schedule);
  if (notice) server.log.note(notice);
  try {
    if (http && policy) await (await import('./serve-http.ts')).serveHttp(server, http, policy, stop(), options);
    else if (stdio) {
      const stopped = stop();
      const endpoint = serveStdio(server, stdio.input, stdio.output);
      // After stdin closes every call is still answered, unless a signal arrives too.
      await Promise.race([
        stopped,
        endpoint.disconnected.then(() => server.drain({ taskMs: TASK_GRACE_AFTER_EOF_MS })).then(endpoint.drained),
      ]);
      await server.drain({ callMs: limits.drainMs, taskMs: limits.drainMs });
      await settlesWithin(LAST_WRITES_MS, endpoint.drained());
    }
  } finally {
    scheduler?.stop();
    await host.close();
    await server.close();
  }
  if (exitStatus === 0) return;
  throw new ToolkitError({
    code: 'serve.exited',
    blame: 'peer',
    message: `A module stopped the server with process.exit(${exitStatus}).`,
    fix: 'The log above names the line.',
  });
}
