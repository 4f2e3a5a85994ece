// Packs this installation, so that a project can depend on it with no registry and on any machine.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { packTar } from 'modern-tar';
import { installedFile } from '../../common/installation.ts';
import type { JsonObject } from '../../common/json.ts';
import { readTree } from './tree.ts';

/** npm packs these whatever `files` says. */
const ALWAYS_PACKED = ['README.md', 'LICENSE'];

/** A fixed time makes the tarball reproducible, so its integrity hash in package-lock.json stays the same. */
const PACKED_AT = new Date('2000-01-01T00:00:00Z');

export async function packInstallation(): Promise<Buffer> {
  // The copy has no source to build from. Its devDependencies stay: doctor reports them, and npm installs none.
  const { scripts: _scripts, ...manifest }: JsonObject & { files: string[] } = JSON.parse(
    readFileSync(installedFile('package.json'), 'utf8'),
  );
  const files: [name: string, body: Buffer][] = [['package.json', Buffer.from(JSON.stringify(manifest, null, 2))]];
  for (const name of new Set([...manifest.files, ...ALWAYS_PACKED])) {
    const path = installedFile(name);
    if (!existsSync(path)) continue;
    if (!statSync(path).isDirectory()) files.push([name, readFileSync(path)]);
    else for (const [inside, body] of readTree(path)) files.push([`${name}/${inside}`, body]);
  }
  const entries = files.map(([name, body]) => ({
    header: {
      name: `package/${name}`,
      size: body.length,
      mode: name.startsWith('bin/') ? 0o755 : 0o644,
      mtime: PACKED_AT,
    },
    body,
  }));
  return gzipSync(await packTar(entries));
}
