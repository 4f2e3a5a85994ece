import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Plugin } from 'esbuild';
import { installedFile } from '../../common/installation.ts';
import { inOrder } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { isUnder } from '../../modules/compile/tsconfig.ts';
import { packageJsonIn } from '../../modules/package-json.ts';
import { packageFolderOf } from './package-info.ts';

export const LICENCES_FILE = 'THIRD-PARTY-LICENSES.txt';

const NOTICE_FILE = /^(licen[cs]e|copying|notice|copyright)/i;

function noticeOf(folder: string): string {
  const { name, version, license = 'It states no licence.' } = packageJsonIn(folder);
  const texts = readdirSync(folder, { withFileTypes: true })
    .flatMap((entry) => (entry.isFile() && NOTICE_FILE.test(entry.name) ? entry.name : []))
    .sort(inOrder)
    .map((file) => readFileSync(join(folder, file), 'utf8').trim());
  return `# ${name} ${version}\n\n${texts.join('\n\n') || textOf(license)}\n\n`;
}

/** The notices of the packages that mcprig's own build put into these of its files, except `listed`. */
function builtInNotices(files: string[], listed: unknown[]): string[] {
  const read = (name: string): string => readFileSync(installedFile(`dist/${name}`), 'utf8');
  const byFile = Object.entries<string[]>(JSON.parse(read('packages.json')));
  const used = new Set(byFile.flatMap(([file, names]) => (files.includes(installedFile(file)) ? names : [])));
  return read(LICENCES_FILE)
    .split('\n\f\n')
    .flatMap((notice) => {
      const end = notice.indexOf('\n');
      const names = notice
        .slice('# '.length, end)
        .split(', ')
        .filter((name) => used.has(name) && !listed.includes(name));
      return names.length > 0 ? `# ${names.join(', ')}${notice.slice(end).trimEnd()}\n\n` : [];
    });
}

/** Learns what the bundles of the runtime hold. */
export class Licences {
  readonly #files = new Set<string>();

  readonly plugin: Plugin = {
    name: 'licences',
    setup: (esbuild) => {
      Object.assign(esbuild.initialOptions, { metafile: true, absWorkingDir: installedFile('') });
      esbuild.onEnd(({ metafile }) => {
        for (const { inputs } of Object.values(metafile?.outputs ?? {}))
          for (const [path, { bytesInOutput }] of Object.entries(inputs))
            if (bytesInOutput > 0 && !/^(packed:|<)/.test(path)) this.#files.add(resolve(installedFile(''), path));
      });
    },
  };

  /** The notices of the packages in these folders, and then of those in the runtime. */
  text(packages: string[]): string {
    const files = [...this.#files];
    const installed = files.filter((file) => !isUnder(installedFile('dist'), file)).map(packageFolderOf);
    const listed = [...new Set(installed)].map((folder) => packageJsonIn(folder).name);
    const notices = (folders: string[]): string[] => [...new Set(folders)].map(noticeOf).sort(inOrder);
    return [...new Set([...notices(packages), ...notices(installed), ...builtInNotices(files, listed)])].join('');
  }
}
