// `--print-config`: the entry with which a host starts or reaches one of our servers.
import { usageError } from '../../src/common/errors.ts';
import { configText, type EntryFields } from '../../src/hosts/entry-text.ts';
import { isFile } from '../../src/hosts/files.ts';
import { HOSTS, type Host, type HostId, placeholderFor } from '../../src/hosts/hosts.ts';
import { locationsOn } from '../../src/hosts/locations.ts';
import type { Output } from '../command.ts';
import type { ListenerFlags } from '../flags/listener.ts';

/** How a host starts the server on stdio, the names of the variables that it needs, and which of them were inputs. */
export type Launch = Pick<EntryFields, 'command' | 'args' | 'inputs'> & { variables: readonly string[] };

/** A name that a shell can export. */
const exportable = (name: string): string => (/^\w+$/.test(name) ? name : name.replace(/\W/g, '_').toUpperCase());

/** It holds no value, since people commit and share these files. */
function envFor(host: Host, names: readonly string[]): EntryFields {
  const byName = host.keys.includes('env_vars');
  const byPlaceholder = placeholderFor(host, '') !== undefined;
  const passesOn = (name: string): boolean =>
    byPlaceholder || (exportable(name) === name && (byName || host.launch.inherits === 'all'));
  const [passed, typed] = [names.filter(passesOn), names.filter((name) => !passesOn(name))];
  const tell = (some: string[], where: string) =>
    some.length > 0 && process.stderr.write(`Set ${some.join(', ')} ${where}.\n`);
  tell(passed.map(exportable), `in the environment that ${host.title} starts in`);
  tell(typed, `under "${host.envKey}"`);
  // An empty string would override the variable, so it is only for one that the host cannot pass on.
  const table = (byPlaceholder ? passed : typed).map((name) => [name, placeholderFor(host, exportable(name)) ?? '']);
  return {
    ...(table.length > 0 && { env: Object.fromEntries(table) }),
    ...(byName && passed.length > 0 && { envVars: passed }),
  };
}

function commandFor(host: Host, { variables, inputs = [], ...command }: Launch): EntryFields {
  const asked = host.placeholders.includes('input') ? inputs : [];
  const fields = {
    ...command,
    ...envFor(
      host,
      variables.filter((name) => !asked.includes(name)),
    ),
  };
  if (asked.length === 0) return fields;
  const env = { ...fields.env, ...Object.fromEntries(asked.map((id) => [id, `\${input:${id}}`])) };
  return { ...fields, env, inputs: asked };
}

function endpointFor({ hostname, port }: NonNullable<ListenerFlags['http']>, publicUrl: URL | undefined): EntryFields {
  if (publicUrl) return { url: publicUrl.href };
  if (port === 0) throw usageError('usage', 'Port 0 is another port at each start.', 'Give --http a fixed port.');
  return { url: `http://${['0.0.0.0', '[::]'].includes(hostname) ? '127.0.0.1' : hostname}:${port}/mcp` };
}

/** One file for the project and one for the user: the one that is there, or else the usual one. */
function filesOf(id: HostId): string[] {
  const locations = locationsOn().filter(({ host, insteadOf }) => host === id && !insteadOf);
  return ['project', 'user'].flatMap((wanted) => {
    const paths = locations.flatMap(({ scope, path }) => (scope === wanted ? path : []));
    return paths.find(isFile) ?? paths[0] ?? [];
  });
}

/** `launch` is called only without `--http`. */
export async function printEntry(
  id: HostId,
  name: string,
  { http, publicUrl }: ListenerFlags,
  launch: () => Launch | Promise<Launch>,
): Promise<Output> {
  const host = HOSTS[id];
  if (http && host.urlKeys.length === 0)
    throw usageError('usage', `${host.title} takes only commands from its file.`, 'Leave out --http.');
  const server = http ? endpointFor(http, publicUrl) : commandFor(host, await launch());
  // Hosts put this name in front of each tool's, where little else is allowed.
  const key = name.replace(/[^a-z\d]+/gi, '-').replace(/^-|-$/g, '') || 'server';
  process.stderr.write(`Merge this into ${filesOf(id).join(' or ')}\n`);
  return { json: server, render: () => `${configText(host, key, server)}\n` };
}
