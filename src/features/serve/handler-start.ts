// Starts the server behind `createHandler` or `createFetchHandler`.

import { AuthPolicy, metadataPathOf } from '../../auth/resource-server/auth-policy.ts';
import { usageError } from '../../common/errors.ts';
import { pathOf } from '../../common/files.ts';
import { withLinksOfProgram } from '../../common/given-path.ts';
import { refuseStrayOptions } from '../../common/known-keys.ts';
import { limits } from '../../common/limits.ts';
import { isWorkerd } from '../../common/runtime.ts';
import { discover } from '../../modules/discover.ts';
import { ProjectVariables } from '../../modules/settings/variables.ts';
import type { CallContext } from '../../server/catalog/definitions.ts';
import { refuseStoreNeeds, storeNeedsOf } from '../../server/catalog/store-needs.ts';
import { KEYS_VARIABLE, parseKeyRing } from '../../server/input/sealer.ts';
import { Server } from '../../server/server.ts';
import { NO_STORE } from '../../store/store.ts';
import { MCP_PATH } from '../../transport/http-adapter.ts';
import { type Definitions, nameOf, serveDefinitions } from './definitions.ts';
import { type CloseServer, startEmbeddedServer } from './embedded-server.ts';
import { type HandlerOptions, httpSettingsOf, OPTION_NAMES, serverOptionsOf } from './handler-options.ts';
import { HOW_TO_ENABLE_AUTH, type Route, routeFor } from './handler-router.ts';
import { locateNamedStore, locateStore } from './store-location.ts';

/** A folder of modules, one module, or definitions. */
export type HandlerSource = string | URL | Definitions;

export interface HandlerControls {
  /** With an issuer, route this path to the handler too: clients read there where to sign in. */
  readonly metadataPath: string;
  /** Ends its streams, lets running calls finish, and runs each `onShutdown`. Call it before closing the web server. */
  close(): Promise<void>;
  /** Publishes an event from your application's own code, as `this.publish` does. */
  readonly publish: CallContext['publish'];
}

type Started = { server: Server; policy: AuthPolicy; close: CloseServer };
type PolicyFor = (variables: () => NodeJS.ProcessEnv) => AuthPolicy;

const storeIn = ({ store }: HandlerOptions<never>): string | undefined => (store === false ? NO_STORE : store);

async function fromPath(path: string, options: HandlerOptions<never>, policyFor: PolicyFor): Promise<Started> {
  const variables = new ProjectVariables(discover(path, options.skills));
  const policy = policyFor(() => variables.settings);
  const store = locateStore({ ...options, store: storeIn(options), path: withLinksOfProgram(path) });
  const server = new Server({ ...serverOptionsOf(options, policy), store, stateKeys: variables.stateKeys });
  return { server, policy, close: await startEmbeddedServer(server, { ...options, path }, variables) };
}

async function fromDefinitions(
  given: Definitions,
  options: HandlerOptions<never>,
  policyFor: PolicyFor,
): Promise<Started> {
  const name = nameOf(given, options);
  const policy = policyFor(() => process.env);
  const keys = parseKeyRing(process.env[KEYS_VARIABLE]);
  const store = locateNamedStore(name, storeIn(options));
  const server = new Server({ ...serverOptionsOf(options, policy), store, stateKeys: () => keys });
  return { server, policy, close: await serveDefinitions(server, { ...given, name }, options.skills) };
}

/** `what` is the function that the application called. */
export async function startHandler<Original>(
  what: string,
  source: HandlerSource,
  options: HandlerOptions<Original>,
): Promise<HandlerControls & { route: Route }> {
  if (isWorkerd())
    throw usageError(
      'usage',
      `${what} does not work on Cloudflare Workers, where it cannot compile modules or validators.`,
      'Put the definitions in a .mcp.ts file, and deploy the output of: mcprig pack --format fetch',
    );
  refuseStrayOptions(what, options, OPTION_NAMES);
  const settings = httpSettingsOf(options);
  const policyFor: PolicyFor = (variables) => new AuthPolicy(settings, HOW_TO_ENABLE_AUTH.options, variables);
  const { server, policy, close } = await (typeof source === 'string' || source instanceof URL
    ? fromPath(pathOf(source), options, policyFor)
    : fromDefinitions(source, options, policyFor));
  try {
    if (server.store.isAbsent) refuseStoreNeeds(storeNeedsOf(server.catalog), 'give the handler a store');
    return {
      route: await routeFor(server, settings, policy, 'options'),
      metadataPath: metadataPathOf(settings.publicUrl?.pathname ?? MCP_PATH),
      close: () => close(limits.drainMs),
      publish: (...event) => server.publish(...event),
    };
  } catch (error) {
    await close(0);
    throw error;
  }
}
