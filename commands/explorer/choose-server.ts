// `probe -i` with no target: asks which of the host configs' servers to explore.
import { usageError } from '../../src/common/errors.ts';
import { configuredServers } from '../../src/features/explorer/configured-servers.ts';
import { fieldsOf } from '../../src/features/probe/form-fields.ts';
import { safe } from '../probe/render-overview.ts';
import type { LiveView } from '../terminal/render/live.ts';
import { withInk } from '../terminal/with-ink.ts';

/** The target, or undefined if the user chose none. */
export async function chooseServer(view: LiveView, signal: AbortSignal): Promise<string | undefined> {
  const { servers, problems } = configuredServers();
  for (const problem of problems) view.warning(problem);
  for (const { name, problem } of servers) if (problem) view.warning(`${name}: ${problem}`);
  const oneOf = servers
    .filter(({ problem }) => !problem)
    .map(({ target, name, host, launch }) => ({ const: target, title: safe(`${name} (${host}): ${launch}`, 300) }));
  if (oneOf.length === 0)
    throw usageError(
      'usage',
      "No target was given, and no host's config has a server that mcprig can connect to.",
      'Give a URL, a module file or folder, or a command after --, as in: mcprig probe -i -- node server.js',
    );
  const fields = fieldsOf({ properties: { server: { title: 'Server', oneOf } }, required: ['server'] });
  const spec = { title: "Servers in your hosts' configs", body: 'Only the one that you choose is started.', fields };
  const { fillIn } = await withInk(() => import('../terminal/forms/form.tsx'));
  const { action, values } = await view.suspend(() => fillIn(spec, signal));
  return action === 'accept' ? String(values.server) : undefined;
}
