import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** A container's user may have none. The root stands in, as it does in Docker; a temporary folder would be open to others. */
export function homeFolder(): string {
  try {
    return homedir();
  } catch {
    return resolve('/');
  }
}

/** For a path that no shell has seen. */
export const fromHome = (path: string): string => path.replace(/^~(?=[\\/]|$)/, () => homeFolder());

/** Where things that can be made again are kept. */
export function cacheFolder(): string {
  const { MCPRIG_HOME, LOCALAPPDATA, XDG_CACHE_HOME } = process.env;
  if (MCPRIG_HOME) return resolve(MCPRIG_HOME, 'cache');
  if (process.platform === 'darwin') return join(homeFolder(), 'Library', 'Caches', 'mcprig');
  if (process.platform === 'win32')
    return join(LOCALAPPDATA || join(homeFolder(), 'AppData', 'Local'), 'mcprig', 'cache');
  return join(XDG_CACHE_HOME || join(homeFolder(), '.cache'), 'mcprig');
}

/** Where things that cannot be made again are kept. */
export function dataFolder(): string {
  const { MCPRIG_HOME, LOCALAPPDATA, XDG_DATA_HOME } = process.env;
  if (MCPRIG_HOME) return resolve(MCPRIG_HOME);
  if (process.platform === 'darwin') return join(homeFolder(), 'Library', 'Application Support', 'mcprig');
  if (process.platform === 'win32') return join(LOCALAPPDATA || join(homeFolder(), 'AppData', 'Local'), 'mcprig');
  return join(XDG_DATA_HOME || join(homeFolder(), '.local', 'share'), 'mcprig');
}
