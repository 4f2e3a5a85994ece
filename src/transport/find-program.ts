// Looks for a command's program without starting it.
import { existsSync } from 'node:fs';
import { delimiter, isAbsolute, resolve } from 'node:path';
import which from 'which';
import type { ToolkitError } from '../common/errors.ts';
import { type Command, notStarted } from './start-command.ts';

const isPath = (command: string): boolean => /[\\/]/.test(command);
const searchPathOf = ({ env }: Command): string | undefined => ({ ...process.env, ...env }).PATH;

export function findProgram(given: Command): string | undefined {
  const { command, cwd = '.' } = given;
  return (
    which.sync(isPath(command) ? resolve(cwd, command) : command, { path: searchPathOf(given), nothrow: true }) ??
    undefined
  );
}

/** The error that starting it would give, if it is certainly not there. */
export function missingCommand(given: Command): ToolkitError | undefined {
  const { command, cwd = '.' } = given;
  // cmd.exe has commands of its own, and a relative folder on the PATH is found from the server's folder.
  if (process.platform === 'win32' || !existsSync(cwd)) return undefined;
  const isUncertain = isPath(command)
    ? existsSync(resolve(cwd, command))
    : given.cwd !== undefined && !searchPathOf(given)?.split(delimiter).every(isAbsolute);
  return isUncertain || findProgram(given) ? undefined : notStarted(given, { code: 'ENOENT' });
}
