// Apart from the table, because the command line needs these at every start.
export const HOST_IDS = [
  'claude-desktop',
  'claude-code',
  'cursor',
  'vscode',
  'codex',
  'gemini',
  'zed',
  'windsurf',
] as const;

export type HostId = (typeof HOST_IDS)[number];
