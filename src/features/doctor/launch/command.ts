// Checks on a command that do not start it.
import { closeSync, existsSync, openSync, readSync } from 'node:fs';
import { basename, isAbsolute, resolve } from 'node:path';
import { broken, pass, type Rule, skip, type Verdict, warn } from '../../../checks/check.ts';
import { quote } from '../../../common/text.ts';
import { isFile } from '../../../hosts/files.ts';
import { findProgram } from '../../../transport/find-program.ts';
import type { Command } from '../../../transport/start-command.ts';

const INSTALL_HINTS: [command: RegExp, fix: string][] = [
  [/^(node|npx|npm)$/, 'Install Node.js'],
  [/^uvx?$/, 'Install uv'],
  [/^python$/, 'Write python3, or install Python'],
  [/^docker$/, 'Install Docker'],
];

export const programName = (command: string): string => basename(command).replace(/\.(exe|cmd|bat)$/i, '');

/** The first bytes of a file, if it can be read. */
export function headOf(path: string): Buffer | undefined {
  const head = Buffer.alloc(256);
  try {
    const file = openSync(path, 'r');
    readSync(file, head);
    closeSync(file);
    return head;
  } catch {
    return undefined;
  }
}

/**
 * The program in a script's shebang line, including any carriage return, which the system treats as part of the name.
 */
export function interpreterOf(path: string): string | undefined {
  const head = process.platform === 'win32' ? undefined : headOf(path);
  if (!head) return undefined;
  return /^#! *(?:\S*\/env +(?:-S +)?)?([^ \t\n=-][^ \t\n=]*)(?=[ \t\n])/.exec(head.toString())?.[1];
}

function notFound({ command, cwd = '.', env }: Command): Verdict {
  const shown = quote(command.replace(/\s+-.*/s, ' …'));
  const path = resolve(cwd, command);
  if (/[\\/]/.test(command) && existsSync(path))
    return broken(`${path} is not an executable file.`, {
      fix: 'Run chmod +x on it, or start it through its interpreter, as in: node server.js',
    });
  const notFound = (fix: string) =>
    broken(`The command ${shown} was not found${env?.PATH ? " on the PATH in the server's env" : ''}.`, { fix });
  if (command !== command.trim()) return notFound('Remove the spaces around it.');
  if (command.startsWith('~')) return notFound('Only a shell expands ~. Write the full path.');
  if (/\s/.test(command) && findProgram({ command: command.split(/\s/)[0] ?? '', cwd, env }))
    return notFound('Put only the program in the command, and pass each argument separately.');
  const install = INSTALL_HINTS.find(([name]) => name.test(command))?.[1] ?? 'Install it';
  return notFound(`${install}, or give its full path.`);
}

/** The interpreter's first argument, if it is a script. Later arguments may be anything. */
export function scriptOf({ command, args: [first] = [] }: Command): string | undefined {
  const isInterpreter = /^(node|python[\d.]*|ruby|php|bash|sh)$/.test(programName(command));
  return isInterpreter && first && /^[^-].*\.([cm]?[jt]s|py|rb|php|sh)$/.test(first) ? first : undefined;
}

export const COMMAND_FOUND: Rule = {
  id: 'launch.command',
  title: 'The command, its interpreter and its script exist',
  fix: 'Install it, or give its full path.',
};

export function commandVerdict(launch: Command): Verdict {
  const { cwd = '.' } = launch;
  if (!existsSync(cwd) || isFile(cwd))
    return broken(`The working directory ${cwd} does not exist.`, { fix: "Correct the server's cwd." });
  const path = findProgram(launch);
  if (!path) return notFound(launch);
  const interpreter = interpreterOf(path);
  if (interpreter?.endsWith('\r'))
    return broken(`The first line of ${path} ends in a carriage return.`, {
      fix: 'Save the script with LF line endings.',
    });
  if (interpreter && !findProgram({ ...launch, command: interpreter }))
    return broken(`${path} is a script for ${quote(interpreter)}, which was not found.`, {
      fix: `Install it, or add its folder to PATH in the server's env.`,
    });
  const script = scriptOf(launch);
  if (script && !existsSync(resolve(cwd, script)))
    return broken(`There is no script ${resolve(cwd, script)}.`, {
      fix: script.startsWith('~') ? 'Only a shell expands ~. Write the full path.' : 'Build it, or correct the path.',
    });
  return pass(path);
}

export const RELATIVE_PATHS: Rule = {
  id: 'launch.paths',
  title: "No path depends on the host's working directory",
  fix: 'Write absolute paths.',
};

export const relativePathsOf = (launch: Command): string[] =>
  [launch.command, ...(launch.args ?? [])].filter(
    (word) => !isAbsolute(word) && (/^\.\.?([\\/]|$)/.test(word) || word === scriptOf(launch)),
  );

export const WINDOWS_SPAWN: Rule = {
  id: 'launch.windows',
  title: 'Windows hosts can start the command',
  fix: 'Run the script directly with node, and move values that contain spaces into env.',
};

export function windowsVerdict(path: string, args: readonly string[] = []): Verdict {
  if (!/\.(cmd|bat)$/i.test(path)) return skip('The command is not a batch file.');
  if (!path.includes(' ') || !args.some((word) => word.includes(' '))) return pass();
  return warn(
    `${path} is a batch file with a space in its path, and an argument has one too. Some hosts misquote that.`,
  );
}
