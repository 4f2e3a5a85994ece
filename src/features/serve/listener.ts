// Every command listens through here, so that all of them check hosts, origins and tokens in the same way.

import { AuthPolicy } from '../../auth/resource-server/auth-policy.ts';
import { createRouter, type Endpoint } from '../../server/http/router.ts';
import { ServerLog } from '../../server/log.ts';
import { MCP_PATH } from '../../transport/http-adapter.ts';
import { HttpGuard } from '../../transport/http-guard.ts';
import { listen } from '../../transport/http-listener.ts';
import { NodeRequest, NodeResponse } from '../../transport/node-http.ts';
import { guardOptions, type HttpSettings } from './http-settings.ts';

export type NodeEndpoint = Endpoint<NodeRequest, NodeResponse>;

export interface ListenOptions {
  settings: HttpSettings;
  /** Logged once it listens, followed by " at" and the URL. */
  banner: string;
  stopped: Promise<unknown>;
  /** Finishes the endpoint's work once `stopped` has settled. The port stays open until then. */
  drain(): Promise<void>;
  policy?: AuthPolicy;
  log?: ServerLog;
  /** Gets that line in place of the log. */
  onListening?: ((line: string) => void) | undefined;
}

export async function listenUntilStopped(endpoint: NodeEndpoint, options: ListenOptions): Promise<void> {
  const { settings, policy = new AuthPolicy(settings), log = new ServerLog() } = options;
  const { address, publicUrl } = settings;
  policy.checkAddress();
  const authenticatorAt = policy.isEnabled
    ? await (await import('./authentication.ts')).prepareAuthentication(endpoint, settings, policy, log)
    : undefined;
  let route: ((request: NodeRequest, response: NodeResponse) => void) | undefined;
  const listener = await listen(address, (request, response) =>
    route?.(new NodeRequest(request), new NodeResponse(response)),
  );
  route = createRouter(endpoint, {
    guard: new HttpGuard(guardOptions(settings)),
    authenticator: authenticatorAt?.(publicUrl ?? new URL(MCP_PATH, listener.origin)),
    publicUrl,
  });
  const { onListening = (line) => log.note(line) } = options;
  onListening(`${options.banner} at ${listener.origin}${MCP_PATH}`);
  await options.stopped.finally(() => listener.close(options.drain()));
}
