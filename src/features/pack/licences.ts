import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { installedFile } from '../../common/installation.ts';
import { inOrder } from '../../common/json.ts';
import { textOf } from '../../common/text.ts';
import { packageJsonIn } from '../../modules/package-json.ts';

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

/** The notices of the packages in these folders, and then of those in the runtime. */
export const licencesOf = (packages: string[]): string =>
  [...new Set(packages.map(noticeOf))].sort(inOrder).join('') +
  readFileSync(installedFile(`dist/${LICENCES_FILE}`), 'utf8');
