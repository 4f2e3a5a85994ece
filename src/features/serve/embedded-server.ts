import { type HostOptions, ModuleHost } from '../../modules/host.ts';
import type { ProjectVariables } from '../../modules/settings/variables.ts';
import type { Server } from '../../server/server.ts';
import { scheduleNotice } from './schedule-notice.ts';

/** Running calls and tasks get `graceMs` to finish. Only the first call does anything. */
export type CloseServer = (graceMs: number) => Promise<void>;

export function closerOf(server: Server, host?: { close(): Promise<void> }): CloseServer {
  let closing: Promise<void> | undefined;
  const close = async (graceMs: number): Promise<void> => {
    await server.drain({ callMs: graceMs, taskMs: graceMs });
    await host?.close();
    await server.close();
  };
  return (graceMs) => (closing ??= close(graceMs));
}

/** Loads a server's modules inside an application's or a test's process. Closing it must stop all that this started. */
export async function startEmbeddedServer(
  server: Server,
  options: HostOptions,
  variables: ProjectVariables,
): Promise<CloseServer> {
  server.log.readSettings(variables.given ?? variables.settings);
  await server.store.check();
  const host = new ModuleHost(server, { ...options, isEmbedded: true }, variables);
  const close = closerOf(server, host);
  await host.start().catch(async (error) => {
    await close(0);
    throw error;
  });
  const notice = scheduleNotice(server.catalog);
  if (notice) server.log.note(notice);
  return close;
}
