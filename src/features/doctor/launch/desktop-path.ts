// The PATH that Claude Desktop gives a server on macOS and Linux, and the Node that it leads to.
import { existsSync, readdirSync } from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { broken, pass, type Verdict, warn } from '../../../checks/check.ts';
import { homeFolder } from '../../../common/home.ts';
import type { Host } from '../../../hosts/hosts.ts';
import { findProgram } from '../../../transport/find-program.ts';
import type { Command } from '../../../transport/start-command.ts';
import { commandVerdict, interpreterOf } from './command.ts';

const SYSTEM_FOLDERS = ['/usr/local/bin', '/opt/homebrew/bin', '/usr/bin', '/bin', '/usr/sbin', '/sbin'];

/** Every version's folder, whatever nvm's default is. They are sorted as text, so v20.11 comes before v20.9. */
function nvmFolders(): string[] {
  const versions = join(homeFolder(), '.nvm/versions/node');
  const names = existsSync(`${versions}/`) ? readdirSync(versions) : [];
  return names.sort().map((name) => join(versions, name, 'bin'));
}

export const onDesktopPath = (launch: Command): Command =>
  process.platform === 'win32'
    ? launch
    : { ...launch, env: { PATH: [...nvmFolders(), ...SYSTEM_FOLDERS].join(delimiter), ...launch.env } };

/** Does not start the server, so it also works without `--connect`. */
export function desktopPathVerdict(launch: Command, { title }: Host): Verdict | undefined {
  const found = commandVerdict(onDesktopPath(launch));
  if (found.status === 'pass') return undefined;
  const path = findProgram(launch) ?? launch.command;
  return broken(`${title} does not get your shell's PATH. ${found.message}`, {
    fix: `Write the command as ${path}, and add ${dirname(path)} and its interpreter's folder to PATH in the entry's env.`,
  });
}

interface NvmNode {
  path: string;
  version: string;
  description: string;
  fix: string;
}

/** The Node that the command gets from nvm's folders. The full path of `npx` does not help: its `#!` line uses PATH. */
export function nvmNodeOf(launch: Command): NvmNode | undefined {
  if (launch.env?.PATH !== undefined) return undefined;
  const asHost = onDesktopPath(launch);
  const program = findProgram(asHost);
  const usesNode = launch.command === 'node' || (program && interpreterOf(program) === 'node');
  const path = usesNode && findProgram({ ...asHost, command: 'node' });
  if (!path || !nvmFolders().includes(dirname(path))) return undefined;
  const version = basename(dirname(dirname(path)));
  const ownPath = [dirname(process.execPath), ...SYSTEM_FOLDERS].join(delimiter);
  return {
    path,
    version,
    description: `Node ${version}, the first of nvm's versions by name (${path})`,
    fix: `Set PATH to ${ownPath} in the entry's env, or remove that version: nvm uninstall ${version}`,
  };
}

const majorOf = (version: string): number => Number.parseInt(version.slice(1), 10);

/** Warns if the host would run the server on an older major version of Node than the user's own. */
export function nvmVerdict(launch: Command, { title }: Host): Verdict | undefined {
  const node = nvmNodeOf(launch);
  if (!node) return undefined;
  const message = `${title} runs the server on ${node.description}.`;
  return majorOf(node.version) < majorOf(process.version)
    ? warn(`${message} Your shell has ${process.version}.`, { fix: node.fix })
    : pass(message);
}
