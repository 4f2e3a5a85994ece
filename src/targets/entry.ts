// One server in a host's config, as something to connect to.
import { basename, resolve } from 'node:path';
import type { Target } from '../client/connect.ts';
import { fromHome } from '../common/home.ts';
import { requireNow } from '../common/installation.ts';
import { isObject, type JsonObject } from '../common/json.ts';
import { parseWebUrl } from '../common/network.ts';
import { quote } from '../common/text.ts';
import { HEADER_NAME } from '../protocol/headers.ts';
import { readShape } from './entry-shape.ts';
import type { Written } from './entry-text.ts';
import { type Host, keysOf } from './hosts.ts';
import { Expander, type Surroundings } from './placeholders.ts';
import { doubt, fatal, type Problem } from './problem.ts';

export interface Entry {
  name: string;
  file: string;
  host: Host;
  problems: Problem[];
  /** Why its host does not start it here. */
  idle?: string | undefined;
  /** Why only its host can reach it. */
  beyondUs?: { why: string; fix: string } | undefined;
  /** Absent if the entry does not say enough. */
  target?: Target | undefined;
  /** The values that its placeholders brought in. */
  filled: Record<string, string>;
  /** Its own limit on the time to start. */
  startMs?: number | undefined;
  /** Whether the host passes a tool on to the model. */
  exposes(tool: string): boolean;
}

const SHELL = /^(sh|bash|zsh|dash|fish|cmd|powershell|pwsh|wsl)(\.exe)?$/i;

const namesIn = (list: unknown): string[] | undefined =>
  Array.isArray(list)
    ? list.map((item) => (isObject(item) ? item.name : item)).filter((name) => typeof name === 'string')
    : undefined;

const numberIn = (value: unknown): number => (typeof value === 'number' ? value : 0);

const pairsOf = (table: unknown): [string, string][] =>
  Object.entries(isObject(table) ? table : {}).flatMap(([name, value]) =>
    value === null ? [] : [[name, String(value)]],
  );

function commandOf(written: Written, raw: JsonObject, { host, project }: Surroundings, fill: Expander): Target {
  const path = (text: string): string => (host.expandsTilde ? fromHome(text) : text);
  const env: Record<string, string> = {};
  if (typeof raw.envFile === 'string') {
    const text = fill.file(path(fill.expand(raw.envFile, 'envFile')), 'envFile');
    if (text) Object.assign(env, (requireNow('dotenv') as typeof import('dotenv')).parse(text));
  }
  for (const name of namesIn(raw.env_vars) ?? []) {
    const value = fill.variable(name, 'env_vars', doubt);
    if (value) env[name] = value;
  }
  for (const [name, value] of pairsOf(written.env)) env[name] = fill.expand(value, `env.${name}`);
  const command = path(fill.expand(written.command ?? '', 'command'));
  const isForProgram = (name: string): boolean => name in env || SHELL.test(basename(command));
  const args = (written.args ?? []).map((word, index) => path(fill.expand(word, `args[${index}]`, isForProgram)));
  const cwd = typeof raw.cwd === 'string' ? resolve(project, path(fill.expand(raw.cwd, 'cwd'))) : project;

  const words = [command, cwd, ...args, ...Object.values(env)];
  if (words.some((word) => word.includes('\0') || /^[A-Z]:(?=[\\\b\f\n\r\t]).*[\b\f\n\r\t]/is.test(word)))
    fill.problems.push(
      fatal(
        'syntax',
        'A path holds a control character: a single backslash before b, f, n, r or t makes one.',
        'Write a Windows path with / or with \\\\.',
      ),
    );
  return { command, args, env, cwd };
}

function endpointOf(written: Written, raw: JsonObject, fill: Expander): Target | undefined {
  const headers: Record<string, string> = {};
  for (const [name, value] of pairsOf(written.headers)) headers[name] = fill.expand(value, `headers.${name}`).trim();
  for (const [name, variable] of pairsOf(raw.env_http_headers)) {
    const value = fill.variable(variable, 'env_http_headers', doubt);
    if (value) headers[name] = value.trim();
  }
  if (typeof raw.bearer_token_env_var === 'string') {
    // A token that was pasted in place of the name must not be shown as one.
    if (/^[A-Za-z_]\w{0,63}$/.test(raw.bearer_token_env_var))
      headers.Authorization = `Bearer ${fill.variable(raw.bearer_token_env_var, 'bearer_token_env_var')?.trim()}`;
    else
      fill.problems.push(
        fatal(
          'variables',
          'bearer_token_env_var is not the name of a variable.',
          'Put the token in a variable, and name that.',
        ),
      );
  }
  for (const [name, value] of Object.entries(headers))
    if (!HEADER_NAME.test(name) || /[^\t -~]/.test(value))
      fill.problems.push(
        fatal('syntax', `The header ${quote(name)} holds a character that HTTP does not allow.`, 'Remove it.'),
      );
  const url = parseWebUrl(fill.expand(written.url ?? '', 'url'));
  if (!url && fill.problems.length + fill.wanted.size === 0)
    fill.problems.push(fatal('shape', 'Its URL is not an http(s) URL.', 'Write it like https://mcp.example.com/mcp'));
  return url && { url, headers, transport: written.transport };
}

export function readEntry(name: string, given: unknown, file: string, around: Surroundings): Entry {
  const { host } = around;
  // A key that the host does not read must have no effect here either.
  const raw = Object.fromEntries(
    Object.entries(isObject(given) ? given : {}).filter(([key]) => keysOf(host).includes(key)),
  );
  const only = namesIn(raw.enabled_tools ?? raw.includeTools);
  const never = namesIn(raw.disabled_tools ?? raw.excludeTools ?? raw.disabledTools);
  const entry: Entry = {
    name,
    file,
    host,
    problems: [],
    filled: {},
    idle: raw.enabled === false || raw.disabled === true ? 'It is turned off.' : undefined,
    startMs: numberIn(raw.startup_timeout_sec) * 1_000 || numberIn(raw.startup_timeout_ms) || undefined,
    exposes: (tool) => (only?.includes(tool) ?? true) && !never?.includes(tool),
  };
  if (!isObject(given))
    return { ...entry, problems: [fatal('shape', 'It is not an object.', 'Give it a "command" or a "url".')] };
  const fix = "Give the server's own command or URL as the target.";
  if (!given.command && !given.url && host.extensionKeys?.some((key) => key in given))
    return { ...entry, beyondUs: { why: `A ${host.title} extension starts it.`, fix } };

  const { written, problems } = readShape(given, host, name);
  if (!written) return { ...entry, problems };
  const scheme = /^(wss?|unix|pipe):/.exec(written.url ?? '')?.[1];
  if (scheme) return { ...entry, problems, beyondUs: { why: `mcprig does not speak to ${scheme}: URLs.`, fix } };

  const fill = new Expander(around);
  const target = written.url === undefined ? commandOf(written, raw, around, fill) : endpointOf(written, raw, fill);
  const wanted = [...fill.wanted];
  const beyondUs = wanted[0] && {
    why: `${host.title} supplies ${wanted.join(', ')} when it runs.`,
    fix: `Add ${wanted.map((id) => `-e ${id}=VALUE`).join(' ')}`,
  };
  const isComplete = !beyondUs && !fill.problems.some((problem) => problem.fatal);
  return {
    ...entry,
    problems: [...problems, ...fill.problems],
    beyondUs: beyondUs || undefined,
    target: isComplete ? target : undefined,
    filled: fill.filled,
  };
}
