// A host installs nothing for a bundle, so a server fails on whatever was left out of it.
import { sep } from 'node:path';
import { quote } from '../../../common/text.ts';
import type { Bundle } from '../../../targets/bundle/bundle.ts';
import { templateFor } from '../../../targets/bundle/manifest.ts';
import { linksOf } from './contents.ts';
import { INCLUDE_BUILDS, unbuiltFor } from './native.ts';
import { fatal, type Problem, someOf, warning } from './problem.ts';

const MISSING_MODULE = /Cannot find (?:module|package) '([^'\n]+)'|No module named '([^'\n]+)'/;
const OTHER_NODE = /NODE_MODULE_VERSION/;
const ADDON_FAILED =
  /ERR_DLOPEN_FAILED|invalid ELF header|not a valid Win32|mach-o file|native (build|binding)|bindings file|Could not load the|\.node'|-(darwin|win32|linux)-|\/(darwin|win32|linux)-|No module named '[\w.]+\._/i;

const VENDOR_PYTHON = `Run pip install --target server/lib, set PYTHONPATH to \${__dirname}/server/lib, and pack again. Or use the server type uv.`;

function fixForNode(bundle: Bundle, name: string): string {
  if (/^[./]|^[a-z]:/i.test(name)) return 'Check that .mcpbignore does not exclude it, and pack again.';
  if (linksOf(bundle).some((path) => path.includes('node_modules/')))
    return 'Its node_modules has symbolic links. Install with npm, or with pnpm --node-linker=hoisted, and pack again.';
  return bundle.files.some(({ path }) => path.includes('node_modules/'))
    ? 'Move it to dependencies in package.json, run npm install --omit=dev, and pack again.'
    : 'The bundle has no node_modules, and hosts install nothing. Run npm install --omit=dev, keep node_modules out of .mcpbignore, and pack again.';
}

/** For a server that started. Python also finds the packages of this machine, which Node does not. */
export function borrowedPackages({ manifest, files }: Bundle): Problem[] {
  const has = (name: RegExp): boolean => files.some(({ path }) => name.test(path));
  const needsPackages = manifest.server.type === 'python' && has(/^(requirements\.txt|pyproject\.toml)$/);
  if (!needsPackages || has(/\.dist-info\//) || !/^python/.test(templateFor(manifest).command)) return [];
  return [warning('The bundle has no Python packages, so any that it imports came from this machine.', VENDOR_PYTHON)];
}

/** The cause in the bundle, given the output of a server that did not start. */
export function missingDependency(bundle: Bundle, output: string): Problem | undefined {
  if (OTHER_NODE.test(output))
    return fatal(
      'A native addon in the bundle was built for another version of Node.',
      'Each host has its own Node. Use a package that is built on Node-API, or that has no addon.',
    );
  const unbuilt = ADDON_FAILED.test(output) ? unbuiltFor(bundle, process.platform) : [];
  if (unbuilt.length > 0)
    return fatal(`The server needs native code of ${someOf(unbuilt)}, built for ${process.platform}.`, INCLUDE_BUILDS);
  const [, node, python] = MISSING_MODULE.exec(output) ?? [];
  // Its package is there, in a version without that module.
  if (python?.includes('.')) return undefined;
  const name = (node ?? python)?.replace(bundle.folder + sep, './');
  if (name === undefined) return undefined;
  const forPython =
    bundle.manifest.server.type === 'uv' ? 'Add its package to the dependencies in pyproject.toml.' : VENDOR_PYTHON;
  return fatal(
    `The server imports ${quote(name)}, which is not in the bundle.`,
    node ? fixForNode(bundle, name) : forPython,
  );
}
