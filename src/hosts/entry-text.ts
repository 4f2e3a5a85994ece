// Formats a server entry for a host's config.
import { requireNow } from '../common/installation.ts';
import type { JsonObject } from '../common/json.ts';
import { type Host, typeFor } from './hosts.ts';

export interface EntryFields {
  command?: string | undefined;
  args?: readonly string[] | undefined;
  env?: JsonObject | undefined;
  /** The variables that Codex passes on from its own environment. */
  envVars?: readonly string[] | undefined;
  /** The ids of the secrets that VS Code asks its user for. */
  inputs?: readonly string[] | undefined;
  url?: string | undefined;
  headers?: JsonObject | undefined;
  transport?: 'http' | 'sse' | undefined;
}

const unlessEmpty = (table: JsonObject = {}): JsonObject | undefined =>
  Object.keys(table).length > 0 ? table : undefined;

function entryOf(
  host: Host,
  { command, args = [], env, envVars, url, headers, transport = 'http' }: EntryFields,
): JsonObject {
  const type = typeFor(host, url === undefined ? 'stdio' : transport);
  const program = host.commandIsList ? { command: [command, ...args] } : { command, args };
  if (url === undefined)
    return { type, ...program, [host.envKey]: unlessEmpty(env), env_vars: envVars, ...host.printedKeys };
  // A host that reads `type` also reads the plain `url` key.
  return {
    type,
    [type ? 'url' : (host.urlKeys[0] ?? 'url')]: url,
    [host.headersKey ?? 'headers']: unlessEmpty(headers),
    ...host.printedKeys,
  };
}

/** A whole config file that holds this one server. */
export function configText(host: Host, name: string, server: EntryFields, indent = 2): string {
  const inputs = server.inputs?.map((id) => ({ type: 'promptString', id, description: id, password: true }));
  const config = { ...(inputs && { inputs }), [host.serversKey]: { [name]: entryOf(host, server) } };
  if (host.format === 'json') return JSON.stringify(config, null, indent);
  return (requireNow('smol-toml') as typeof import('smol-toml')).stringify(config).trim();
}
