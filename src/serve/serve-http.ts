import { limits } from '../common/limits.ts';
import { isLoopback } from '../common/network.ts';
import { plural } from '../common/text.ts';
import { httpHandler, MCP_PATH } from '../server/http.ts';
import type { Server } from '../server/server.ts';
import { HttpGuard } from '../transport/http-guard.ts';
import { type Address, listen } from '../transport/http-listener.ts';

export interface HttpSettings {
  address: Address;
  publicUrl?: URL | undefined;
  allowHosts: string[];
  allowOrigins: string[];
  /** The user has said that anyone who can reach the address may call. */
  open: boolean;
}

export async function serveHttp(
  server: Server,
  { address, publicUrl, allowHosts, allowOrigins }: HttpSettings,
  stopped: Promise<void>,
): Promise<void> {
  const guard = new HttpGuard({
    hosts: [address.hostname, ...allowHosts, ...(publicUrl ? [publicUrl.hostname] : [])],
    origins: [...allowOrigins, ...(publicUrl ? [publicUrl.origin] : [])],
    anyAddress: !isLoopback(address.hostname),
  });
  const listener = await listen(address, httpHandler(server, { guard, publicPath: publicUrl?.pathname }));
  const { tools, resources, resourceTemplates, prompts } = server.catalog;
  const offer = [
    plural(tools.size, 'tool'),
    plural(resources.size + resourceTemplates.size, 'resource'),
    plural(prompts.size, 'prompt'),
  ];
  server.log.note(`Serving ${offer.join(', ')} at ${listener.origin}${MCP_PATH}`);
  await stopped;
  await listener.close(server.drain({ callMs: limits.drainMs, taskMs: limits.drainMs }));
}
