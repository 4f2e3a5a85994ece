// Loads a bundle from V8's compiled form of it, which halves a start. Node does this by itself only from version 22.
import { readFileSync } from 'node:fs';
import { Module } from 'node:module';
import { join } from 'node:path';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';
import { tryReadFile, writeAtomically } from '../src/common/files.ts';
import { cacheFolder } from '../src/common/home.ts';
import { BUILD_ID, installedFile, requireNow } from '../src/common/installation.ts';

const CHECKSUM_BYTES = 4;
/** By now a server has compiled all that its first requests need. Its host may never let it exit. */
const SAVE_AFTER_MS = 3_000;

/** V8 trusts these bytes blindly, so they carry a checksum that also ties them to this build. */
const checksumOf = (code: Buffer): number => crc32(code, crc32(BUILD_ID + process.version));

function readCode(path: string): Buffer | undefined {
  const bytes = tryReadFile(path);
  const code = bytes?.subarray(CHECKSUM_BYTES);
  return code?.length && bytes?.readUInt32BE() === checksumOf(code) ? code : undefined;
}

function saveCode(path: string, script: Script): void {
  const code = script.createCachedData();
  const checksum = Buffer.alloc(CHECKSUM_BYTES);
  checksum.writeUInt32BE(checksumOf(code));
  try {
    writeAtomically(path, Buffer.concat([checksum, code]));
  } catch {
    // The next start is only slower.
  }
}

/** Each command has a cache of its own, with just the functions that it ran. */
export function launch(command = ''): unknown {
  const filename = installedFile(command === 'serve' ? 'dist/serve.cjs' : 'dist/cli.cjs');
  const name = /^[a-z]{1,16}$/.test(command) ? command : 'help';
  const cachePath = join(cacheFolder(), 'code', `${name}-${process.version}-${crc32(filename)}`);
  const cachedData = readCode(cachePath);
  // The build keeps the bundle to ASCII, so there is nothing to decode.
  const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });
  if (!cachedData || script.cachedDataRejected) {
    const save = (): void => saveCode(cachePath, script);
    setTimeout(save, SAVE_AFTER_MS).unref();
    process.once('exit', save);
  }

  // Registered as the library's file, so that a module's `import … from 'mcprig'` gets this very copy.
  const module = Object.assign(new Module(filename), { filename, loaded: true });
  requireNow.cache[installedFile('dist/core.cjs')] = module;
  script.runInThisContext()(requireNow, module, filename);
  return module.exports;
}
