// Finds compiled files that were built for only some of the platforms that a bundle claims.
import { join } from 'node:path';
import { groupBy } from '../../../common/group-by.ts';
import { quote } from '../../../common/text.ts';
import type { Bundle } from '../../../targets/bundle/bundle.ts';
import { templateFor } from '../../../targets/bundle/manifest.ts';
import { headOf } from '../launch/command.ts';
import { programIn } from './contents.ts';
import { fatal, type Problem, platformsOf, someOf, warning } from './problem.ts';

/** The first bytes of ELF, Mach-O (single and universal) and PE files. */
const MAGIC = Object.entries({ linux: /^7f454c46/, darwin: /^(c[ef]faedfe|cafebabe)/, win32: /^4d5a/ });

export function platformOfBinary(file: string): string | undefined {
  const head = headOf(file)?.toString('hex', 0, 4) ?? '';
  return MAGIC.find(([, magic]) => magic.test(head))?.[0];
}

const builtFor = ({ folder }: Bundle, path: string): string | undefined => platformOfBinary(join(folder, path));

/** The package of an addon, without the platform that a name such as `@img/sharp-linux-x64` ends in. */
const packageOf = (path: string): string =>
  /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1]?.replace(/[-/](darwin|win32|linux|linuxmusl)-.*/, '') ??
  path.replace(/\.[^/]*$/, '');

/** Node's addons and Python's extension modules. fsevents is for macOS alone, and is optional elsewhere. */
const addonsOf = ({ files }: Bundle): string[] =>
  files
    .map(({ path }) => path)
    .filter((path) => /\.(node|pyd|(abi3|cpython-[^./]+)\.so)$/.test(path) && !path.endsWith('fsevents.node'));

/** The packages that have addons, but none for `platform`. */
export const unbuiltFor = (bundle: Bundle, platform: string): string[] =>
  [...groupBy(addonsOf(bundle), packageOf)]
    .filter(([, paths]) => !paths.some((path) => builtFor(bundle, path) === platform))
    .map(([name]) => name);

export const INCLUDE_BUILDS =
  'Include a build for each platform, or list only the right ones in compatibility.platforms.';

function platformProblems(bundle: Bundle, platform: string): Problem[] {
  const program = programIn(bundle, platform);
  const actual = program && builtFor(bundle, program.path);
  if (actual && actual !== platform) {
    const message = `On ${platform} the command is ${quote(program.path)}, which is built for ${actual}.`;
    return [(platform === process.platform ? fatal : warning)(message, INCLUDE_BUILDS)];
  }
  const unbuilt = unbuiltFor(bundle, platform);
  if (unbuilt.length > 0)
    return [warning(`The native code of ${someOf(unbuilt)} has no build for ${platform}.`, INCLUDE_BUILDS)];
  const addons = addonsOf(bundle).filter((path) => path.endsWith('.node'));
  if (platform !== 'darwin' || addons.length === 0 || templateFor(bundle.manifest, platform).command !== 'node')
    return [];
  return [
    warning(
      `The Node in Claude Desktop for macOS is reported to refuse native addons, such as ${someOf([...new Set(addons.map(packageOf))])}.`,
      'Use a package that has none, or a built-in module such as node:sqlite.',
    ),
  ];
}

export const nativeProblems = (bundle: Bundle): Problem[] =>
  platformsOf(bundle).flatMap((platform) => platformProblems(bundle, platform));
