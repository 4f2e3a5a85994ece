// The program of a server that is packed for fetch. It starts at its first request, which brings its settings.
import { AuthPolicy } from '../../auth/resource-server/auth-policy.ts';
import { usageError } from '../../common/errors.ts';
import { isWorkerd } from '../../common/runtime.ts';
import { type PackedProject, projectOf } from '../../modules/packed.ts';
import { ProjectVariables } from '../../modules/settings/variables.ts';
import { interpret } from '../../schema/interpreter.ts';
import { validateWithoutAjv } from '../../schema/validator.ts';
import { refuseStoreNeeds, storeNeedsOf } from '../../server/catalog/store-needs.ts';
import { containStrayErrors } from '../../server/execution/stray-errors.ts';
import { ServerLog } from '../../server/log.ts';
import { Server } from '../../server/server.ts';
import { NO_STORE } from '../../store/store.ts';
import { exportsFromEnvironment } from '../../telemetry/settings.ts';
import { sendError } from '../../transport/http-adapter.ts';
import { startEmbeddedServer } from './embedded-server.ts';
import { fetchThrough } from './fetch-route.ts';
import { optionsIn, refuseBindingsAsSettings, variableFor, variablesIn } from './fetch-variables.ts';
import { httpSettingsOf, serverOptionsOf } from './handler-options.ts';
import { HOW_TO_ENABLE_AUTH, type Route, routeFor } from './handler-router.ts';
import { requireParts } from './packed-parts.ts';

export interface Worker {
  fetch(request: Request, env?: unknown, context?: { waitUntil?(work: Promise<unknown>): void }): Promise<Response>;
}

/** The reason can name settings and files, and nobody has been authenticated yet. */
const NOT_STARTED: Route = (_request, response) =>
  sendError(response, 500, 'The server could not start. Its log says why.', -32603);

async function start(packed: PackedProject, env: unknown, log: ServerLog): Promise<Route> {
  refuseBindingsAsSettings(packed, env);
  const variables = new ProjectVariables(projectOf(packed), { ...process.env, ...variablesIn(env) });
  const options = optionsIn(variables.settings);
  const http = httpSettingsOf(options, variableFor);
  requireParts(packed, { store: NO_STORE, http, variables: variables.settings });
  if (exportsFromEnvironment(log.warn))
    throw usageError(
      'usage',
      'A server that is packed for fetch cannot export telemetry.',
      'Unset the OTEL_ variables.',
    );
  const keys = variables.stateKeys();
  const policy = new AuthPolicy(http, HOW_TO_ENABLE_AUTH.variables, () => variables.settings);
  const store = { address: NO_STORE, name: packed.name };
  const server = new Server({ ...serverOptionsOf(options, policy), store, stateKeys: () => keys, log });
  const close = await startEmbeddedServer(server, { path: packed.folder, packed }, variables);
  try {
    refuseStoreNeeds(storeNeedsOf(server.catalog), 'pack with --format node');
    return await routeFor(server, http, policy, 'variables');
  } catch (error) {
    await close(0);
    throw error;
  }
}

export function workerOf(packed: PackedProject): Worker {
  validateWithoutAjv(interpret);
  let log: ServerLog | undefined;
  let current: { settings: string; route: Promise<Route> } | undefined;

  /** A platform may keep an isolate when only its settings change, as when a token is replaced. */
  function routeWith(env: unknown): Promise<Route> {
    const settings = JSON.stringify(variablesIn(env));
    if (current?.settings === settings) return current.route;
    // workerd keeps a request's errors to itself. Elsewhere one would end the process.
    if (!log && !isWorkerd()) void containStrayErrors({ error: (...args) => log?.error(...args) }, { mayExit: true });
    const ownLog = new ServerLog();
    log = ownLog;
    const route = start(packed, env, ownLog).catch((error) => {
      ownLog.error('The server could not start', error);
      // The cause may pass, as an issuer's outage does.
      if (current?.route === route) current = undefined;
      return NOT_STARTED;
    });
    current = { settings, route };
    return route;
  }

  return {
    async fetch(request, env, context) {
      const starting = routeWith(env);
      // Other requests wait for this start too, so it must go on if this one's client leaves.
      context?.waitUntil?.(starting);
      return fetchThrough(await starting, request, env);
    },
  };
}
