// What is wrong with a bundle's archive, and with the files that its manifest needs.
import { spawnSync } from 'node:child_process';
import { posix } from 'node:path';
import { satisfies, validRange } from 'semver';
import { didYouMean } from '../../../common/suggest.ts';
import { quote } from '../../../common/text.ts';
import type { ArchivedFile } from '../../../targets/bundle/archive.ts';
import type { Bundle } from '../../../targets/bundle/bundle.ts';
import { templateFor } from '../../../targets/bundle/manifest.ts';
import { findProgram } from '../../../transport/find-program.ts';
import { scriptOf } from '../launch/command.ts';
import { fatal, isMeantFor, type Problem, platformsOf, someOf, warning } from './problem.ts';

const pathsWhere = ({ files }: Bundle, test: (file: ArchivedFile) => boolean): string[] =>
  files.filter(test).map(({ path }) => path);

/** Those in `.bin` are commands, which a server does not import. */
export const linksOf = (bundle: Bundle): string[] =>
  pathsWhere(bundle, ({ path, isLink }) => isLink && !path.includes('/.bin/'));

export function archiveProblems(bundle: Bundle): Problem[] {
  const withBackslash = pathsWhere(bundle, ({ hadBackslash }) => hadBackslash);
  const links = linksOf(bundle);
  return [
    bundle.hasUndeclaredSignature &&
      fatal(
        'The signature follows the end of the zip archive. Claude Desktop refuses that with "Invalid comment length".',
        'Run mcpb unsign on it. Version 2.1.2 of mcpb sign has this fault.',
      ),
    withBackslash.length > 0 &&
      warning(
        `The archive stores ${someOf(withBackslash)} with backslashes. On macOS and Linux some hosts take those as part of the file's name.`,
        'Pack it with mcpb pack, in place of a Windows zip tool.',
      ),
    links.length > 0 &&
      warning(
        `The archive has symbolic links, which are unpacked as plain files: ${someOf(links)}.`,
        'Pack the real files. With pnpm, install with --node-linker=hoisted.',
      ),
  ].filter((problem) => problem !== false);
}

/** A path in the manifest, as a path in the archive. Undefined if it is elsewhere, or depends on a setting. */
function inArchive(written: string): string | undefined {
  const path = written
    .replace(/\$\{(\/|pathSeparator)\}/g, '/')
    .replace(/^\$\{__dirname\}/, '.')
    .replaceAll('\\', '/');
  return /^(\/|[a-z]:)|\$\{/i.test(path) ? undefined : posix.normalize(path);
}

/** The bundle's own file that is the command on this platform, if it has one. */
export function programIn({ manifest, files }: Bundle, platform: string): ArchivedFile | undefined {
  const command = inArchive(templateFor(manifest, platform).command);
  const named = (name: string | undefined) => files.find(({ path }) => path === name);
  return (platform === 'win32' ? named(`${command}.exe`) : undefined) ?? named(command);
}

function entryProblemsOn(platform: string, bundle: Bundle): Problem[] {
  const template = templateFor(bundle.manifest, platform);
  const program = programIn(bundle, platform);
  const paths = pathsWhere(bundle, () => true);
  const has = (path: string): boolean => paths.includes(path) || paths.includes(`${path}.exe`);
  const absent = (what: string, written: string | undefined, make = fatal): Problem | [] => {
    const path = written && inArchive(written);
    if (!path || has(path)) return [];
    const sameName = paths.filter(
      (each) => posix.basename(each) === posix.basename(path) && !/node_modules/.test(each),
    );
    const hint = didYouMean(path, paths) ?? (sameName[0] && `Did you mean ${quote(sameName[0])}?`);
    return make(
      `The bundle has no ${quote(path)}, which is ${what}.`,
      hint ?? 'Build the server before you pack it, and check that .mcpbignore does not exclude it.',
    );
  };
  const started = [
    absent('its command', /[\\/]/.test(template.command) ? template.command : undefined),
    absent('the script that its command runs', scriptOf(template)),
  ].flat();
  if (started.length > 0) return started;
  if (program && !program.isExecutable && platform !== 'win32')
    return [
      fatal(
        `${quote(program.path)} is stored without permission to execute it.`,
        'Run chmod +x on it, and pack on macOS or Linux.',
      ),
    ];
  const { type, entry_point: entryPoint } = bundle.manifest.server;
  return [
    // Claude Desktop loads the entry point of a Node server itself.
    absent('its entry_point', entryPoint, type === 'node' && template.command === 'node' ? fatal : warning),
    absent('where uv finds its dependencies', type === 'uv' ? 'pyproject.toml' : undefined),
  ].flat();
}

/** A platform's own command is checked too, though a fault in it does not stop the start here. */
export function entryProblems(bundle: Bundle): Problem[] {
  const here = (!isMeantFor(bundle, process.platform) && platformsOf(bundle)[0]) || process.platform;
  const problems = entryProblemsOn(here, bundle);
  const elsewhere = platformsOf(bundle).flatMap((platform) =>
    entryProblemsOn(platform, bundle)
      .filter(({ message }) => !problems.some((each) => each.message === message))
      .map(({ message, fix }) => warning(`On ${platform}: ${message}`, fix)),
  );
  return [...problems, ...elsewhere];
}

function versionOf(runtime: string, { manifest }: Bundle): string | undefined {
  const { command } = templateFor(manifest);
  if (runtime === 'node') return command === 'node' ? process.versions.node : undefined;
  const python = runtime === 'python' && /^python[\d.]*$/.test(command) && findProgram({ command });
  if (!python) return undefined;
  return /\d+\.\d+\.\d+/.exec(spawnSync(python, ['--version'], { encoding: 'utf8', timeout: 2_000 }).stdout)?.[0];
}

/** These are about this machine, and no fault of the bundle. */
export function compatibilityProblems(bundle: Bundle): Problem[] {
  const { platforms = [], runtimes = {} } = bundle.manifest.compatibility ?? {};
  if (!isMeantFor(bundle, process.platform))
    return [
      fatal(
        `The bundle is for ${someOf(platforms)}, and this is ${process.platform}.`,
        'Run doctor on such a machine.',
      ),
    ];
  return Object.entries(runtimes).flatMap(([runtime, written]) => {
    // Python's ranges have commas.
    const range = validRange(written.replaceAll(',', ' '));
    if (range === null) return warning(`${quote(written)} is not a range of versions.`, 'Write it like ">=3.10 <4".');
    const version = versionOf(runtime, bundle);
    if (!version || satisfies(version, range)) return [];
    return warning(
      `The bundle needs ${runtime} ${quote(written)}, and is started here with ${version}.`,
      `Put a matching ${runtime} first on PATH.`,
    );
  });
}
