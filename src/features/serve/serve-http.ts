import type { AuthPolicy } from '../../auth/resource-server/auth-policy.ts';
import { limits } from '../../common/limits.ts';
import { plural } from '../../common/text.ts';
import type { Server } from '../../server/server.ts';
import { printableAddress } from '../../store/store.ts';
import type { HttpSettings } from './http-settings.ts';
import { listenUntilStopped } from './listener.ts';
import { serverEndpoint } from './server-endpoint.ts';
import type { WorkerRole } from './workers/worker.ts';

export function serveHttp(
  server: Server,
  settings: HttpSettings,
  policy: AuthPolicy,
  stopped: Promise<void>,
  { schedule: runsSchedules, worker }: { schedule?: boolean | undefined; worker?: WorkerRole | undefined },
): Promise<void> {
  const { tools, resources, resourceTemplates, prompts, skills, schedules } = server.catalog;
  const counts = [
    plural(tools.size, 'tool'),
    plural([...resources.values()].filter(({ isUnlisted }) => !isUnlisted).length + resourceTemplates.size, 'resource'),
    plural(prompts.size, 'prompt'),
  ];
  if (skills.size > 0) counts.push(plural(skills.size, 'skill'));
  if (server.catalog.events.size > 0) counts.push(plural(server.catalog.events.size, 'event type'));
  if (schedules.length > 0)
    counts.push(`${plural(schedules.length, 'scheduled method')} (${runsSchedules ? 'on' : 'off without --schedule'})`);
  // An author who believes that the server is protected must be able to see that it is not.
  const access = policy.isEnabled ? '' : ', without authentication,';
  return listenUntilStopped(serverEndpoint(server), {
    settings,
    policy,
    stopped,
    log: server.log,
    banner: `Serving ${counts.join(', ')}${access} with the store ${printableAddress(server.store.location.address)}`,
    onListening: worker && ((line) => worker.onListening(server, line)),
    drain: () => server.drain({ callMs: limits.drainMs, taskMs: limits.drainMs }),
  });
}
