import { join, resolve } from 'node:path';

/** A container's user may have no home. Then `/` is used, as in Docker: a temporary folder would be open to other users. */
export function homeFolder(): string {
  try {
    return process.getBuiltinModule('node:os').homedir();
  } catch {
    return resolve('/');
  }
}

/** Expands a leading `~`, for a path that did not come through a shell. */
export const fromHome = (path: string): string => path.replace(/^~(?=[\\/]|$)/, () => homeFolder());

/** The folder for caches, which are safe to delete. */
export function cacheFolder(): string {
  const { MCPRIG_HOME, LOCALAPPDATA, XDG_CACHE_HOME } = process.env;
  if (MCPRIG_HOME) return resolve(MCPRIG_HOME, 'cache');
  if (process.platform === 'darwin') return join(homeFolder(), 'Library', 'Caches', 'mcprig');
  if (process.platform === 'win32')
    return join(LOCALAPPDATA || join(homeFolder(), 'AppData', 'Local'), 'mcprig', 'cache');
  return join(XDG_CACHE_HOME || join(homeFolder(), '.cache'), 'mcprig');
}

/** The folder for data that must be kept, such as credentials and the default store. */
export function dataFolder(): string {
  const { MCPRIG_HOME, LOCALAPPDATA, XDG_DATA_HOME } = process.env;
  if (MCPRIG_HOME) return resolve(MCPRIG_HOME);
  if (process.platform === 'darwin') return join(homeFolder(), 'Library', 'Application Support', 'mcprig');
  if (process.platform === 'win32') return join(LOCALAPPDATA || join(homeFolder(), 'AppData', 'Local'), 'mcprig');
  return join(XDG_DATA_HOME || join(homeFolder(), '.local', 'share'), 'mcprig');
}
