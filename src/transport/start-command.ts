// Starts a server's command, and explains why one does not start.
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import spawn from 'cross-spawn';
import { messageOf, systemCodeOf, ToolkitError, usageError } from '../common/errors.ts';
import { quote } from '../common/text.ts';

export interface Command {
  command: string;
  args?: readonly string[] | undefined;
  /** Added to our own environment. `undefined` takes a variable out of it. */
  env?: Readonly<Record<string, string | undefined>> | undefined;
  cwd?: string | undefined;
  /** For reading raw output, including bytes that never form a line. */
  onStart?: ((child: ChildProcessWithoutNullStreams) => void) | undefined;
}

/** mcprig's own credentials and model provider settings are not passed on to a server. */
const WITHHELD = /^MCPRIG_((IDP_|ISSUER_)?CLIENT_SECRET|ASSERTION|BEARER_TOKEN|SAMPLING_\w+)$/;

/** The variables that even the strictest hosts pass on, plus MCPRIG_HOME so that served modules write nowhere else. */
const BASICS =
  /^(HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_ALL|TMPDIR|TZ|(LOCAL)?APPDATA|HOME(DRIVE|PATH)|PATHEXT|PROGRAMFILES|COMSPEC|SYSTEM(DRIVE|ROOT)|TE?MP|USER(NAME|PROFILE)|MCPRIG_HOME)$/i;

export const isBasicVariable = (name: string): boolean => BASICS.test(name);

/**
 * Starts it in its own process group, so that its children can be stopped too. Most failures come later, as an `error`
 * event.
 */
export function startCommand(given: Command): ChildProcessWithoutNullStreams {
  const { command, args = [], env, cwd } = given;
  if (cwd !== undefined && !(existsSync(cwd) && statSync(cwd).isDirectory()))
    throw usageError('target.cwd', `There is no folder ${cwd}.`, 'Correct --cwd.');
  const inherited = Object.entries(process.env).filter(([name]) => !WITHHELD.test(name));
  const options = {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
    detached: process.platform !== 'win32',
    windowsHide: true,
  };
  try {
    return spawn(command, args, options) as ChildProcessWithoutNullStreams;
  } catch (error) {
    throw notStarted(given, error);
  }
}

export function notStarted({ command, cwd = '.' }: Command, error: unknown): ToolkitError {
  const failure = (code: string, what: string, fix: string): ToolkitError =>
    new ToolkitError({ code, blame: 'unreachable', message: `The command ${quote(command)} ${what}`, fix });
  if (!['ENOENT', 'ENOTDIR'].includes(systemCodeOf(error) ?? ''))
    return failure(
      'server.not-started',
      `could not be started: ${messageOf(error)}`,
      'Check that it is executable. Start a script through its interpreter, as in: node server.js',
    );
  if (command.includes('/') && existsSync(resolve(cwd, command)))
    return failure(
      'server.not-found',
      'is there, but its interpreter was not found.',
      'Check its #! line, and that the file is saved with LF line ends, not CRLF.',
    );
  return failure(
    'server.not-found',
    'was not found.',
    /\s/.test(command)
      ? 'Give the command and its arguments as separate words, without quotes around them all.'
      : 'Install it, or give its full path.',
  );
}
