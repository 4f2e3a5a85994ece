// Configs are read automatically and can name other files, so a pipe or a device at such a path must not block us.
import { readFileSync, statSync } from 'node:fs';
import { messageOf, usageError } from '../common/errors.ts';
import { formatBytes, limits } from '../common/limits.ts';

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** A config, or a file that one names. */
export function readConfigFile(path: string): Buffer {
  const fix = 'Check the path and its permissions.';
  if (!isFile(path)) throw usageError('file.unreadable', `There is no file ${path}.`, fix);
  if (statSync(path).size > limits.configBytes)
    throw usageError(
      'file.too-large',
      `${path} is over the limit of ${formatBytes(limits.configBytes)}.`,
      'Check that this is the right file.',
    );
  try {
    return readFileSync(path);
  } catch (error) {
    throw usageError('file.unreadable', `Cannot read ${path}: ${messageOf(error)}`, fix);
  }
}
