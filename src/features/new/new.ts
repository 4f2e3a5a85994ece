import { readFileSync, rmSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { usageError } from '../../common/errors.ts';
import { installedFile, VERSION } from '../../common/installation.ts';
import { quote } from '../../common/text.ts';
import { DEFAULT_LOCK } from '../../contract/lock.ts';
import { serveCommandFor } from '../../targets/target.ts';
import { pin } from '../pin/pin.ts';
import type { TemplateName } from './templates.ts';
import { makeScratchFolder, readTree, refuseOverwriting, type Tree, writeTree } from './tree.ts';
import { packInstallation } from './vendor.ts';

export interface NewProject {
  folder: string;
  name: string;
  template: TemplateName;
  files: string[];
}

const VENDORED = `vendor/mcprig-${VERSION}.tgz`;
const LONGEST_NAME = 64;

/** The name is used by npm, Docker and MCP hosts, so it has only the characters that all three allow. */
const slugOf = (text: string): string =>
  text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .replace(/[^a-z\d]+/g, '-')
    .slice(0, LONGEST_NAME)
    .replace(/^-|-$/g, '');

function nameFor(folder: string, given: string | undefined): string {
  if (given === undefined) {
    const slug = slugOf(basename(folder));
    // A package that has our name would import itself in place of us.
    return slug && slug !== 'mcprig' ? slug : 'mcp-server';
  }
  if (given && given === slugOf(given) && given !== 'mcprig') return given;
  const fix = `Use up to ${LONGEST_NAME} lower-case letters, digits and single hyphens, as in order-desk; not mcprig itself.`;
  throw usageError('usage', `${quote(given)} cannot be a project's name.`, fix);
}

/** Merges a template's README.md or package.json with the common one. Any other file replaces the common one. */
function merged(name: string, common: string | undefined, own: string): string {
  if (common === undefined) return own;
  if (name === 'README.md') return own + common;
  if (name !== 'package.json') return own;
  const manifest = JSON.parse(common);
  Object.assign(manifest.scripts, JSON.parse(own).scripts);
  return `${JSON.stringify(manifest, null, 2)}\n`;
}

function filesOf(template: TemplateName, name: string): Tree {
  const texts = new Map<string, string>();
  for (const layer of ['common', template])
    for (const [path, bytes] of readTree(installedFile(`templates/${layer}`)))
      texts.set(path, merged(path, texts.get(path), bytes.toString()));
  return new Map(
    Array.from(texts, ([path, text]) => [
      // npm leaves some dot files out of a package, so templates spell them with an underscore.
      path.replace(/^_/, '.'),
      Buffer.from(text.replaceAll('PROJECT_NAME', name).replaceAll('VENDORED_PACKAGE', VENDORED)),
    ]),
  );
}

/**
 * Runs `pin` on a temporary copy, so that no code already in the user's folder runs, and a failure leaves nothing
 * there.
 */
async function lockOf(files: Tree): Promise<Buffer> {
  const scratch = makeScratchFolder();
  try {
    const copy = join(scratch, 'project');
    const lock = join(copy, DEFAULT_LOCK);
    writeTree(copy, files);
    const env = { MCPRIG_HOME: join(scratch, 'home'), MCPRIG_STORE: '' };
    await pin({ ...serveCommandFor(copy), env, hosted: true }, lock, {});
    return readFileSync(lock);
  } finally {
    rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}

export async function createProject(given: string, template: TemplateName, givenName?: string): Promise<NewProject> {
  const folder = resolve(given);
  const name = nameFor(folder, givenName);
  const files = filesOf(template, name);
  refuseOverwriting(folder, [...files.keys(), DEFAULT_LOCK, VENDORED]);
  const [lock, tarball] = await Promise.all([lockOf(files), packInstallation()]);
  files.set(DEFAULT_LOCK, lock).set(VENDORED, tarball);
  writeTree(folder, files);
  return { folder, name, template, files: [...files.keys()].sort() };
}
