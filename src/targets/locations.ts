// Where each host keeps its servers, on all three systems, and where people put them by mistake.
import { existsSync } from 'node:fs';
import { posix, win32 } from 'node:path';
import { homeFolder } from '../common/home.ts';
import type { HostId } from './host-ids.ts';

export interface Machine {
  platform: NodeJS.Platform;
  home: string;
  project: string;
  env: Readonly<Record<string, string | undefined>>;
  exists(path: string): boolean;
}

export interface Location {
  host: HostId;
  path: string;
  scope: 'project' | 'user';
  /** The host ignores this file. This is the one that it reads. */
  insteadOf?: string;
}

export const thisMachine = (): Machine => ({
  platform: process.platform,
  home: homeFolder(),
  project: process.cwd(),
  env: process.env,
  exists: existsSync,
});

/** Each host's files in its own order of precedence, then their look-alikes. */
export function locationsOn({ platform, home, project, env, exists }: Machine = thisMachine()): Location[] {
  const isWindows = platform === 'win32';
  const { join } = isWindows ? win32 : posix;
  const xdg = (platform === 'linux' && env.XDG_CONFIG_HOME) || join(home, '.config');
  const roaming = env.APPDATA || join(home, 'AppData/Roaming');
  const apps = isWindows ? roaming : platform === 'darwin' ? join(home, 'Library/Application Support') : xdg;
  const codex = env.CODEX_HOME || join(home, '.codex');
  const desktop = join(apps, 'Claude/claude_desktop_config.json');
  // The Microsoft Store build reads a copy of its own, once there is one.
  const packaged = join(
    env.LOCALAPPDATA || join(home, 'AppData/Local'),
    'Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json',
  );
  const isPackaged = isWindows && exists(packaged);

  const user = (host: HostId, path: string, ...lookAlikes: string[]): Location[] => [
    { host, path, scope: 'user' },
    ...lookAlikes.map((other): Location => ({ host, path: other, scope: 'user', insteadOf: path })),
  ];
  const local = (host: HostId, path: string, ...lookAlikes: string[]): Location[] =>
    user(host, join(project, path), ...lookAlikes.map((other) => join(project, other))).map((location) => ({
      ...location,
      scope: 'project',
    }));
  const atHome = (...paths: string[]) => paths.map((path) => join(home, path));

  const all = [
    ...user(
      'claude-desktop',
      isPackaged ? packaged : desktop,
      ...(isPackaged ? [desktop] : []),
      join(apps, 'Claude/config.json'),
      `${desktop}.txt`,
    ),
    ...local(
      'claude-code',
      '.mcp.json',
      '.claude/mcp.json',
      '.claude/.mcp.json',
      '.claude/settings.json',
      '.claude/settings.local.json',
    ),
    ...user(
      'claude-code',
      join(env.CLAUDE_CONFIG_DIR || home, '.claude.json'),
      ...atHome('.claude/settings.json', '.claude/mcp.json', '.claude/.mcp.json'),
    ),
    ...local('cursor', '.cursor/mcp.json', '.cursor/.mcp.json'),
    ...user('cursor', join(home, '.cursor/mcp.json')),
    ...local('vscode', '.vscode/mcp.json', '.vscode/settings.json', '.vscode/.mcp.json'),
    ...user('vscode', join(apps, 'Code/User/mcp.json'), join(apps, 'Code/User/settings.json')),
    ...local('codex', '.codex/config.toml'),
    ...user('codex', join(codex, 'config.toml'), join(codex, 'config.json'), join(codex, 'mcp.json')),
    ...local('gemini', '.gemini/settings.json', '.gemini/mcp.json'),
    ...user('gemini', join(home, '.gemini/settings.json'), ...atHome('.gemini/mcp.json')),
    ...local('zed', '.zed/settings.json', '.zed/mcp.json'),
    ...user('zed', isWindows ? join(roaming, 'Zed/settings.json') : join(xdg, 'zed/settings.json')),
    ...user('windsurf', join(home, '.codeium/windsurf/mcp_config.json'), ...atHome('.codeium/windsurf/mcp.json')),
  ];
  // In the home folder, a project's file is the user's too.
  return all.filter((location) => all.findLast(({ path }) => path === location.path) === location);
}
