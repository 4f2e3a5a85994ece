// One server in a host's config, as a target to connect to.
import { basename, resolve } from 'node:path';
import { fromHome } from '../common/home.ts';
import { isObject, type JsonObject, objectOr } from '../common/json.ts';
import { parseWebUrl } from '../common/network.ts';
import { quote } from '../common/text.ts';
import { HEADER_NAME } from '../protocol/headers.ts';
import type { Target } from '../transport/target.ts';
import { flattened, readShape } from './entry-shape.ts';
import type { EntryFields } from './entry-text.ts';
import { parseEnvFile } from './files.ts';
import type { PathField } from './host.ts';
import { argumentField, type Host, keysOf } from './hosts.ts';
import { Expander, type ExpansionContext, variablesNamedIn } from './placeholders.ts';
import { fatal, type Problem, warning } from './problem.ts';

interface ToolFilter {
  /** Whether a tool is passed on to the model. */
  exposes(tool: string): boolean;
  /** It has a list of tools to pass on, or to hold back. */
  filtersTools: boolean;
}

export interface Entry extends ToolFilter {
  name: string;
  file: string;
  host: Host;
  problems: Problem[];
  /** Set if its host does not start it in this project: the reason. */
  idle?: string | undefined;
  /** Set if only its host can connect to it: the reason. */
  hostOnly?: { why: string; fix: string } | undefined;
  /** Absent if the entry is incomplete. */
  target?: Target | undefined;
  /** The variables that its host adds to those that a command inherits. */
  hostEnv?: Record<string, string> | undefined;
  /** The values that were substituted for its placeholders. */
  filled: Record<string, string>;
  /** Its own start-up timeout. */
  startMs?: number | undefined;
  /** The variables and inputs that it names anywhere, even if it is incomplete. */
  variables: string[];
  /** Those of them that were filled in as inputs. */
  inputs?: string[] | undefined;
  /** What it turns off with the keys of any host. The other fields count only those that its own host reads. */
  asWritten: ToolFilter & { isOff: boolean };
}

/** What was read from a config. */
export interface Contents {
  problems: Problem[];
  entries: Entry[];
}

export type EntryContext = ExpansionContext & Pick<Entry, 'hostEnv'>;

export const isShell = (command: string): boolean =>
  /^(sh|bash|zsh|dash|fish|cmd|powershell|pwsh|wsl)(\.exe)?$/i.test(basename(command));

const NAME_THE_SERVER = "Give the server's own command or URL as the target.";

const namesIn = (list: unknown): string[] | undefined =>
  Array.isArray(list)
    ? list.map((item) => (isObject(item) ? item.name : item)).filter((name) => typeof name === 'string')
    : undefined;

const numberIn = (value: unknown): number => (typeof value === 'number' ? value : 0);

const pairsOf = (table: unknown): [string, string][] =>
  Object.entries(objectOr(table)).flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]]));

function commandOf(
  fields: EntryFields,
  raw: JsonObject,
  { host, project }: ExpansionContext,
  expander: Expander,
): Target {
  const path = (field: PathField, text: string): string =>
    host.expandsTildeIn?.includes(field) ? fromHome(text) : text;
  /** For a path that the host itself opens. */
  const ownPath = (field: 'cwd' | 'envFile'): string | undefined => {
    const text = raw[field];
    const filled = typeof text === 'string' ? path(field, expander.expand(text, field)) : undefined;
    if (filled === undefined || fromHome(filled) === filled) return filled;
    expander.problems.push(
      fatal('variables', `${field} starts with ~, which ${host.title} does not expand.`, 'Write the full path.'),
    );
    return undefined;
  };
  const envFile = ownPath('envFile');
  const env = envFile === undefined ? {} : parseEnvFile(expander.file(envFile, 'envFile') ?? '');
  for (const name of namesIn(raw.env_vars) ?? []) {
    const value = expander.variable(name, 'env_vars', warning);
    if (value) env[name] = value;
  }
  for (const [name, value] of pairsOf(fields.env)) env[name] = expander.expand(value, `${host.envKey}.${name}`);
  const command = path('command', expander.expand(fields.command ?? '', 'command'));
  const isForProgram = (name: string): boolean => name in env || isShell(command);
  const args = (fields.args ?? []).map((word, index) =>
    path('args', expander.expand(word, argumentField(host, index), isForProgram)),
  );
  const cwd = resolve(project, ownPath('cwd') ?? '.');

  const words = [command, cwd, ...args, ...Object.values(env)];
  if (words.some((word) => word.includes('\0') || /^[A-Z]:(?=[\\\b\f\n\r\t]).*[\b\f\n\r\t]/is.test(word)))
    expander.problems.push(
      fatal(
        'syntax',
        'A path holds a control character: a single backslash before b, f, n, r or t makes one.',
        'Write a Windows path with / or with \\\\.',
      ),
    );
  return { command, args, env, cwd };
}

function endpointOf(fields: EntryFields, raw: JsonObject, address: string, expander: Expander): Target | undefined {
  const headers: Record<string, string> = {};
  for (const [name, value] of pairsOf(fields.headers)) headers[name] = expander.expand(value, `headers.${name}`).trim();
  for (const [name, variable] of pairsOf(raw.env_http_headers)) {
    const value = expander.variable(variable, 'env_http_headers', warning);
    if (value) headers[name] = value.trim();
  }
  if (typeof raw.bearer_token_env_var === 'string') {
    // A token that was pasted in place of the variable's name must not be shown in a message.
    if (/^[A-Za-z_]\w{0,63}$/.test(raw.bearer_token_env_var))
      headers.Authorization = `Bearer ${expander.variable(raw.bearer_token_env_var, 'bearer_token_env_var')?.trim()}`;
    else
      expander.problems.push(
        fatal(
          'variables',
          'bearer_token_env_var is not the name of a variable.',
          'Put the token in a variable, and name that.',
        ),
      );
  }
  for (const [name, value] of Object.entries(headers))
    if (!HEADER_NAME.test(name) || /[^\t -~]/.test(value))
      expander.problems.push(
        fatal('syntax', `The header ${quote(name)} holds a character that HTTP does not allow.`, 'Remove it.'),
      );
  const url = parseWebUrl(address);
  if (!url && expander.problems.length + expander.wanted.size === 0)
    expander.problems.push(
      fatal('shape', 'Its URL is not an http(s) URL.', 'Write it like https://mcp.example.com/mcp'),
    );
  return url && { url, headers, transport: fields.transport };
}

function switchesOf(raw: JsonObject): Entry['asWritten'] {
  const listsIn = (...values: unknown[]): string[][] => values.map(namesIn).filter((list) => list !== undefined);
  const only = listsIn(raw.enabled_tools, raw.includeTools, raw.tools).filter((list) => !list.includes('*'));
  const never = listsIn(raw.disabled_tools, raw.excludeTools, raw.disabledTools).flat();
  return {
    isOff: raw.enabled === false || raw.disabled === true,
    exposes: (tool) => only.every((list) => list.includes(tool)) && !never.includes(tool),
    filtersTools: only.length + never.length > 0,
  };
}

const variablesOf = (written: JsonObject): string[] => [
  ...variablesNamedIn(written),
  ...(namesIn([written.env_vars, written.bearer_token_env_var].flat()) ?? []),
  ...pairsOf(written.env_http_headers).map(([, variable]) => variable),
];

/** `raw` is the part of `written` that the host reads. */
function entryWithoutTarget(
  name: string,
  written: JsonObject,
  raw: JsonObject,
  { host, file, hostEnv }: EntryContext,
): Entry {
  const { isOff, ...filter } = switchesOf(raw);
  const { startMsKey = '' } = host.launch;
  return {
    name,
    file,
    host,
    hostEnv,
    problems: [],
    filled: {},
    idle: isOff ? 'It is turned off.' : undefined,
    startMs: numberIn(raw.startup_timeout_sec) * 1_000 || numberIn(raw[startMsKey]) || undefined,
    ...filter,
    variables: variablesOf(written),
    asWritten: switchesOf(written),
  };
}

/** A server that a plugin has as a packed file. */
export const bundleEntry = (name: string, context: EntryContext): Entry => ({
  ...entryWithoutTarget(name, {}, {}, context),
  hostOnly: { why: `It is a bundle, which ${context.host.title} unpacks.`, fix: NAME_THE_SERVER },
});

export function readEntry(name: string, given: unknown, context: EntryContext): Entry {
  const { host } = context;
  const flat = flattened(objectOr(given), host);
  // A key that the host does not read must have no effect here either.
  const known = keysOf(host);
  const raw = Object.fromEntries(Object.entries(flat).filter(([key]) => known.includes(key)));
  const entry = entryWithoutTarget(name, flat, raw, context);
  if (!isObject(given))
    return { ...entry, problems: [fatal('shape', 'It is not an object.', 'Give it a "command" or a "url".')] };
  const fix = NAME_THE_SERVER;
  const withoutServer = (why: string, fix: string): Entry => ({
    ...entry,
    idle: entry.idle ?? why,
    hostOnly: { why, fix },
  });
  if (!given.command && !given.url && host.extensionKeys?.some((key) => key in given))
    return { ...entry, hostOnly: { why: `A ${host.title} extension starts it.`, fix } };
  if (host.mergesEnabled && Object.keys(flat).join() === 'enabled')
    return withoutServer('It only turns on or off a server from another config.', 'Name that config, as FILE:name.');

  const { fields, problems } = readShape(flat, host, name);
  if (!fields) return { ...entry, problems };
  const scheme = /^(wss?|unix|pipe):/.exec(fields.url ?? '')?.[1];
  if (scheme) return { ...entry, problems, hostOnly: { why: `mcprig does not support ${scheme}: URLs.`, fix } };

  const expander = new Expander(context);
  const address = fields.url === undefined ? undefined : expander.expand(fields.url, 'url');
  if (address === '' && host.takesEmptyUrl)
    return withoutServer('It is a placeholder, with no URL yet.', 'Set its "url".');
  const target =
    address === undefined ? commandOf(fields, raw, context, expander) : endpointOf(fields, raw, address, expander);
  const wanted = [...expander.wanted];
  const hostOnly = wanted[0] && {
    why: `${host.title} supplies ${wanted.join(', ')} when it runs.`,
    fix: `Add ${wanted.map((id) => `-e ${id}=VALUE`).join(' ')}`,
  };
  const isComplete = !hostOnly && !expander.problems.some((problem) => problem.fatal);
  return {
    ...entry,
    problems: [...problems, ...expander.problems],
    hostOnly: hostOnly || undefined,
    target: isComplete ? target : undefined,
    filled: expander.filled,
    inputs: [...expander.inputs],
  };
}
