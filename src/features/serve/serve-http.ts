import type { RequestListener } from 'node:http';
import { limits } from '../../common/limits.ts';
import { isLoopback } from '../../common/network.ts';
import { plural } from '../../common/text.ts';
import { type Endpoint, httpHandler, MCP_PATH } from '../../server/http/http.ts';
import type { Server } from '../../server/server.ts';
import { printableAddress } from '../../store/store.ts';
import { type GuardOptions, HttpGuard } from '../../transport/http-guard.ts';
import { type Address, type Listener, listen } from '../../transport/http-listener.ts';
import type { AuthPolicy } from './auth-policy.ts';

export interface HttpSettings {
  address: Address;
  publicUrl?: URL | undefined;
  allowHosts: string[];
  allowOrigins: string[];
  /** The user has said that anyone who can reach the address may call. */
  open: boolean;
  /** Exactly as their tokens spell them. */
  issuers: string[];
  /** What a token's `aud` may be, besides the server's URL. */
  audiences: string[];
  localIssuer: boolean;
}

export const guardOptions = ({ address, publicUrl, allowHosts, allowOrigins }: HttpSettings): GuardOptions => ({
  hosts: [address.hostname, ...allowHosts, ...(publicUrl ? [publicUrl.hostname] : [])],
  origins: [...allowOrigins, ...(publicUrl ? [publicUrl.origin] : [])],
  anyAddress: !isLoopback(address.hostname),
});

/** Every listener opens here, so that all check hosts, origins and callers alike. */
export async function openListener(
  server: Server,
  settings: HttpSettings,
  checking: AuthPolicy,
  endpoint?: Endpoint,
): Promise<Listener> {
  const { address, publicUrl } = settings;
  checking.vetAddress();
  // Loading the token libraries leads V8 to guess that some objects of every request are long-lived, and each call then
  // costs 1.7 times as much. This is our own process, unlike that of a mounted handler.
  if (checking.isOn) process.getBuiltinModule('node:v8').setFlagsFromString('--no-allocation-site-pretenuring');
  const protection = checking.isOn
    ? await (await import('./protection.ts')).protect(server, settings, checking.fixedToken)
    : undefined;
  const guard = new HttpGuard(guardOptions(settings));
  let handler: RequestListener | undefined;
  const listener = await listen(address, (request, response) => handler?.(request, response));
  const gate = protection?.guard(publicUrl ?? new URL(MCP_PATH, listener.origin));
  handler = httpHandler(server, { guard, gate, endpoint, publicPath: publicUrl?.pathname });
  return listener;
}

export async function serveHttp(
  server: Server,
  settings: HttpSettings,
  checking: AuthPolicy,
  stopped: Promise<void>,
): Promise<void> {
  const listener = await openListener(server, settings, checking);
  const { tools, resources, resourceTemplates, prompts } = server.catalog;
  const offer = [
    plural(tools.size, 'tool'),
    plural(resources.size + resourceTemplates.size, 'resource'),
    plural(prompts.size, 'prompt'),
  ];
  const store = printableAddress(server.store.location.address);
  server.log.note(`Serving ${offer.join(', ')} with the store ${store} at ${listener.origin}${MCP_PATH}`);
  await stopped;
  await listener.close(server.drain({ callMs: limits.drainMs, taskMs: limits.drainMs }));
}
