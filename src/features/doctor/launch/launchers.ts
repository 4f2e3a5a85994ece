// Launchers such as npx that may fetch the newest version on every start.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pass, type Rule, skip, type Verdict, warn } from '../../../checks/check.ts';
import { quote } from '../../../common/text.ts';
import type { Command } from '../../../transport/start-command.ts';
import { programName } from './command.ts';

interface Launcher {
  starts: RegExp;
  /** Flags whose value is the package. */
  naming?: RegExp;
  /** Flags that take a value. */
  valued: RegExp;
  pinned: RegExp;
  example: string;
}

const LOCAL = /^([./~]|[A-Z]:\\|file:)/i;

const LAUNCHERS: Launcher[] = [
  {
    starts: /^(npx|bunx|pnpx|npm exec|(pnpm|yarn) dlx)$/,
    naming: /^(-p|--package)$/,
    valued: /^--(registry|cache|prefix|node-options)$/,
    pinned: /.@\d+\.\d+\.\d+([-+][\w.-]+)?$|#[\da-f]{7,}$/,
    example: '@1.2.3',
  },
  {
    starts: /^(uvx|uv tool run|pipx run)$/,
    naming: /^--(from|spec)$/,
    valued: /^(-[pwi]|--(python|with[\w-]*|[\w-]*index[\w-]*|directory|env-file|constraints?))$/,
    pinned: /(==|@)v?\d[\w.]*$|@[\da-f]{7,}$/,
    example: '==1.2.3',
  },
  {
    starts: /^(docker|podman) run$/,
    valued: /^(-[evpuwlmh]|--(?!(rm|init|interactive|tty|privileged|read-only|quiet|detach)$)[\w-]+)$/,
    pinned: /@sha256:|:(?!latest$)[\w.-]+$/,
    example: ':1.2.3',
  },
];

function packageIn(words: string[], { naming, valued }: Launcher): string | undefined {
  for (let at = 0; at < words.length; at++) {
    const word = words[at] ?? '';
    const [flag = '', joined] = word.split(/=(.*)/s);
    if (!word.startsWith('-')) return word;
    if (naming?.test(flag)) return joined ?? words[at + 1];
    if (valued.test(word)) at++;
  }
  return undefined;
}

export const LAUNCHER_PINNED: Rule = {
  id: 'pin.launcher',
  title: 'The command names an exact version',
  fix: 'Name an exact version.',
  section: 'pin',
};

export function launcherVerdict({ command, args = [], cwd = '.' }: Command): Verdict {
  const all = [programName(command), ...args];
  const words = /^cmd \/c /i.test(all.join(' ')) ? all.slice(2) : all;
  for (const length of [1, 2, 3]) {
    const launcher = LAUNCHERS.find(({ starts }) => starts.test(words.slice(0, length).join(' ')));
    const name = launcher && packageIn(words.slice(length), launcher);
    if (!launcher || !name) continue;
    const isInstalled = ['.bin', ''].some((folder) => existsSync(join(cwd, 'node_modules', folder, name)));
    if (launcher.pinned.test(name) || LOCAL.test(name) || isInstalled) return pass();
    const bare = name.replace(/(?<=.)(@[^/]*|:latest|[<>~=]=?[\d.*]+)$/, '');
    return warn(`${quote(name)} has no exact version, so each start may download and run different code.`, {
      fix: `Name an exact version, as in ${bare}${launcher.example}`,
      subjects: [name],
    });
  }
  return skip('The command downloads nothing.');
}
