// The one table of hosts: how each writes a server down, and how it starts one.
import { HOST_IDS, type HostId } from './host-ids.ts';

/** `braces` is `${X}` and `${X:-default}`, `env` is `${env:X}`, `editor` is `${workspaceFolder}` and its kin. */
export type Placeholder = 'braces' | 'env' | 'editor' | 'input' | 'file' | 'bare' | 'percent';

/** What a file may hold beyond strict JSON or TOML. */
export type Liberty = 'bom' | 'comments' | 'commas';

export interface LaunchStyle {
  /** Which of the user's variables the server gets. */
  inherits: 'all' | 'basics' | 'no-secrets';
  /** Started from the desktop: with the system's PATH instead of the shell's, and in no project's folder. */
  desktop?: true;
  /** How long it waits for a server's first answer. */
  startMs?: number;
}

export interface Host {
  /** Absent for a file that belongs to no known host. */
  id?: HostId;
  title: string;
  source: string;
  format: 'json' | 'toml';
  tolerates: readonly Liberty[];
  serversKey: string;
  /** The keys of an entry besides `command`, `args`, `env` and those named below. */
  keys: readonly string[];
  /** In order of precedence. A host with none cannot reach a URL through its file. */
  urlKeys: readonly string[];
  headersKey?: string;
  /** The values of `type`, where the host reads it. */
  types?: readonly string[];
  urlNeedsType?: true;
  placeholders: readonly Placeholder[];
  launch: LaunchStyle;
}

const JSON_HOST = {
  format: 'json',
  tolerates: [],
  serversKey: 'mcpServers',
  urlKeys: ['url'],
  headersKey: 'headers',
  launch: { inherits: 'all' },
} as const;

export const HOSTS: Record<HostId, Host> = {
  'claude-desktop': {
    ...JSON_HOST,
    id: 'claude-desktop',
    title: 'Claude Desktop',
    source: 'https://modelcontextprotocol.io/docs/tools/debugging',
    keys: [],
    urlKeys: [],
    headersKey: undefined,
    placeholders: [],
    launch: { inherits: 'basics', desktop: true },
  },
  'claude-code': {
    ...JSON_HOST,
    id: 'claude-code',
    title: 'Claude Code',
    source: 'https://code.claude.com/docs/en/mcp',
    keys: ['headersHelper', 'oauth', 'timeout'],
    // `local` is Copilot's, which shares .mcp.json.
    types: ['stdio', 'http', 'streamable-http', 'sse', 'ws', 'local'],
    urlNeedsType: true,
    placeholders: ['braces'],
    launch: { inherits: 'all', startMs: 30_000 },
  },
  cursor: {
    ...JSON_HOST,
    id: 'cursor',
    title: 'Cursor',
    source: 'https://cursor.com/docs/mcp',
    keys: ['envFile', 'auth'],
    placeholders: ['env', 'editor'],
  },
  vscode: {
    ...JSON_HOST,
    id: 'vscode',
    title: 'VS Code',
    source: 'https://github.com/microsoft/vscode-docs/blob/main/docs/agents/reference/mcp-configuration.md',
    tolerates: ['bom', 'comments', 'commas'],
    serversKey: 'servers',
    keys: ['cwd', 'envFile', 'dev', 'sandboxEnabled', 'sandbox', 'oauth'],
    types: ['stdio', 'http', 'sse'],
    placeholders: ['env', 'editor', 'input'],
  },
  codex: {
    id: 'codex',
    title: 'Codex',
    source: 'https://developers.openai.com/codex/mcp',
    format: 'toml',
    tolerates: ['comments'],
    serversKey: 'mcp_servers',
    keys: [
      ...['cwd', 'env_vars', 'bearer_token_env_var', 'env_http_headers', 'enabled', 'required'],
      ...['enabled_tools', 'disabled_tools', 'startup_timeout_sec', 'startup_timeout_ms', 'tool_timeout_sec'],
    ],
    urlKeys: ['url'],
    headersKey: 'http_headers',
    placeholders: [],
    launch: { inherits: 'basics', startMs: 10_000 },
  },
  gemini: {
    ...JSON_HOST,
    id: 'gemini',
    title: 'Gemini CLI',
    source: 'https://github.com/google-gemini/gemini-cli/blob/main/docs/tools/mcp-server.md',
    tolerates: ['comments'],
    keys: ['cwd', 'timeout', 'trust', 'includeTools', 'excludeTools', 'oauth'],
    urlKeys: ['httpUrl', 'url'],
    types: ['stdio', 'http', 'sse'],
    placeholders: ['braces', 'bare', 'percent'],
    launch: { inherits: 'no-secrets' },
  },
  zed: {
    ...JSON_HOST,
    id: 'zed',
    title: 'Zed',
    source: 'https://zed.dev/docs/ai/mcp',
    tolerates: ['comments', 'commas'],
    serversKey: 'context_servers',
    keys: ['source', 'settings', 'enabled', 'timeout', 'oauth'],
    placeholders: [],
  },
  windsurf: {
    ...JSON_HOST,
    id: 'windsurf',
    title: 'Windsurf',
    source: 'https://docs.windsurf.com/windsurf/cascade/mcp',
    keys: ['disabled', 'disabledTools'],
    urlKeys: ['serverUrl', 'url'],
    placeholders: ['env', 'file'],
  },
};

export const ALL_HOSTS: readonly Host[] = HOST_IDS.map((id) => HOSTS[id]);

export const keysOf = ({ keys, urlKeys, headersKey }: Host): string[] => [
  ...['command', 'args', 'env', 'type'],
  ...keys,
  ...urlKeys,
  ...(headersKey ? [headersKey] : []),
];

/** Reads whatever any of the JSON hosts would. */
export const UNKNOWN_HOST: Host = {
  ...JSON_HOST,
  title: 'Unknown host',
  source: 'https://modelcontextprotocol.io/docs/develop/connect-local-servers',
  tolerates: ['bom', 'comments', 'commas'],
  keys: ALL_HOSTS.flatMap(keysOf),
  urlKeys: ['httpUrl', 'serverUrl', 'url'],
  placeholders: ['braces', 'env', 'editor', 'input', 'file'],
};

/** How this host would have a variable written, if it has a way. */
export const placeholderFor = ({ placeholders }: Host, name: string): string | undefined =>
  placeholders.includes('braces') ? `\${${name}}` : placeholders.includes('env') ? `\${env:${name}}` : undefined;
